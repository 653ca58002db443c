// Package gate is what every request passes before its handler: who is calling, whether
// they may, in which log, and whether there is room.
package gate

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/problem"
)

// Caller is whoever a bearer key stands for.
type Caller struct {
	// Party is how events name them. Its ID is unique, and holds nothing personal.
	Party lethe.Party
	// Actor, if set, takes its place in events, and may be personal.
	Actor *lethe.Party
	Role  account.Role
	// Log is their one log, unless AllLogs is set.
	Log     string
	AllLogs bool
}

// reaches reports whether a log is in the caller's scope.
func (c Caller) reaches(log string) bool { return c.AllLogs || c.Log == log }

// Authenticator finds the caller of a key, or fails with [account.ErrBadKey]. It must
// not cache, because it is also asked again while a stream runs.
type Authenticator func(ctx context.Context, key string) (Caller, error)

// ByAccount authenticates key accounts.
func ByAccount(accounts *account.Accounts) Authenticator {
	return func(ctx context.Context, key string) (Caller, error) {
		a, err := accounts.Authenticate(ctx, key)
		return callerOf(a), err
	}
}

func callerOf(a account.Account) Caller {
	return Caller{Party: a.Party(), Role: a.Role, Log: a.Log, AllLogs: a.AllLogs}
}

// Route says who may make one kind of request.
type Route struct {
	// Method and Path are as in [http.ServeMux]. A path with {log} is about that log.
	Method, Path string
	// Role is needed, or one that includes it. A Public route needs no key.
	Role   account.Role
	Public bool
	// AllLogs is set if the caller must be one for all logs.
	AllLogs bool
	Lane    Lane
	// Authenticate, if set, takes the place of the gate's.
	Authenticate Authenticator
	// WriteProblem, if set, writes errors in another protocol's shape.
	WriteProblem func(http.ResponseWriter, *problem.Problem)
}

// Gate is the router. Every route is added through it, and so is guarded.
type Gate struct {
	store        *lethe.Store
	authenticate Authenticator
	logger       *slog.Logger
	observe      Observer
	limits       Limits

	mux    *http.ServeMux
	routes []Route

	inFlight atomic.Int64
	bodies   *semaphore.Weighted
	lanes    map[Lane]*semaphore.Weighted
	shares   *lru.Cache[string, *share]
	// draining ends when the server begins to stop.
	draining context.Context
	drain    context.CancelFunc
}

// Observer is told of each answer.
type Observer func(route *Route, status int, took time.Duration)

// New returns a gate with no routes. With no store, none of them can be about a log.
func New(store *lethe.Store, authenticate Authenticator, limits Limits, logger *slog.Logger, observe Observer) *Gate {
	g := &Gate{store: store, authenticate: authenticate, logger: logger, observe: observe, mux: http.NewServeMux()}
	g.setLimits(limits)
	g.draining, g.drain = context.WithCancel(context.Background())
	g.mux.Handle("/", g.guard(&Route{Path: "other", Public: true}, g.noRoute))
	return g
}

// Handler answers a request that has passed. If it returns an error before it has
// written anything, that is the answer; afterwards the connection is cut.
type Handler func(call *Call, r *http.Request) error

// Handle adds a route.
func (g *Gate) Handle(route Route, handler Handler) {
	if route.Public == (route.Role != "") {
		panic("gate: " + route.Path + " must be public or have a role")
	}
	if route.Authenticate == nil {
		route.Authenticate = g.authenticate
	}
	g.routes = append(g.routes, route)
	g.mux.Handle(route.Method+" "+route.Path, g.guard(&route, handler))
}

// Now reads the store's clock, if there is a store.
func (g *Gate) Now() time.Time {
	if g.store == nil {
		return time.Now()
	}
	return g.store.Now()
}

// Routes lists the routes.
func (g *Gate) Routes() []Route { return g.routes }

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(w, r) }

// Drain ends the streams that would never end by themselves.
func (g *Gate) Drain() { g.drain() }

// Draining reports whether the server has begun to stop.
func (g *Gate) Draining() bool { return g.draining.Err() != nil }

func (g *Gate) noRoute(call *Call, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := g.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return problem.NotFound()
	}
	call.Header().Set("Allow", strings.Join(allowed, ", "))
	return problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes "+strings.Join(allowed, ", "))
}
