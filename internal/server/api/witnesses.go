package api

import (
	"context"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
)

// WitnessList is what each of the server's witnesses has cosigned.
type WitnessList struct {
	Witnesses []lethe.Cosigned `json:"witnesses"`
}

func (a *API) witnesses() {
	a.serve(operation{
		Route: route("GET /witnesses", account.Auditor, gate.Search), id: "listWitnesses", tag: "Proof", summary: "Show how much of the log each witness has cosigned",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (WitnessList, error) {
		witnesses, err := call.Log.Witnessed(ctx)
		return WitnessList{witnesses}, err
	})
}
