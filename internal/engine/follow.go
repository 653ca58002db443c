package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

// follower is a declared projection that follows a log, whether or not this process has it.
type follower struct {
	*projection.Declaration
	cursor sqlstore.Cursor
}

func (v *view) followers(ctx context.Context) (followers []follower, err error) {
	declarations, err := v.q.Declarations(ctx)
	if err != nil || len(declarations) == 0 {
		return nil, err
	}
	cursors, err := v.q.Cursors(ctx, v.number)
	for _, d := range declarations {
		if c := cursorNamed(cursors, d.Name); d.Follows(v.name) && (c.Stored || !d.OnDemand) {
			followers = append(followers, follower{d, c})
		}
	}
	return followers, err
}

// activeProjectors returns those of this process's projections that follow the log.
func (v *view) activeProjectors(ctx context.Context) ([]*projector, error) {
	projectors := v.store.projectorsOf(v.name)
	if !slices.ContainsFunc(projectors, func(p *projector) bool { return p.OnDemand }) {
		return projectors, nil
	}
	cursors, err := v.q.Cursors(ctx, v.number)
	return slices.DeleteFunc(projectors, func(p *projector) bool {
		return p.OnDemand && !cursorNamed(cursors, p.Name).Stored
	}), err
}

// ActivateProjection makes a projection on demand follow the log from the next event on.
func (u *Update) ActivateProjection(ctx context.Context, name string) error {
	t := u.t
	if err := u.ready(); err != nil || t.cursorOf(name) != nil {
		return err
	}
	projectors := t.store.projectorsOf(t.name)
	at := slices.IndexFunc(projectors, func(p *projector) bool { return p.Name == name })
	if at < 0 {
		return model.Invalidf("the store was not opened with a projection %q that can follow log %q", name, t.name)
	}
	p := projectors[at]
	stored, err := t.q.Cursors(ctx, t.number)
	if err != nil {
		return err
	}
	parents := t.parentsOf(p)
	if cursorNamed(stored, name).Version != p.Version || len(parents) != len(p.declaration.Parents) {
		return model.Invalidf("projection %q has been replaced by a newer version, or needs one that is not active", name)
	}
	size := t.next.tree.Size()
	active := sqlstore.Cursor{Projection: name, Version: p.Version, Seq: size, Since: size, Stored: true}
	t.cursors = append(t.cursors, &cursor{active, p, parents, active})
	return t.tx.SaveCursor(ctx, t.number, active)
}

func (t *logTx) cursorOf(name string) *cursor {
	if at := slices.IndexFunc(t.cursors, func(c *cursor) bool { return c.Projection == name }); at >= 0 {
		return t.cursors[at]
	}
	return nil
}

// AwaitProjection returns once a projection has had every event so far. It takes no lock if that is so.
func (l *Log) AwaitProjection(ctx context.Context, name string) error {
	v, err := l.read(ctx)
	if err != nil {
		return err
	}
	always := slices.ContainsFunc(l.store.projectorsOf(l.name), func(p *projector) bool { return p.Name == name && !p.OnDemand })
	isBehind := func() (bool, error) {
		cursors, err := v.q.Cursors(ctx, l.number)
		c := cursorNamed(cursors, name)
		return (always || c.Stored) && c.Seq < v.head.Size, err
	}
	if behind, err := isBehind(); !behind || err != nil {
		return err
	}
	failure := l.catchUpAll(ctx, false) // which may be another projection's
	if behind, err := isBehind(); !behind || err != nil {
		return err
	}
	return cmp.Or(failure, fmt.Errorf("%w: %q, which is behind", model.ErrMissingProjection, name))
}
