package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// replay is some projections in scratch tables. It can reach no listener.
type replay struct {
	scratch    *sqlstore.Scratch
	projectors []*projector
	// since has, for each projection, the last event from before it followed the log, and from
	// the last that it is not given. upTo sets them.
	since, from map[*projector]int64
	// stalled are the cursors of new versions that were left out, and started those of
	// projections that have been told where to start.
	stalled []sqlstore.Cursor
	started map[*projector]sqlstore.Cursor
}

func (s *Store) schemaOf(p *projector) string {
	if s.db.IsPostgres() {
		return cmp.Or(p.PostgresSchema, p.Schema)
	}
	return p.Schema
}

// newReplay makes the projections' tables. made, if set, is called after each one's.
func (s *Store) newReplay(ctx context.Context, projectors []*projector, made func(*sqlstore.Scratch, *projector) error) (_ *replay, err error) {
	scratch, err := s.db.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			scratch.Close()
		}
	}()
	for _, p := range projectors {
		if err := scratch.Script(ctx, s.schemaOf(p)); err != nil {
			return nil, fmt.Errorf("the schema of projection %q, which can use only its own tables and those of earlier projections: %w", p.Name, err)
		}
		if made != nil {
			if err := made(scratch, p); err != nil {
				return nil, err
			}
		}
	}
	return &replay{scratch: scratch, projectors: projectors}, scratch.Confine(ctx)
}

// withNeeded returns some of all projections with those that they need, in order.
func withNeeded(all, some []*projector) []*projector {
	needed := slices.Clone(some)
	for _, candidate := range slices.Backward(all) {
		if slices.ContainsFunc(needed, func(p *projector) bool { return p.needs(candidate) }) {
			needed = append(needed, candidate)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(p *projector) bool { return !slices.Contains(needed, p) })
}

// of returns the replay of those projections that follow a log.
func (r *replay) of(ctx context.Context, v *view) (*replay, error) {
	cursors, err := v.q.Cursors(ctx, v.number)
	return &replay{scratch: r.scratch, projectors: slices.DeleteFunc(slices.Clone(r.projectors), func(p *projector) bool {
		return !p.declaration.Follows(v.name) || p.OnDemand && !cursorNamed(cursors, p.Name).Stored
	})}, err
}

func cursorNamed(cursors []sqlstore.Cursor, name string) sqlstore.Cursor {
	if at := slices.IndexFunc(cursors, func(c sqlstore.Cursor) bool { return c.Projection == name }); at >= 0 {
		return cursors[at]
	}
	return sqlstore.Cursor{}
}

// run applies the events after one up to another. The next page is read and opened
// while the last is applied.
func (r *replay) run(ctx context.Context, v *view, after, last int64, progress model.Progress) error {
	pages := make(chan []model.StoredEvent, 1)
	reading, stop := context.WithCancel(ctx)
	var readErr error
	go func() {
		defer close(pages)
		for next := after + 1; next <= last && readErr == nil && reading.Err() == nil; {
			var page []model.StoredEvent
			if page, readErr = v.events(ctx, next, last, true); readErr == nil {
				pages <- page
				next += int64(len(page))
			}
		}
	}()
	var err error
	unsettled := 0
	for page := range pages {
		if err != nil {
			continue // until the reader has stopped
		}
		if err = r.apply(ctx, page); err == nil && unsettled+len(page) >= maxCatchUp {
			unsettled, err = -len(page), r.scratch.Breathe(ctx)
		}
		if unsettled += len(page); err != nil {
			stop()
		}
		progress.Report(page[len(page)-1].Seq-after, last-after)
	}
	stop()
	if err = cmp.Or(err, readErr, ctx.Err()); err != nil {
		return err
	}
	return r.scratch.Flush(ctx)
}

func (r *replay) apply(ctx context.Context, events []model.StoredEvent) error {
	for i := range events {
		for _, p := range r.projectors {
			if events[i].Seq <= r.from[p] {
				continue
			}
			if err := p.apply(ctx, &r.scratch.Tx, &events[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// upTo brings the scratch tables from nothing to a log's event last: from the newest
// snapshot, if it is of these versions, and then by the events after it.
func (r *replay) upTo(ctx context.Context, v *view, last int64, options model.RebuildOptions) (result model.Rebuilt, err error) {
	cursors, err := v.q.Cursors(ctx, v.number)
	if err != nil {
		return result, err
	}
	r.since, r.from = map[*projector]int64{}, map[*projector]int64{}
	for _, started := range r.started {
		cursors = slices.Insert(cursors, 0, started) // which is found before the stored one
	}
	for _, p := range r.projectors {
		c := cursorNamed(cursors, p.Name)
		if r.since[p] = c.Since; c.Projection == "" {
			r.since[p] = v.head.Expired // a new projection starts from what remains
		}
	}
	if result, err = r.useSnapshot(ctx, v, cursors, options.FromArchive); err != nil {
		return result, err
	}
	start := last
	for i, p := range r.projectors {
		needed := v.head.Expired
		// It must not find the tables that it reads ahead of its events.
		for _, earlier := range r.projectors[:i] {
			if p.needs(earlier) && r.from[earlier] > r.since[earlier] {
				needed = max(needed, r.from[earlier])
			}
		}
		if _, isStarted := r.started[p]; isStarted && r.from[p] == 0 || cursorNamed(cursors, p.Name).Projection == "" {
			r.since[p] = max(r.since[p], needed)
		}
		if r.from[p] = max(r.from[p], r.since[p]); r.from[p] < needed {
			return result, v.errNeedsStart(p)
		}
		start = min(start, r.from[p])
	}
	if result.Events = last - result.Snapshot; v.head.Expired > 0 {
		result.Note = fmt.Sprintf("the events up to %d have expired, so only a snapshot holds what came of them", v.head.Expired)
	}
	return result, r.run(ctx, v, start, last, options.Progress)
}

// useSnapshot restores all projections from the newest snapshot or, if that is not wanted or
// not possible, those that have nothing else for their first events.
func (r *replay) useSnapshot(ctx context.Context, v *view, cursors []sqlstore.Cursor, unwanted bool) (result model.Rebuilt, err error) {
	if unwanted && v.head.Expired == 0 {
		return result, nil
	}
	manifest, err := v.newestSnapshot(ctx)
	if manifest == nil {
		return result, err
	}
	restored := r.startingBefore(manifest.Last)
	if result.Note = restored.objection(cursors, manifest); result.Note != "" || unwanted {
		restored = r.startingBefore(min(v.head.Expired, manifest.Last))
		restored.projectors = slices.DeleteFunc(restored.projectors, func(p *projector) bool { return !isIn(manifest, p, cursors) })
	}
	if len(restored.projectors) == 0 {
		return result, nil
	}
	for _, p := range restored.projectors {
		r.from[p], result.Snapshot = manifest.Last, manifest.Last
	}
	return result, restored.restore(ctx, v, manifest.Snapshot)
}

// startingBefore returns the replay of the projections that have had an event.
func (r *replay) startingBefore(seq int64) *replay {
	return &replay{scratch: r.scratch, projectors: slices.DeleteFunc(slices.Clone(r.projectors), func(p *projector) bool { return r.since[p] >= seq })}
}

func isIn(manifest *segment.Manifest, p *projector, cursors []sqlstore.Cursor) bool {
	distrusted := cursorNamed(cursors, p.Name).Distrusted
	if hasEarlier(manifest, p) {
		return distrusted == adoptedBy(p)
	}
	return manifest.Snapshot.Projections[p.Name] == p.Version && distrusted < manifest.Last
}

// objection says why a snapshot must not be used, or is empty.
func (r *replay) objection(cursors []sqlstore.Cursor, manifest *segment.Manifest) string {
	for _, p := range r.projectors {
		switch {
		case isIn(manifest, p, cursors):
		case manifest.Snapshot.Projections[p.Name] != p.Version:
			return fmt.Sprintf("the newest snapshot does not hold version %d of projection %q, so the whole history was replayed", p.Version, p.Name)
		default:
			return fmt.Sprintf("the newest snapshot is from before projection %q was last built from the whole archive, so the whole history was replayed", p.Name)
		}
	}
	return ""
}

// checkWhole refuses to give up a projection's snapshots once some of its events have expired,
// which they may have during the replay. Nothing could then rebuild it.
func (r *replay) checkWhole(v *view, p *projector) error {
	if r.since[p] < v.head.Expired {
		return fmt.Errorf("%w, so projection %q cannot be made from its events alone", v.errExpired(), p.Name)
	}
	return nil
}

// copyTo adds the scratch rows of some projections to their live tables.
func (r *replay) copyTo(ctx context.Context, tx *sqlstore.Tx, projectors []*projector) error {
	for _, p := range projectors {
		for _, table := range p.declaration.Tables {
			if err := tx.Load(ctx, table, r.scratch.Dump(ctx, table)); err != nil {
				return err
			}
		}
	}
	return nil
}
