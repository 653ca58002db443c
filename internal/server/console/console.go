// Package console is the web console and the embedded viewer.
//
// It is a client of the API in the same process: each page makes the API's requests, with
// the key of whoever is signed in. So roles, limits and what is recorded are the API's.
package console

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// Console is what the pages work on.
type Console struct {
	Store    *lethe.Store
	Accounts *account.Accounts
	// Authenticate finds the caller of a key.
	Authenticate gate.Authenticator
	// Origin returns the URL at which a request's sender reaches the server.
	Origin func(*http.Request) string
	Logger *slog.Logger

	gate      *gate.Gate
	crossSite http.CrossOriginProtection
}

// handler answers a visit. Its error is shown, if nothing has been written.
type handler func(*visit) error

// route is a handler, with its method and its path below a prefix.
type route struct {
	pattern string
	handle  handler
}

// Mount adds the routes. To the gate they are public, because they take a cookie or a
// viewer token in place of a key; the requests that they make are not.
func (c *Console) Mount(g *gate.Gate) {
	c.gate = g
	add := func(prefix string, admit func(handler) handler, routes ...route) {
		for _, r := range routes {
			method, path, _ := strings.Cut(r.pattern, " ")
			g.Handle(gate.Route{Method: method, Path: prefix + path, Public: true, Lane: gate.Relay}, c.serve(admit(r.handle)))
		}
	}
	add("/console", func(h handler) handler { return h },
		route{"GET /assets/{name}", sendAsset}, route{"GET /sign-in", showSignIn}, route{"POST /sign-in", signIn},
		route{"GET /sign-in/{log}/{provider}", startAtProvider}, route{"POST /sign-out", signOut})
	add("/console", signedIn, route{"GET ", home}, route{"GET /{$}", home}, route{"GET /logs", showLogs}, route{"POST /logs", createLog},
		route{"GET /logs/{log}", func(v *visit) error { return v.openLog(v.Log) }}, route{"GET /{other...}", func(*visit) error { return problem.NotFound() }})
	for _, routes := range [][]route{eventRoutes, proofRoutes, peopleRoutes, retentionRoutes, healthRoutes, accountRoutes, userRoutes, groupRoutes, forwardingRoutes} {
		add("/console/logs/{log}", signedIn, routes...)
	}
	add("/viewer/{token}", framed, eventRoutes...)
}

type callerKey struct{}

// Authenticator lets the console's own requests say who makes them, and leaves those from
// outside to another. No request from outside can carry a context's value.
func Authenticator(other gate.Authenticator) gate.Authenticator {
	return func(ctx context.Context, key string) (gate.Caller, error) {
		if find, ok := ctx.Value(callerKey{}).(func(context.Context) (gate.Caller, error)); ok {
			return find(ctx)
		}
		return other(ctx, key)
	}
}
