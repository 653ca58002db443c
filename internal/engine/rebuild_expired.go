package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// A projection's new version cannot replay events that have expired. In such a log it has no
// rows and stalls, which keeps the old version's snapshot and the later events, until someone
// says where it starts.

// AfterExpiry is where such a version starts.
type AfterExpiry string

// The root package says what each of these does.
const (
	FromOldSnapshot AfterExpiry = "old-snapshot"
	FromRemaining   AfterExpiry = "remaining"
)

// adoptedBy is the Distrusted of a cursor whose version may use an earlier version's snapshot.
// It distrusts no snapshot, and does not carry over to the next version.
func adoptedBy(p *projector) int64 { return -int64(p.Version) }

func (v *view) errNeedsStart(p *projector) error {
	return fmt.Errorf("%w, and no snapshot holds version %d of projection %q, so it has no rows in log %q. To go on, rebuild it with "+
		"--after-expiry %s, which starts from the rows of the version before, or --after-expiry %s, which gives up what came of the expired events",
		v.errExpired(), p.Version, p.Name, v.name, FromOldSnapshot, FromRemaining)
}

// withDependents returns those of projectors, which are in order, that are chosen or need one that is.
func withDependents(projectors []*projector, chosen func(*projector) bool) (some []*projector) {
	for _, p := range projectors {
		if chosen(p) || slices.ContainsFunc(some, p.needs) {
			some = append(some, p)
		}
	}
	return some
}

// leaveOutExpired takes out of a replay the new versions whose first events have expired.
func (r *replay) leaveOutExpired(ctx context.Context, v *view, changed []*projector) error {
	cursors, err := v.q.Cursors(ctx, v.number)
	stalled := withDependents(r.projectors, func(p *projector) bool {
		c := cursorNamed(cursors, p.Name)
		if !slices.Contains(changed, p) {
			return c.Seq < v.head.Expired // it has stalled earlier
		}
		return c.Projection != "" && c.Since < v.head.Expired
	})
	for _, p := range stalled {
		c := cursorNamed(cursors, p.Name)
		if !slices.Contains(changed, p) {
			continue
		} else if c.Projection == "" {
			c.Since = v.head.Expired
		}
		r.stalled = append(r.stalled, sqlstore.Cursor{Projection: p.Name, Seq: c.Since, Since: c.Since, Stalled: true, Distrusted: c.Distrusted})
	}
	r.projectors = slices.DeleteFunc(r.projectors, func(p *projector) bool { return slices.Contains(stalled, p) })
	return err
}

// rebuildExpired rebuilds the projections that lack expired events, since a snapshot may stand
// in for those. One that has none stalls, so that the others go on.
func (l *Log) rebuildExpired(ctx context.Context) {
	active, _ := l.unread().activeProjectors(ctx)
	for _, p := range active {
		v, err := l.read(ctx)
		if err != nil {
			return
		}
		if cursors, err := v.q.Cursors(ctx, l.number); err != nil || cursorNamed(cursors, p.Name).Seq >= v.head.Expired {
			continue
		}
		if _, err := l.Rebuild(ctx, model.RebuildOptions{Projections: []string{p.Name}}); errors.Is(err, model.ErrExpired) {
			_ = l.change(ctx, func(t *logTx) error {
				if c := t.cursorOf(p.Name); c != nil && c.Seq < t.head.Expired {
					c.Stalled = true
				}
				t.stallDependents()
				return nil
			})
		}
	}
}

// chooseStart finds the targets that only start can bring about, and changes their cursors as
// the replay is to see them.
func (r *replay) chooseStart(ctx context.Context, v *view, targets []*projector, start AfterExpiry) error {
	cursors, err := v.q.Cursors(ctx, v.number)
	if err != nil {
		return err
	}
	manifest, err := v.newestSnapshot(ctx)
	if err != nil {
		return err
	}
	lacksStart := func(p *projector) bool {
		c := cursorNamed(cursors, p.Name)
		return c.Seq < v.head.Expired && (manifest == nil || !isIn(manifest, p, cursors))
	}
	r.started = map[*projector]sqlstore.Cursor{}
	for _, p := range withDependents(targets, lacksStart) {
		c := cursorNamed(cursors, p.Name)
		switch {
		case start == FromRemaining:
			c.Since, c.Distrusted = max(c.Since, v.head.Expired), v.head.snapshotsThrough()
		case manifest != nil && hasEarlier(manifest, p):
			c.Distrusted = adoptedBy(p)
		case lacksStart(p):
			return model.Invalidf("the newest snapshot holds no earlier version of projection %q, so it can only start from the %s events", p.Name, FromRemaining)
		}
		r.started[p] = c
	}
	if len(r.started) == 0 {
		return model.Invalidf("none of these projections waits for a start in log %q; rebuild them without one", v.name)
	}
	return nil
}

func hasEarlier(manifest *segment.Manifest, p *projector) bool {
	version := manifest.Snapshot.Projections[p.Name]
	return 0 < version && version < p.Version
}

// saveStarts makes later rebuilds and snapshots start where this one did.
func (r *replay) saveStarts(ctx context.Context, t *logTx) error {
	for p, started := range r.started {
		if c := t.cursorOf(p.Name); c != nil {
			c.Since, c.Distrusted = r.since[p], started.Distrusted
			if err := t.tx.SaveStart(ctx, t.number, c.Cursor); err != nil {
				return err
			}
		}
	}
	return nil
}

// startNote says what a choice of start has cost.
func startNote(start AfterExpiry, expired int64) string {
	if start == FromRemaining {
		return fmt.Sprintf("it starts from the events that remain, and has nothing of those up to %d", expired)
	}
	return "it starts from an earlier version's snapshot, whose rows no new handler has seen and have the defaults in any new column"
}
