package engine

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// projector is a projection whose code this process has.
type projector struct {
	model.Projection
	declaration *projection.Declaration
}

func newProjectors(projections []model.Projection, listeners []model.Listener) (projectors []*projector, err error) {
	if slices.ContainsFunc(listeners, func(l model.Listener) bool { return l.Action == "" || l.Notify == nil }) {
		return nil, model.Invalidf("a listener needs an Action and a Notify")
	}
	earlier := map[string]*model.Projection{}
	for _, p := range projections {
		if err = checkName("projection", p.Name); err == nil && p.Log != "" {
			err = CheckLogName(p.Log)
		}
		switch {
		case err != nil:
			return nil, err
		case earlier[p.Name] != nil || p.Version < 0:
			return nil, model.Invalidf("projection %q is given twice, or has a negative version", p.Name)
		case slices.ContainsFunc(p.Reads, func(name string) bool {
			return earlier[name] == nil || earlier[name].Log != "" && earlier[name].Log != p.Log
		}):
			return nil, model.Invalidf("projection %q reads one that does not come before it, or that follows other logs", p.Name)
		case slices.ContainsFunc(p.Handlers, func(h model.Handler) bool { return h.Action == "" || h.Apply == nil }):
			return nil, model.Invalidf("projection %q has a handler without an Action or an Apply", p.Name)
		}
		p.Version, earlier[p.Name] = max(p.Version, 1), &p
		projectors = append(projectors, &projector{Projection: p})
	}
	return projectors, nil
}

// needs reports whether p cannot be applied without another.
func (p *projector) needs(other *projector) bool {
	return slices.Contains(p.declaration.Parents, other.Name)
}

func (p *projector) handles(action string) bool {
	return slices.ContainsFunc(p.Handlers, func(h model.Handler) bool { return model.MatchesAction(h.Action, action) })
}

// rowsOf selects a log's rows in the projection's tables.
func rowsOf(declaration *projection.Declaration, log string) sqlstore.Rows {
	if declaration.Log != "" {
		return sqlstore.Rows{}
	}
	return sqlstore.Rows{Log: log}
}

// apply applies one event, live or in a replay. An erasure redacts in both, so that
// they agree also on values that a handler derived.
func (p *projector) apply(ctx context.Context, tx *sqlstore.Tx, event *model.StoredEvent) error {
	for _, handler := range p.Handlers {
		if !model.MatchesAction(handler.Action, event.Action) {
			continue
		}
		tables := tx.HandlerTables(ctx, p.Name, event.Seq)
		err := callHandler(handler, tables, event)
		if tables.Failed != nil {
			return tables.Failed
		} else if err != nil {
			return &model.ProjectionError{Projection: p.Name, Seq: event.Seq, Err: err}
		}
	}
	if segment.Causes[event.Action] == "" {
		return nil
	}
	subjects := make([]string, len(event.Targets))
	for i, target := range event.Targets {
		subjects[i] = target.Subject
	}
	return tx.Redact(ctx, p.declaration, subjects)
}

// callHandler makes a panic an error, because handlers run on a goroutine that
// their caller could not protect.
func callHandler(handler model.Handler, tables model.Tables, event *model.StoredEvent) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("the handler panicked: %w", value)
		default:
			err = fmt.Errorf("the handler panicked with a %T", value) // its value may be personal
		}
	}()
	same := *event
	same.Archived = false // where an event is kept must not change a replay
	return handler.Apply(tables, same)
}

func (s *Store) projectorsOf(log string) (projectors []*projector) {
	for _, p := range s.projectors {
		if p.declaration.Follows(log) {
			projectors = append(projectors, p)
		}
	}
	return projectors
}

// projectorOf returns the code of a declaration, or nil.
func (s *Store) projectorOf(declaration *projection.Declaration) *projector {
	for _, p := range s.projectors {
		if p.Name == declaration.Name && p.Version == declaration.Version {
			return p
		}
	}
	return nil
}

func missingProjection(declaration *projection.Declaration) error {
	return fmt.Errorf("%w: %q, version %d", model.ErrMissingProjection, declaration.Name, max(declaration.Version, declaration.Unmade))
}

// wants reports whether some projection or listener takes an action.
func (s *Store) wants(action string) bool {
	return slices.ContainsFunc(s.listeners, func(l model.Listener) bool { return model.MatchesAction(l.Action, action) }) ||
		slices.ContainsFunc(s.projectors, func(p *projector) bool { return p.handles(action) })
}

// notify tells the listeners of committed events.
func (s *Store) notify(ctx context.Context, events []*model.StoredEvent) {
	if len(events) > 0 {
		ctx = context.WithValue(ctx, onceKey{}, nil) // a listener's writes answer no request
	}
	for _, event := range events {
		for _, listener := range s.listeners {
			if model.MatchesAction(listener.Action, event.Action) {
				listener.Notify(ctx, *event)
			}
		}
	}
}
