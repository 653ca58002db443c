package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
)

type logList struct {
	Logs []lethe.LogInfo `json:"logs"`
}

type newLog struct {
	Name string `json:"name" doc:"Up to 64 letters, digits, dots, dashes and underscores."`
}

type createLogInput struct {
	Repeatable
	Body newLog
}

type destruction struct {
	Log string `json:"log" doc:"The name of the log to destroy."`
}

// destroyLogInput has the name in the body, so that a repeat is answered once the log is gone.
type destroyLogInput struct {
	Repeatable
	Body destruction
}

func (a *API) logs() {
	a.serve(operation{
		Route: route("GET /v1/logs", account.Reader, gate.Search), id: "listLogs", tag: "Logs", summary: "List the logs that the key reaches",
	}, a.listLogs)
	create := storeRoute("POST /v1/logs", gate.Change)
	a.serve(operation{Route: create, id: "createLog", tag: "Logs", status: http.StatusCreated, summary: "Create a log, unless it exists"}, a.createLog)
	a.serve(operation{
		Route: storeRoute("POST /v1/destructions", gate.Check), id: "destroyLog", tag: "Logs", summary: "Destroy a log",
		description: "Destroys its keys, events, projected rows and accounts, which cannot be undone. Checkpoints and a signed notice stay. " +
			"While a hold stands it is 409. If it fails part of the way, send it again.",
	}, a.destroyLog)
	a.serve(operation{
		Route: route("GET /v1/logs/{log}", account.Reader, gate.Quick), id: "getLog", tag: "Logs", summary: "Describe a log",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (lethe.LogInfo, error) { return call.Log.Info(ctx) })
}

func (a *API) listLogs(ctx context.Context, call *gate.Call, _ *struct{}) (logList, error) {
	if call.Caller.AllLogs {
		logs, err := a.Store.Logs(ctx)
		return logList{logs}, err
	}
	log, err := a.Store.Log(ctx, call.Caller.Log)
	if err != nil {
		return logList{}, err
	}
	info, err := log.Info(ctx)
	return logList{[]lethe.LogInfo{info}}, err
}

func (a *API) createLog(ctx context.Context, _ *gate.Call, in *createLogInput) (lethe.LogInfo, error) {
	own, err := a.Store.OwnLog(ctx)
	if err != nil {
		return lethe.LogInfo{}, err
	}
	return once(ctx, own, in.Repeatable, in, func(ctx context.Context) (lethe.LogInfo, error) {
		log, err := a.Store.CreateLog(ctx, in.Body.Name)
		if err != nil {
			return lethe.LogInfo{}, err
		}
		return log.Info(ctx)
	})
}

func (a *API) destroyLog(ctx context.Context, _ *gate.Call, in *destroyLogInput) (lethe.Destroyed, error) {
	own, err := a.Store.OwnLog(ctx)
	if err != nil {
		return lethe.Destroyed{}, err
	}
	// A caller who stops waiting must not leave half a log.
	return once(context.WithoutCancel(ctx), own, in.Repeatable, in, func(ctx context.Context) (lethe.Destroyed, error) { return a.Store.DestroyLog(ctx, in.Body.Log) })
}
