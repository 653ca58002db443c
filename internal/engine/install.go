package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

// projectionsLock is held while declarations change.
const projectionsLock = "projections"

// install makes the database's projections those of this process.
func (s *Store) install(ctx context.Context, projectors []*projector) error {
	if len(projectors) == 0 {
		return nil
	}
	if _, changed, err := s.compare(ctx, projectors); err != nil || len(changed) == 0 {
		s.projectors = projectors
		return err
	}
	unlock, err := s.awaitLock(ctx, projectionsLock)
	if err != nil {
		return err
	}
	defer unlock()
	remade, err := s.remake(ctx, projectors)
	if err != nil {
		return err
	}
	var stalled []*Log
	// Another process may have been doing the same.
	replaced, changed, err := s.compare(ctx, projectors)
	if err == nil && len(changed) > 0 {
		s.projectors = slices.DeleteFunc(slices.Clone(projectors), func(p *projector) bool { return slices.Contains(changed, p) })
		if err = s.declare(ctx, projectors); err == nil {
			stalled, err = s.replace(ctx, replaced, changed, withNeeded(projectors, changed))
		}
		if errors.Is(err, model.ErrExpired) { // an expiry has overtaken the replay
			stalled, err = s.replace(ctx, replaced, changed, withNeeded(projectors, changed))
		}
	}
	if err != nil {
		return err
	}
	if s.projectors = projectors; remade {
		s.catchUpAll(ctx)
	}
	for _, l := range stalled {
		l.rebuildExpired(ctx)
	}
	return nil
}

// compare gives each projector its stored declaration. It returns those whose tables
// must be made, and the declarations that they replace, dependents first.
func (s *Store) compare(ctx context.Context, projectors []*projector) (replaced []*projection.Declaration, changed []*projector, err error) {
	stored, err := s.db.Declarations(ctx)
	if err != nil {
		return nil, nil, err
	}
	chosen := map[string]bool{}
	for _, p := range projectors {
		at := slices.IndexFunc(stored, func(d *projection.Declaration) bool { return d.Name == p.Name })
		switch {
		case at < 0 || stored[at].Version < p.Version:
			chosen[p.Name] = true
		case stored[at].Version > p.Version:
			return nil, nil, model.Invalidf("projection %q is at version %d in the database, and at %d in this program; to go back, give the old code a higher version", p.Name, stored[at].Version, p.Version)
		case stored[at].Digest != projection.Digest(&p.Projection):
			return nil, nil, model.Invalidf("the schema, the log, the reads or the personal columns of projection %q have changed, or its OnDemand or Teardown, so its Version must be above %d", p.Name, p.Version)
		}
		if at >= 0 {
			p.declaration = stored[at]
		}
	}
	for _, name := range addDependents(chosen, stored) {
		if !slices.ContainsFunc(projectors, func(p *projector) bool { return p.Name == name }) {
			return nil, nil, fmt.Errorf("%w: %q, which needs one that has a new version", model.ErrMissingProjection, name)
		}
	}
	for _, p := range projectors {
		if chosen[p.Name] {
			if changed = append(changed, p); p.declaration != nil {
				replaced = append(replaced, p.declaration)
			}
		}
	}
	slices.Reverse(replaced)
	return replaced, changed, nil
}

// declare works out each declaration from the tables that its schema makes.
func (s *Store) declare(ctx context.Context, projectors []*projector) error {
	var earlier []*projection.Declaration
	known := 0
	r, err := s.newReplay(ctx, projectors, func(scratch *sqlstore.Scratch, p *projector) error {
		tables, unsupported, err := scratch.Describe(ctx)
		if err != nil {
			return err
		}
		if len(unsupported) > 0 {
			return model.Invalidf("projection %q: its schema has %s, but a rebuild can reproduce only tables and indexes", p.Name, unsupported[0])
		}
		p.declaration, err = projection.Declare(&p.Projection, tables[min(known, len(tables)):], earlier)
		known, earlier = len(tables), append(earlier, p.declaration)
		return err
	})
	if err == nil {
		r.scratch.Close()
	}
	return err
}

// replace replays every log, and then in one transaction drops the old tables, makes
// the new ones and fills them. Until it commits, the old ones stay. It returns the
// logs in which a new version has stalled.
func (s *Store) replace(ctx context.Context, replaced []*projection.Declaration, changed, needed []*projector) (stalled []*Log, err error) {
	r, err := s.newReplay(ctx, needed, nil)
	if err != nil {
		return nil, err
	}
	defer r.scratch.Close()
	logs, err := s.logsOf(ctx, append(declarationsOf(changed), replaced...))
	if err != nil {
		return nil, err
	}
	positions, replays := make([]int64, len(logs)), make([]*replay, len(logs))
	for i, l := range logs {
		v, err := l.read(ctx)
		if err == nil {
			replays[i], err = r.of(ctx, v)
		}
		if err == nil {
			err = replays[i].leaveOutExpired(ctx, v, changed)
		}
		if err == nil {
			// A snapshot could be of a dropped projection that had the same name and version.
			_, err = replays[i].upTo(ctx, v, v.head.Size, model.RebuildOptions{FromArchive: true})
		}
		if err == nil {
			positions[i], err = replays[i].closeIn(ctx, l, v.head.Size)
		}
		if err != nil {
			return nil, fmt.Errorf("building the projections of log %q: %w", l.name, err)
		}
		if len(replays[i].stalled) > 0 {
			stalled = append(stalled, l)
		}
	}
	return stalled, s.redeclare(ctx, logs, replaced, func(tx *sqlstore.Tx, locked []*logTx) error {
		if err := s.createTables(ctx, tx, changed); err != nil {
			return err
		}
		for i, t := range locked {
			if err := replays[i].handOver(ctx, t, positions[i], changed); err != nil {
				return err
			}
		}
		return r.copyTo(ctx, tx, changed)
	})
}

// handOver applies a log's last events, and stores the cursors of the changed projections.
func (r *replay) handOver(ctx context.Context, t *logTx, position int64, changed []*projector) error {
	err := r.run(ctx, &t.view, position, t.head.Size, nil)
	cursors := r.stalled
	for _, p := range changed {
		if slices.Contains(r.projectors, p) {
			err = cmp.Or(err, r.checkWhole(&t.view, p))
			cursors = append(cursors, sqlstore.Cursor{Projection: p.Name, Seq: t.head.Size, Since: r.since[p], Distrusted: t.head.snapshotsThrough()})
		}
	}
	for i := 0; err == nil && i < len(cursors); i++ {
		err = t.tx.SaveCursor(ctx, t.number, cursors[i])
	}
	return err
}
