package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lethe/lethe"
)

// shownLogs is how many the list shows before it asks for a part of a name.
const shownLogs = 200

type logList struct {
	Logs []lethe.LogInfo `json:"logs"`
	More int
}

func (v *visit) openLog(name string) error {
	return v.redirect(v.Root + "/logs/" + url.PathEscape(name) + "/events")
}

// home opens the caller's log, or the only one in use.
func home(v *visit) error {
	if !v.Caller.AllLogs {
		return v.openLog(v.Caller.Log)
	}
	list, err := v.ask[logList]("GET /v1/logs", nil)
	if err != nil {
		return err
	}
	if used := slices.DeleteFunc(list.Logs, func(log lethe.LogInfo) bool { return log.Events == 0 || log.Name == lethe.OwnLogName }); len(used) == 1 {
		return v.openLog(used[0].Name)
	}
	return v.redirect(v.Root + "/logs")
}

func showLogs(v *visit) error {
	list, err := v.ask[logList]("GET /v1/logs", nil)
	if err != nil {
		return err
	}
	list.Logs = slices.DeleteFunc(list.Logs, func(log lethe.LogInfo) bool {
		return !strings.Contains(strings.ToLower(log.Name), strings.ToLower(v.Field("named")))
	})
	list.Logs, list.More = list.Logs[:min(len(list.Logs), shownLogs)], max(len(list.Logs)-shownLogs, 0)
	v.Section = "logs"
	return v.render("logs", list)
}

func createLog(v *visit) error {
	made, err := v.ask[lethe.LogInfo]("POST /v1/logs", object{"name": v.Field("name")})
	if err != nil {
		return err
	}
	return v.openLog(made.Name)
}
