package api

import (
	"cmp"
	"context"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
)

// wantedAccount has a name of its own in the document, beside key accounts.
type wantedAccount directory.Account

type feedPage struct {
	Accounts []wantedAccount `json:"accounts"`
	After    string          `json:"after" doc:"The cursor that the page starts after."`
	Cursor   string          `json:"cursor" doc:"Continues after the page. Acknowledge it once the page is applied."`
	More     bool            `json:"more" doc:"The next page may have accounts already."`
}

type feedInput struct {
	InLog
	Agent  string `query:"agent" doc:"Starts after what this agent has acknowledged, unless there is a cursor."`
	Cursor string `query:"cursor" doc:"0 is the beginning."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

type acknowledgement struct {
	Agent  string `json:"agent" doc:"A label for a host or a system. It is stored in the clear."`
	Cursor string `json:"cursor"`
}

type agentList struct {
	Agents []directory.Agent `json:"agents"`
}

func (a *API) provisioning() {
	a.serve(operation{
		Route: route("GET /provisioning/feed", account.Agent, gate.Search), id: "readFeed", tag: "Provisioning",
		summary:     "Follow the accounts that users should have on other systems",
		description: "Each account that has changed comes once, in its latest state. One that is absent names only the user's id. A page with a present one is recorded.",
	}, readFeed)
	a.serve(operation{
		Route: route("POST /provisioning/acknowledgements", account.Agent, gate.Change), id: "acknowledgeFeed", tag: "Provisioning",
		summary: "Record how far an agent has applied the feed",
	}, func(ctx context.Context, call *gate.Call, in *writing[acknowledgement]) (directory.Agent, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (directory.Agent, error) {
			return directory.Of(call.Log).Acknowledge(ctx, in.Body.Agent, in.Body.Cursor)
		})
	})
	a.serve(operation{
		Route: route("GET /provisioning/agents", account.Auditor, gate.Search), id: "listAgents", tag: "Provisioning", summary: "Show how far each agent has come",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (agentList, error) {
		agents, err := directory.Of(call.Log).Agents(ctx)
		return agentList{agents}, err
	})
}

func readFeed(ctx context.Context, call *gate.Call, in *feedInput) (feedPage, error) {
	users := directory.Of(call.Log)
	if in.Cursor == "" && in.Agent != "" {
		agent, err := users.Agent(ctx, in.Agent)
		if in.Cursor = agent.Cursor; err != nil {
			return feedPage{}, err
		}
	}
	feed, err := users.Feed(ctx, in.Cursor, in.Limit)
	if err != nil {
		return feedPage{}, err
	}
	page, read := feedPage{After: cmp.Or(in.Cursor, "0"), Cursor: feed.Cursor, More: feed.More}, usersRead{}
	for _, wanted := range feed.Accounts {
		if page.Accounts = append(page.Accounts, wantedAccount(wanted)); wanted.State == directory.Present {
			read.Subjects = append(read.Subjects, wanted.User)
		}
	}
	return page, read.record(ctx, call.Log, "feed.read")
}
