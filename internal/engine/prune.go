package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// errOvertaken means that the log changed under a prune, which then plans again.
var errOvertaken = errors.New("the policy or the pruned range has changed")

// pruning is one run of Prune.
type pruning struct {
	*view
	model.PruneOptions
	result model.Pruned
	// newest was the archive's newest checkpoint when the run began. The run stays short
	// of its last event, and so has an end although it makes checkpoints itself.
	newest *segment.Checkpoint
	now    time.Time
	// limit is the last event that the run may take, and ready is set once the log
	// has been found fit to prune.
	limit int64
	ready bool
	// deleter deletes the rows. It is set along with ready.
	deleter *sqlstore.DB
	// whenDue leaves a few old events until they are overdue, and oldFrom is then when
	// the next one to prune is or was first old.
	whenDue bool
	oldFrom time.Time
	// expiresAt is when something next expires.
	expiresAt time.Time
	// planned are the segments that a dry run would have made, and snapshotted is set once
	// a real one has made a snapshot.
	planned     []*segment.Manifest
	snapshotted bool
	// ahead, if set, waits for the plan of the next segment.
	ahead func() earlyPlan
}

// Prune moves old events to the archive, a segment at a time.
func (l *Log) Prune(ctx context.Context, options model.PruneOptions) (model.Pruned, error) {
	if !options.DryRun {
		unlock, err := l.tryLock(ctx, "prune")
		if errors.Is(err, sqlstore.ErrLocked) {
			return model.Pruned{Reason: "another prune of this log is under way"}, nil
		} else if err != nil {
			return model.Pruned{}, err
		}
		defer unlock()
		_ = l.tidy(ctx) // an erasure that stays pending holds back only its own event
	}
	p := &pruning{view: l.unread(), PruneOptions: options}
	err := p.run(ctx)
	return p.result, err
}

func (p *pruning) run(ctx context.Context) (err error) {
	defer p.closeDeleter()
	v, newest, err := p.readChecked(ctx)
	if err != nil {
		return err
	}
	p.view, p.newest, p.now = v, newest, v.store.now()
	// The context does not outlive its period because events cannot be pruned.
	daysErr := p.untilSettled(ctx, p.expireDays)
	if err = p.pruneOld(ctx); err == nil {
		err = p.expireArchive(ctx)
	}
	return errors.Join(daysErr, err)
}

func (p *pruning) pruneOld(ctx context.Context) error {
	defer p.takeAhead(0)
	if p.newest == nil {
		p.result.Reason = "the archive has no checkpoint of this log yet"
		return nil
	}
	if err := p.announce(ctx); err != nil {
		return err
	}
	// An erasure's event stays until the archive has its notice.
	pending, err := p.q.PendingErasures(ctx, p.number)
	if err != nil {
		return err
	}
	if p.limit = p.newest.Size - 1; len(pending) > 0 && pending[0].Seq > p.head.Pruned {
		p.limit = min(p.limit, pending[0].Seq-1)
	}
	start := p.head.Pruned
	for done := start; ; {
		p.Progress.Report(done-start, p.newest.Size-start)
		last, young, err := p.step(ctx, done+1)
		if errors.Is(err, errOvertaken) {
			if p.view, err = p.read(ctx); err == nil {
				done = p.head.Pruned
				continue
			}
		}
		if err != nil {
			return err
		}
		if last == 0 {
			return p.explain(ctx, done, young)
		}
		done = last
	}
}

// step prunes the segment that starts at first, and returns its last event. If
// there is none, it returns the young event that is in the way, if any.
func (p *pruning) step(ctx context.Context, first int64) (last, young int64, err error) {
	// A manifest that is already there was left by a run that stopped. Its name
	// cannot be used again, so it is adopted whatever the policy is now.
	manifest, err := p.files.Manifest(ctx, first)
	var next plan
	if errors.Is(err, fs.ErrNotExist) {
		if next, err = p.plan(ctx, first); err != nil || len(next.events) == 0 {
			return 0, next.young, err
		}
		manifest = &segment.Manifest{First: first, Last: first + int64(len(next.events)) - 1}
		if next.full {
			p.planAhead(ctx, manifest.Last+1)
		}
		if p.DryRun {
			manifest.Latest, manifest.PrunedAt = latestOf(next.events), p.now
		} else if manifest, err = p.write(ctx, manifest, next.events); err != nil {
			return 0, 0, err
		}
	} else if err != nil {
		return 0, 0, err
	}
	if p.DryRun {
		p.planned = append(p.planned, manifest)
	} else if err := p.commit(ctx, manifest, next.events); err != nil {
		return 0, 0, err
	}
	p.snapshotted = p.snapshotted || manifest.Snapshot != nil
	p.result.Pruned += manifest.Last - first + 1
	p.result.Segments++
	return manifest.Last, 0, p.announce(ctx)
}

func (p *pruning) plan(ctx context.Context, first int64) (plan, error) {
	keep, limit := p.head.retention().Keep, p.limit
	if keep == 0 {
		return plan{}, nil
	}
	// A run that stopped may have written this range's data files. The same range
	// makes the same files.
	if p.head.PruneIntent >= first {
		if next, err := p.planSegment(ctx, first, min(limit, p.head.PruneIntent), keep, p.now); err != nil || len(next.events) > 0 {
			return next, err
		}
	}
	next, found := p.takeAhead(first)
	var err error
	if !found {
		next, err = p.planSegment(ctx, first, limit, keep, p.now)
	}
	if p.oldFrom = next.oldFrom; !p.isDue(next) {
		return plan{}, err
	}
	return next, err
}

// isDue keeps a quiet log from making a small segment at every round of upkeep.
func (p *pruning) isDue(next plan) bool {
	return !p.whenDue || next.full || p.now.Sub(next.oldFrom) > time.Duration(model.Day)
}

// explain reports the old events after done, and why they stay.
func (p *pruning) explain(ctx context.Context, done, young int64) (err error) {
	keep := p.head.retention().Keep
	if keep == 0 {
		p.result.Reason = "the log has no retention period"
		return nil
	}
	if p.whenDue {
		return nil
	}
	fewAreLeft := p.head.Size-done < p.result.Pruned
	p.result.Waiting, err = p.q.CountEarlier(ctx, p.number, done, p.now.Add(-time.Duration(keep)).UnixMicro(), fewAreLeft)
	switch {
	case p.result.Waiting > 0 && young != 0:
		p.result.Reason = fmt.Sprintf("old events wait behind event %d, which is younger than %s", young, keep)
	case p.result.Waiting > 0:
		p.result.Reason = "old events wait for a newer checkpoint: a prune stops short of the last event of the archive's newest"
	case p.result.Pruned == 0:
		p.result.Reason = fmt.Sprintf("no event that may be pruned is older than %s", keep)
	}
	return err
}
