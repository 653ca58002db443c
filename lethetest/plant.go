package lethetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/typed"
)

// plant appends a filled value of each type that a handler takes, all of one owner.
func (r *replay) plant() {
	r.t.Helper()
	for _, log := range r.logs {
		owner := r.filler.number()
		actor := &lethe.Party{ID: r.filler.text(), Login: r.filler.text(), Name: r.filler.text(), Email: r.filler.address()}
		// A handler that refuses may only lack the row that a later type makes.
		waiting := handled(log.projections)
		for _, isLast := range []bool{false, true} {
			waiting = slices.DeleteFunc(waiting, func(schema *typed.Schema) bool {
				_, event := r.filler.event(schema, owner)
				event.Actor, event.Time = actor, r.Clock.Now()
				event.Context = fmt.Appendf(nil, `{"user_agent":%q}`, r.filler.text())
				return r.appendPlanted(log, event, isLast)
			})
		}
	}
}

func (r *replay) appendPlanted(log *replayedLog, event lethe.Event, isLast bool) bool {
	r.t.Helper()
	_, err := log.Append(r.t.Context(), event)
	if _, refused := errors.AsType[*lethe.ProjectionError](err); refused || errors.Is(err, lethe.ErrInvalid) {
		if isLast {
			r.t.Logf("a filled %q was refused, so only the workload covers it (%v): %s", event.Action, err, giveSample)
		}
		return false
	}
	r.must(fmt.Sprintf("append a filled %q", event.Action), err)
	r.checkValues() // now, because the next event may overwrite the row
	return true
}

// handled returns the types that projections take, in the order of their handlers.
func handled(projections []lethe.Projection) (schemas []*typed.Schema) {
	all := typed.All()
	for _, projection := range projections {
		for _, handler := range projection.Handlers {
			prefix, isPrefix := strings.CutSuffix(handler.Action, "*")
			for _, schema := range all {
				if (schema.Action == handler.Action || isPrefix && strings.HasPrefix(schema.Action, prefix)) && !slices.Contains(schemas, schema) {
					schemas = append(schemas, schema)
				}
			}
		}
	}
	return schemas
}

// withMute lets listeners be kept from acting on planted events.
func withMute(listeners []lethe.Listener, muted *atomic.Bool) (wrapped []lethe.Listener) {
	for _, listener := range listeners {
		wrapped = append(wrapped, lethe.Listener{Action: listener.Action, Notify: func(ctx context.Context, event lethe.StoredEvent) {
			if !muted.Load() {
				listener.Notify(ctx, event)
			}
		}})
	}
	return wrapped
}
