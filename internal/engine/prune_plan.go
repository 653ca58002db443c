package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// plan is the next segment.
type plan struct {
	// events are empty if there is nothing to prune.
	events []segment.Event
	// young is the caller's event that ended the prefix of old ones, if one did.
	young int64
	// full is set if the segment can take no more.
	full bool
	// oldFrom is when the first of the events looked at that can cause a prune is old.
	oldFrom time.Time
}

// planSegment takes the longest run of events from first, up to limit and to the
// size of a segment, that holds no young event of a caller. Lethe's own events go
// along with old ones after them, and a prune event is never a reason to prune.
func (v *view) planSegment(ctx context.Context, first, limit int64, keep model.Period, now time.Time) (p plan, err error) {
	taken, bytes := 0, 0
	for next := first; next <= limit; {
		events, err := v.derive(ctx, seqRange(next, min(next+maxPage-1, limit)))
		if err != nil {
			return p, err
		}
		for _, event := range events {
			old := event.Facts.OldAt(event.RecordedAt, now, keep)
			from := event.Facts.AgesFrom(event.RecordedAt).Add(time.Duration(keep))
			if event.Facts.Action != model.ActionPruned && (p.oldFrom.IsZero() || from.Before(p.oldFrom)) {
				p.oldFrom = from
			}
			if !old && !event.Facts.IsOwn() {
				p.young = event.Seq
				return p.cut(taken), nil
			}
			if !p.full {
				p.events, bytes = append(p.events, event), bytes+len(event.Line)
				p.full = event.Seq%segment.MaxEvents == 0 || bytes >= segment.TargetBytes
			}
			if old && event.Facts.Action != model.ActionPruned {
				taken = len(p.events)
			}
			// A full segment of Lethe's own events still looks on, for an old one.
			if p.full && taken > 0 {
				return p.cut(taken), nil
			}
		}
		next += int64(len(events))
	}
	return p.cut(taken), nil
}

// earlyPlan was made while the segment before it was being stored.
type earlyPlan struct {
	plan
	first int64
	keep  model.Period
	err   error
}

func (p *pruning) planAhead(ctx context.Context, first int64) {
	p.takeAhead(0)
	v, limit, now := *p.view, p.limit, p.now
	p.ahead = parallel.Start(func() earlyPlan {
		early := earlyPlan{first: first, keep: v.head.retention().Keep}
		early.plan, early.err = v.planSegment(ctx, first, limit, early.keep, now)
		return early
	})
}

// takeAhead waits for any early plan, and reports whether it is the one from first under
// today's policy.
func (p *pruning) takeAhead(first int64) (plan, bool) {
	if p.ahead == nil {
		return plan{}, false
	}
	early := p.ahead()
	p.ahead = nil
	return early.plan, early.err == nil && early.first == first && early.keep == p.head.retention().Keep
}

// cut leaves out Lethe's own young events at the end.
func (p plan) cut(taken int) plan {
	p.events, p.full = p.events[:taken], p.full && taken == len(p.events)
	return p
}

// derive reads a page of events, all of which must be sound.
func (v *view) derive(ctx context.Context, seqs []int64) ([]segment.Event, error) {
	page, err := v.lines(ctx, seqs)
	if err != nil {
		return nil, err
	}
	events := make([]segment.Event, len(page))
	return events, parallel.Chunks(len(page), func(start, end int) (err error) {
		for i := start; i < end && err == nil; i++ {
			if stored := &page[i]; stored.err != nil {
				err = stored.err
			} else if stored.archived {
				events[i], err = segment.Derive(stored.line, v.id, stored.seq)
			} else {
				events[i], err = segment.DeriveHashed(stored.line, stored.leaf, v.id, stored.seq)
			}
		}
		return err
	})
}

// checkKeys stops a prune while an owner's key is lost or damaged, so that the
// fault is mended while the events are still at hand.
func (v *view) checkKeys(ctx context.Context, events []segment.Event) error {
	var subjects []string
	for _, event := range events {
		subjects = append(subjects, event.Facts.Subjects...)
	}
	keys, err := v.subjectKeys(ctx, subjects)
	for i := 0; err == nil && i < len(subjects); i++ {
		err = keyProblem(subjects[i], keys[subjects[i]])
	}
	return err
}

// checkReady stops a prune while the doctor would find a fault in the keys or the
// projections, or while a snapshot could not be made.
func (p *pruning) checkReady(ctx context.Context) error {
	if p.ready {
		return nil
	}
	followers, err := p.followers(ctx)
	if err != nil {
		return err
	}
	for _, f := range followers {
		if p.store.projectorOf(f.Declaration) == nil {
			return missingProjection(f.Declaration)
		}
	}
	if err := p.catchUpAll(ctx, true); err != nil {
		return fmt.Errorf("nothing is pruned while a projection is behind: %w", err)
	}
	var survey *keySurvey
	err = p.inspect(ctx, func(v *view, notices []segment.ErasureNotice) (err error) {
		survey, err = v.surveyKeys(ctx, notices)
		return err
	})
	if err == nil {
		err = survey.problem("pruned")
	}
	if err == nil {
		err = p.openDeleter(ctx)
	}
	p.ready = err == nil
	return err
}

// openDeleter finds out before a segment is written that its rows can be deleted.
func (p *pruning) openDeleter(ctx context.Context) (err error) {
	if p.deleter = p.store.db; p.store.maintenance != "" {
		if p.deleter, err = sqlstore.OpenMaintenance(ctx, p.store.maintenance, p.store.id); err != nil {
			return fmt.Errorf("the maintenance database: %w", err)
		}
	}
	allowed, err := p.deleter.MayPrune(ctx)
	if err == nil && !allowed {
		return model.Invalidf("this PostgreSQL role may not delete events; set the maintenance database to a role that may")
	}
	return err
}

func (p *pruning) closeDeleter() {
	if p.deleter != nil && p.deleter != p.store.db {
		_ = p.deleter.Close()
	}
}

// snapshotIfLast stores a snapshot after a segment, unless another segment follows.
func (p *pruning) snapshotIfLast(ctx context.Context, last int64) (*segment.Snapshot, error) {
	projectors, err := p.activeProjectors(ctx)
	if len(projectors) == 0 || err != nil {
		return nil, err
	}
	limit := p.limit
	if !p.whenDue {
		limit = min(limit, last+firstPage)
	}
	next, err := p.planSegment(ctx, last+1, limit, p.head.retention().Keep, p.now)
	if err != nil || len(next.events) > 0 && p.isDue(next) {
		return nil, err
	}
	return p.writeSnapshot(ctx, projectors, last)
}
