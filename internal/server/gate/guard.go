package gate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/server/problem"
)

func (g *Gate) guard(route *Route, handler Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		call := &Call{gate: g, route: route, writer: w}
		w.Header()["X-Content-Type-Options"], w.Header()["Cache-Control"] = []string{"nosniff"}, []string{"no-store"}
		err := g.serve(call, route, r, handler)
		var p *problem.Problem
		if err != nil {
			p = problem.Of(err)
		}
		cut := p != nil && call.status != 0
		if p != nil && !cut {
			if p.SetHeaders(w.Header()); route.WriteProblem != nil {
				route.WriteProblem(call, p)
			} else {
				p.Write(call)
			}
		}
		g.report(r.Context(), call, route, p, time.Since(start))
		if cut {
			panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
		}
	}
}

func (g *Gate) serve(call *Call, route *Route, r *http.Request, handler Handler) (err error) {
	defer func() { err = recovered(recover(), err) }()
	defer call.release()
	ctx := r.Context()
	if limit := lanes[route.Lane].timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	// Health checks must be answered, and cost little.
	if !route.Public || route.Lane != Quick {
		defer g.inFlight.Add(-1)
		if g.inFlight.Add(1) > int64(g.limits.InFlight) {
			return problem.Overloaded()
		}
	}
	if !route.Public {
		if err := g.admit(ctx, call, route, r); err != nil {
			return err
		}
		ctx = lethe.WithCaller(ctx, *cmp.Or(call.Caller.Actor, &call.Caller.Party))
	}
	if err := g.enterLane(ctx, call, route.Lane); err != nil {
		return err
	}
	return handler(call, r.WithContext(context.WithValue(ctx, callKey{}, call)))
}

// recovered keeps a panic's value out of the log, because it may be personal.
func recovered(value any, err error) error {
	switch value := value.(type) {
	case nil:
		return err
	case runtime.Error:
		return problem.Internal(fmt.Errorf("a handler panicked: %w\n%s", value, debug.Stack()))
	}
	return problem.Internal(fmt.Errorf("a handler panicked with a %T\n%s", value, debug.Stack()))
}

// admit checks the role before the log, so that no answer depends on whether a log
// outside the caller's scope exists.
func (g *Gate) admit(ctx context.Context, call *Call, route *Route, r *http.Request) (err error) {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if call.key = strings.TrimSpace(key); !strings.EqualFold(scheme, "Bearer") || call.key == "" {
		return problem.New(http.StatusUnauthorized, "unauthorized", "send the header Authorization: Bearer KEY, with a key from `lethe account create`")
	}
	caller, err := route.Authenticate(ctx, call.key)
	if err != nil {
		return err
	}
	call.Caller = caller
	if err := g.takeShare(call); err != nil {
		return err
	}
	if !caller.Role.Includes(route.Role) {
		return problem.New(http.StatusForbidden, "forbidden", fmt.Sprintf("this needs the role %s, and the key has the role %s", route.Role, caller.Role))
	}
	if route.AllLogs && !caller.AllLogs {
		return problem.New(http.StatusForbidden, "forbidden", "this needs a key for all logs")
	}
	name := r.PathValue("log")
	switch {
	case name == "":
	case caller.reaches(name):
		call.Log, err = g.store.Log(ctx, name)
	case name != lethe.OwnLogName && engine.CheckLogName(name) != nil:
		err = engine.CheckLogName(name)
	default:
		err = problem.NotFound()
	}
	return err
}

// report leaves out the path, the query and the caller's address, which may be personal.
// It also leaves out the appends and health checks that went well, which metrics count.
func (g *Gate) report(ctx context.Context, call *Call, route *Route, p *problem.Problem, took time.Duration) {
	g.observe(route, call.status, took)
	if p == nil && (route.Lane == Append || route.Public) {
		return
	}
	level, attributes := slog.LevelInfo, []slog.Attr{
		slog.String("route", strings.TrimSpace(route.Method+" "+route.Path)), slog.Int("status", call.status), slog.Int64("ms", took.Milliseconds()),
	}
	if id := call.Caller.Party.ID; id != "" {
		attributes = append(attributes, slog.String("caller", id))
	}
	if call.Log != nil {
		attributes = append(attributes, slog.String("log", call.Log.Name()))
	}
	if p != nil {
		if attributes = append(attributes, slog.String("code", p.Code)); p.Cause() != nil {
			level, attributes = slog.LevelError, append(attributes, slog.String("error", p.Cause().Error()))
		}
	}
	g.logger.LogAttrs(ctx, level, "request", attributes...)
}
