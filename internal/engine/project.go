package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// maxCatchUp is the most events that one transaction applies to projections that
// are behind, so that other writers do not wait long.
const maxCatchUp = 4096

// cursor is how far a projection has come in the log of a transaction.
type cursor struct {
	sqlstore.Cursor
	projector *projector
	parents   []*cursor
	// stored is what the database has.
	stored sqlstore.Cursor
}

// setCursors leaves out a projection that another process has replaced with a
// newer version, or dropped, and any that needs one that is left out.
func (t *logTx) setCursors(stored []sqlstore.Cursor) {
	for _, p := range t.store.projectorsOf(t.name) {
		at := slices.IndexFunc(stored, func(c sqlstore.Cursor) bool {
			return c.Projection == p.Name && c.Version == p.Version && (c.Stored || !p.OnDemand)
		})
		if parents := t.parentsOf(p); at >= 0 && len(parents) == len(p.declaration.Parents) {
			t.cursors = append(t.cursors, &cursor{stored[at], p, parents, stored[at]})
		}
	}
	t.stallDependents()
}

func (t *logTx) parentsOf(p *projector) []*cursor {
	return slices.DeleteFunc(slices.Clone(t.cursors), func(c *cursor) bool { return !p.needs(c.projector) })
}

// stallDependents stops a projection that needs a stalled one. It also stops one that
// would read tables that are ahead of it, which only a rebuild can mend.
func (t *logTx) stallDependents() {
	for _, c := range t.cursors {
		for _, parent := range c.parents {
			c.Stalled = c.Stalled || parent.Stalled || parent.Seq > c.Seq && slices.Contains(c.projector.Reads, parent.Projection)
		}
	}
}

func (t *logTx) saveCursors(ctx context.Context) error {
	for _, c := range t.cursors {
		if c.Cursor != c.stored {
			if err := t.tx.SaveCursor(ctx, t.number, c.Cursor); err != nil {
				return err
			}
		}
	}
	return nil
}

// behind returns the last event that every projection that has not stalled has had.
func (t *logTx) behind() int64 {
	seq := t.next.tree.Size()
	for _, c := range t.cursors {
		if !c.Stalled {
			seq = min(seq, c.Seq)
		}
	}
	return seq
}

func (t *logTx) isLagging() bool { return t.behind() < t.next.tree.Size() }

// stalled returns the error of a projection that has stopped at its cursor, or nil.
func (t *logTx) stalled() error {
	for _, c := range t.cursors {
		if c.Stalled && c.Seq < t.head.Expired {
			return t.errNeedsStart(c.projector)
		} else if c.Stalled {
			return &model.ProjectionError{Projection: c.Projection, Seq: c.Seq + 1, Err: errors.New("it has stopped there; mend it, and rebuild")}
		}
	}
	return nil
}

// appended returns those of a batch's appended events that somebody wants.
func (b *batch) appended() (events []*model.StoredEvent) {
	for i := range b.events {
		if read := b.events[i].read; read != nil && read.Seq != 0 {
			events = append(events, read)
		}
	}
	return events
}

// appendAndProject appends a caller's batch and applies it to the projections that
// are current. If one fails, so does the transaction.
func (t *logTx) appendAndProject(ctx context.Context, b *batch) (model.Appended, error) {
	if b.isOwn {
		result, err := t.append(b)
		if err == nil {
			_, err = t.catchUpProjections(ctx)
		}
		return result, err
	}
	var current []*cursor
	for _, c := range t.cursors {
		parentLags := slices.ContainsFunc(c.parents, func(parent *cursor) bool { return !slices.Contains(current, parent) })
		if !c.Stalled && !parentLags && c.Seq == t.next.tree.Size() {
			current = append(current, c)
		}
	}
	result, err := t.append(b)
	if err != nil {
		return result, err
	}
	for _, event := range b.appended() {
		for _, c := range current {
			if err := c.projector.apply(ctx, t.tx, event); err != nil {
				return result, err
			}
		}
	}
	for _, c := range current {
		c.Seq = result.LastSeq
	}
	return result, nil
}

// appendRegardless appends a batch that no projection may refuse. They get it when
// they catch up.
func (t *logTx) appendRegardless(b *batch) error {
	_, err := t.append(b)
	t.heard = append(t.heard, b.appended()...)
	return err
}

// catchUpProjections applies some of the events that projections have not had. A
// failure is a projection that stalled or an event that could not be read, and
// leaves the transaction sound; an error does not.
func (t *logTx) catchUpProjections(ctx context.Context) (failure, err error) {
	if !t.isLagging() {
		return nil, nil
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	for last := min(t.next.tree.Size(), t.behind()+maxCatchUp); t.behind() < last && !t.postponed; {
		events, err := t.events(ctx, t.behind()+1, last, false)
		if errors.Is(err, sqlstore.ErrDatabase) {
			return nil, err
		} else if err != nil {
			t.postponed = true
			return err, nil
		}
		stall, err := t.applyOrStall(ctx, events, t.cursors)
		if err != nil {
			return nil, err
		}
		failure = cmp.Or(failure, stall)
	}
	return failure, nil
}

// applyOrStall tries events all at once, and after a failure in ever smaller parts,
// until it has the one projection and the one event.
func (t *logTx) applyOrStall(ctx context.Context, events []model.StoredEvent, cursors []*cursor) (failure, err error) {
	failure, err = t.tx.Attempt(ctx, func() error {
		for i := range events {
			for _, c := range cursors {
				if !c.Stalled && c.Seq < events[i].Seq {
					if err := c.projector.apply(ctx, t.tx, &events[i]); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	earlier, later, first, rest := events, events, cursors, cursors
	switch half := len(events) / 2; {
	case err != nil || ctx.Err() != nil:
		return nil, cmp.Or(err, ctx.Err())
	case failure == nil:
		for _, c := range cursors {
			if !c.Stalled {
				c.Seq = max(c.Seq, events[len(events)-1].Seq)
			}
		}
		return nil, nil
	case sqlstore.IsTransient(failure):
		t.postponed = true
		return failure, nil
	case half > 0:
		earlier, later = events[:half], events[half:]
	case len(cursors) > 1:
		first, rest = cursors[:1], cursors[1:]
	default:
		cursors[0].Stalled = true
		for _, c := range t.cursors {
			c.Stalled = c.Stalled || slices.ContainsFunc(c.parents, func(parent *cursor) bool { return parent.Stalled })
		}
		return failure, nil
	}
	if failure, err = t.applyOrStall(ctx, earlier, first); err != nil || t.postponed {
		return failure, err
	}
	laterFailure, err := t.applyOrStall(ctx, later, rest)
	return cmp.Or(failure, laterFailure), err
}

// CatchUp applies the events that the log's projections have not had.
func (l *Log) CatchUp(ctx context.Context) error {
	if err := l.drain(ctx); err != nil {
		return err
	}
	return l.catchUpAll(ctx, true)
}

// catchUpAll returns the first failure. With retry, stalled projections try again.
func (l *Log) catchUpAll(ctx context.Context, retry bool) (failure error) {
	if active, err := l.unread().activeProjectors(ctx); len(active) == 0 || err != nil {
		return err
	}
	for more := true; more; retry = false {
		err := l.change(ctx, func(t *logTx) error {
			for _, c := range t.cursors {
				// Expired events cannot be read, and trying would hold up the other projections.
				c.Stalled = c.Stalled && (!retry || c.Seq < t.head.Expired)
			}
			t.stallDependents()
			stall, err := t.catchUpProjections(ctx)
			failure, more = cmp.Or(failure, stall, t.stalled()), t.isLagging() && !t.postponed
			return err
		})
		if err != nil {
			return err
		}
	}
	return failure
}
