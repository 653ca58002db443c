package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
)

type newHold struct {
	Someone
	Reason string `json:"reason" minLength:"1" doc:"Kept, sealed, with the hold."`
}

type holdList struct {
	Holds   []lethe.HoldWithReason `json:"holds"`
	Waiting []string               `json:"waiting" doc:"The subjects whose erasure has been requested, and has not run yet."`
}

type releaseInput struct {
	InLog
	Repeatable
	ID string `path:"id" doc:"The hold's id."`
}

func (a *API) holds() {
	a.serve(operation{
		Route: route("POST /holds", account.Privacy, gate.Change), id: "placeHold", tag: "People", status: http.StatusCreated,
		summary: "Place a legal hold on a person or the log",
		description: "With neither alias nor subjects it holds the whole log. Until it is released, what it covers does not expire, and erasures wait. " +
			"A name that may be several people holds them all.",
	}, placeHold)
	a.serve(operation{
		Route: route("GET /holds", account.Privacy, gate.Search), id: "listHolds", tag: "People",
		summary: "List the holds that stand", description: "It is recorded if there are any, because a reason may be personal.",
	}, listHolds)
	a.serve(operation{
		Route: route("POST /holds/{id}/release", account.Privacy, gate.Change), id: "releaseHold", tag: "People",
		summary: "Release a hold", description: "Runs the erasures that waited for nothing else, which cannot be undone, and returns their receipts.",
	}, func(ctx context.Context, call *gate.Call, in *releaseInput) (lethe.Released, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Released, error) { return call.Log.ReleaseHold(ctx, in.ID) })
	})
}

func placeHold(ctx context.Context, call *gate.Call, in *writing[newHold]) (hold lethe.Hold, err error) {
	who := lethe.Who{Source: in.Body.Source}
	if in.Body.Alias != "" || in.Body.Subjects != nil {
		if who, err = in.Body.who(); err != nil {
			return hold, err
		}
	}
	return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Hold, error) { return call.Log.PlaceHold(ctx, who, in.Body.Reason) })
}

func listHolds(ctx context.Context, call *gate.Call, _ *InLog) (list holdList, err error) {
	if list.Waiting, err = call.Log.WaitingErasures(ctx); err != nil {
		return list, err
	}
	if list.Holds, err = call.Log.Holds(ctx); err != nil || len(list.Holds) == 0 {
		return list, err
	}
	var read struct {
		Holds []string `json:"holds"`
	}
	for _, hold := range list.Holds {
		read.Holds = append(read.Holds, hold.ID)
	}
	return list, record(ctx, call.Log, "holds.read", read)
}
