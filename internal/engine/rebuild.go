package engine

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Rebuild replays projections in scratch tables, and then takes the lock only to
// apply the last events and swap the rows. An erasure in the meantime is one of
// those events, and redacts the scratch tables.
func (l *Log) Rebuild(ctx context.Context, options model.RebuildOptions) (model.Rebuilt, error) {
	return l.rebuild(ctx, options, "")
}

// RebuildAfterExpiry is Rebuild for new versions that have stalled on expired events.
func (l *Log) RebuildAfterExpiry(ctx context.Context, start AfterExpiry, options model.RebuildOptions) (model.Rebuilt, error) {
	if start != FromOldSnapshot && start != FromRemaining || options.FromArchive {
		return model.Rebuilt{}, model.Invalidf("after an expiry a new version starts from %s or %s, and not from the archive", FromOldSnapshot, FromRemaining)
	}
	return l.rebuild(ctx, options, start)
}

func (l *Log) rebuild(ctx context.Context, options model.RebuildOptions, start AfterExpiry) (model.Rebuilt, error) {
	if err := l.store.checkLongWork(ctx); err != nil {
		return model.Rebuilt{}, err
	}
	if err := l.drain(ctx); err != nil {
		return model.Rebuilt{}, err
	}
	v, err := l.read(ctx)
	if err != nil {
		return model.Rebuilt{}, err
	}
	targets, dependents, err := v.toRebuild(ctx, options.Projections)
	if err != nil || len(targets) == 0 {
		return model.Rebuilt{Projections: []string{}}, err
	}
	r, err := l.store.newReplay(ctx, withNeeded(l.store.projectors, targets), nil)
	if err != nil {
		return model.Rebuilt{}, err
	}
	defer r.scratch.Close()
	if start != "" {
		if err := r.chooseStart(ctx, v, targets, start); err != nil {
			return model.Rebuilt{}, err
		}
	}
	result, err := r.upTo(ctx, v, v.head.Size, options)
	if err != nil {
		return model.Rebuilt{}, err
	}
	position, err := r.closeIn(ctx, l, v.head.Size)
	if err != nil {
		return model.Rebuilt{}, err
	}
	err = l.change(ctx, func(t *logTx) error {
		result.Events = t.head.Size - result.Snapshot
		for _, c := range t.cursors {
			// Snapshots so far may hold what the mended handler no longer makes.
			if options.FromArchive && slices.Contains(targets, c.projector) {
				if err := r.checkWhole(&t.view, c.projector); err != nil {
					return err
				}
				c.Distrusted = t.head.snapshotsThrough()
			}
		}
		if err := r.saveStarts(ctx, t); err != nil {
			return err
		}
		return t.swap(ctx, r, targets, position)
	})
	if err != nil {
		return model.Rebuilt{}, err
	}
	for _, p := range targets {
		result.Projections = append(result.Projections, p.Name)
	}
	if result.Dependents = dependents; start != "" {
		result.Note = startNote(start, v.head.Expired)
	}
	return result, nil
}

// closeIn replays what was appended during the replay, while that keeps getting less.
func (r *replay) closeIn(ctx context.Context, l *Log, position int64) (int64, error) {
	for gap := int64(math.MaxInt64); ; {
		v, err := l.read(ctx)
		if err != nil || v.head.Size-position <= maxPage || v.head.Size-position >= gap {
			return position, err
		}
		if err := r.run(ctx, v, position, v.head.Size, nil); err != nil {
			return 0, err
		}
		gap, position = v.head.Size-position, v.head.Size
	}
}

// toRebuild returns the projections asked for, with those that need them.
func (v *view) toRebuild(ctx context.Context, names []string) (targets []*projector, dependents []string, err error) {
	followers, err := v.followers(ctx)
	if err != nil {
		return nil, nil, err
	}
	var declarations []*projection.Declaration
	chosen := map[string]bool{}
	for _, f := range followers {
		declarations, chosen[f.Name] = append(declarations, f.Declaration), len(names) == 0 || slices.Contains(names, f.Name)
	}
	for _, name := range names {
		if !chosen[name] {
			return nil, nil, model.Invalidf("log %q has no projection %q", v.name, name)
		}
	}
	dependents = addDependents(chosen, declarations)
	for _, d := range declarations {
		if chosen[d.Name] && v.store.projectorOf(d) == nil {
			return nil, nil, missingProjection(d)
		}
	}
	return slices.DeleteFunc(slices.Clone(v.store.projectors), func(p *projector) bool { return !chosen[p.Name] }), dependents, nil
}

// addDependents chooses the projections that need a chosen one.
func addDependents(chosen map[string]bool, declarations []*projection.Declaration) (added []string) {
	for before := -1; before < len(added); {
		before = len(added)
		for _, d := range declarations {
			if !chosen[d.Name] && slices.ContainsFunc(d.Parents, func(parent string) bool { return chosen[parent] }) {
				chosen[d.Name], added = true, append(added, d.Name)
			}
		}
	}
	return added
}

func declarationsOf(projectors []*projector) []*projection.Declaration {
	declarations := make([]*projection.Declaration, len(projectors))
	for i, p := range projectors {
		declarations[i] = p.declaration
	}
	return declarations
}

// checkUnreferenced refuses to empty tables that another table points to: that
// would delete its rows, or fail.
func checkUnreferenced(ctx context.Context, q sqlstore.Queries, emptied []*projection.Declaration) error {
	isEmptied := func(table string) bool {
		return slices.ContainsFunc(emptied, func(d *projection.Declaration) bool { return d.HasTable(table) })
	}
	tables, err := q.LiveTables(ctx)
	for _, table := range tables {
		if at := slices.IndexFunc(table.References, isEmptied); at >= 0 && !isEmptied(table.Name) {
			return fmt.Errorf("table %s has a foreign key to the projection's table %s, which would have to be emptied; remove that key, or that table, first", table.Name, table.References[at])
		}
	}
	return err
}

func (t *logTx) swap(ctx context.Context, r *replay, targets []*projector, position int64) error {
	if err := checkUnreferenced(ctx, t.q, declarationsOf(targets)); err != nil {
		return err
	}
	if err := r.run(ctx, &t.view, position, t.head.Size, nil); err != nil {
		return err
	}
	for _, p := range slices.Backward(targets) {
		c := t.cursorOf(p.Name)
		if c == nil {
			return fmt.Errorf("projection %q was replaced or dropped during its rebuild", p.Name)
		}
		c.Seq, c.Stalled = t.head.Size, false
	}
	// The new rows may point to rows of a projection that is behind.
	if _, err := t.catchUpProjections(ctx); err != nil {
		return err
	}
	for _, p := range slices.Backward(targets) {
		for _, table := range slices.Backward(p.declaration.Tables) {
			if err := t.tx.Empty(ctx, table, rowsOf(p.declaration, t.name)); err != nil {
				return err
			}
		}
	}
	return r.copyTo(ctx, t.tx, targets)
}
