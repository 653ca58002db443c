package api

import (
	"context"
	"net/http"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
)

type newAccount struct {
	Name      string       `json:"name" doc:"A label for a program or a purpose. It is stored in the clear, so do not name a person."`
	Role      account.Role `json:"role" enum:"writer,reader,auditor,privacy,scim,admin,agent"`
	AllLogs   bool         `json:"all_logs,omitempty" doc:"Must be set in the log lethe, and only there."`
	ExpiresAt time.Time    `json:"expires_at,omitzero" required:"false"`
}

type createdAccount struct {
	account.Account
	Key string `json:"key,omitempty" doc:"Shown this once. The repeat of a request with an Idempotency-Key lacks it."`
}

type accountList struct {
	Accounts []account.Account `json:"accounts"`
}

// changeByID is the input of a write to one thing in a log.
type changeByID struct {
	Bodiless
	ID string `path:"id" doc:"A ULID."`
}

func (a *API) accounts() {
	a.serve(operation{
		Route: route("POST /accounts", account.Admin, gate.Change), id: "createAccount", tag: "Accounts", status: http.StatusCreated,
		summary:     "Create a key account",
		description: "The account is bound to the log. Accounts for all logs belong to the log lethe. Past the store's budget of new accounts, it is 429.",
	}, func(ctx context.Context, call *gate.Call, in *writing[newAccount]) (created createdAccount, err error) {
		created.Account, err = once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (made account.Account, err error) {
			made, created.Key, err = a.Accounts.Create(ctx, call.Log, account.Spec(in.Body))
			return made, err
		})
		return created, err
	})
	a.serve(operation{
		Route: route("GET /accounts", account.Admin, gate.Search), id: "listAccounts", tag: "Accounts", summary: "List the log's key accounts",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (accountList, error) {
		accounts, err := a.Accounts.List(ctx, call.Log.Name())
		return accountList{accounts}, err
	})
	a.serve(operation{
		Route: route("POST /accounts/{id}/revoke", account.Admin, gate.Change), id: "revokeAccount", tag: "Accounts",
		summary: "Revoke a key account", description: "Its key stops working on every replica at once. It stays in the list for a while.",
	}, func(ctx context.Context, call *gate.Call, in *changeByID) (account.Account, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (account.Account, error) { return a.Accounts.Revoke(ctx, call.Log, in.ID) })
	})
	a.register(operation{
		Route: route("DELETE /accounts/{id}", account.Admin, gate.Change), id: "deleteAccount", tag: "Accounts", status: http.StatusNoContent,
		summary: "Delete a key account", description: "Its key stops working on every replica at once. Its events stay.",
	}, func(ctx context.Context, call *gate.Call, in *changeByID) (*struct{}, error) {
		_, err := once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (account.Account, error) { return a.Accounts.Delete(ctx, call.Log, in.ID) })
		return nil, err
	})
}
