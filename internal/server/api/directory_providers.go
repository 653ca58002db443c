package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
)

type newProvider struct {
	directory.Provider
	ClientSecret string `json:"client_secret,omitempty" doc:"Needed for a new provider, and never shown again."`
}

type providerList struct {
	Providers []directory.Provider `json:"providers"`
}

func (a *API) providers() {
	a.serve(operation{
		Route: route("POST /providers", account.Admin, gate.Change), id: "setProvider", tag: "Providers",
		summary:     "Add or replace an OpenID Connect provider",
		description: "Users then sign in at /auth/{log}/{name}/start. A change ends the sign-ins that were made through it.",
	}, func(ctx context.Context, call *gate.Call, in *writing[newProvider]) (directory.Provider, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (directory.Provider, error) {
			return in.Body.Provider, directory.Of(call.Log).SetProvider(ctx, in.Body.Provider, in.Body.ClientSecret)
		})
	})
	a.serve(operation{
		Route: route("GET /providers", account.Admin, gate.Search), id: "listProviders", tag: "Providers", summary: "List the providers",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (providerList, error) {
		providers, err := directory.Of(call.Log).Providers(ctx)
		return providerList{providers}, err
	})
	a.register(operation{
		Route: route("DELETE /providers/{name}", account.Admin, gate.Change), id: "removeProvider", tag: "Providers", status: http.StatusNoContent,
		summary: "Remove a provider", description: "Its client secret, its OIDC links and its sign-ins end. No user is deleted.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		Bodiless
		Name string `path:"name"`
	}) (*struct{}, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (*struct{}, error) {
			return nil, directory.Of(call.Log).RemoveProvider(ctx, in.Name)
		})
	})
	a.serve(operation{
		Route: route("GET /directory", account.Auditor, gate.Quick), id: "getDirectoryPolicy", tag: "Users", summary: "Show the directory's policy",
	}, func(ctx context.Context, call *gate.Call, _ *InLog) (directory.Policy, error) {
		return directory.Of(call.Log).Policy(ctx)
	})
	a.serve(operation{
		Route: route("PUT /directory", account.Admin, gate.Change), id: "setDirectoryPolicy", tag: "Users", summary: "Set the directory's policy",
		description: "erase_disabled_after is a period such as 30d, or none. It also counts for the users who are disabled already.",
	}, func(ctx context.Context, call *gate.Call, in *writing[directory.Policy]) (directory.Policy, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (directory.Policy, error) {
			return in.Body, directory.Of(call.Log).SetPolicy(ctx, in.Body)
		})
	})
}
