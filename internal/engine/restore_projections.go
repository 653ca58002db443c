package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

// A backup has no projection's rows. A restore empties the tables that are there, and the
// projections are then behind like any other. One whose tables are not there stays declared,
// so that prunes and teardowns wait for it, and a process that has its code makes them.

// emptyProjections returns the declarations whose tables it has emptied.
func emptyProjections(ctx context.Context, tx *sqlstore.Tx) ([]*projection.Declaration, error) {
	declarations, err := tx.Declarations(ctx)
	if err == nil {
		err = checkUnreferenced(ctx, tx.Queries, declarations)
	}
	var all []follower
	for _, d := range declarations {
		all = append(all, follower{Declaration: d})
	}
	for _, f := range dependentsFirst(all) {
		for _, table := range slices.Backward(f.Tables) {
			if err == nil {
				err = tx.Empty(ctx, table, sqlstore.Rows{})
			}
		}
	}
	return declarations, err
}

// redeclareRestored puts the declarations whose tables are there in place of the backup's.
func redeclareRestored(ctx context.Context, tx *sqlstore.Tx, kept []*projection.Declaration) error {
	restored, err := tx.Declarations(ctx)
	for _, d := range restored {
		d.Unmade, d.Version, d.Tables, d.Personal = max(d.Version, d.Unmade), 0, nil, nil
	}
	for _, d := range append(restored, kept...) {
		if err == nil {
			err = tx.SaveDeclaration(ctx, d)
		}
		if err == nil && !d.OnDemand && !slices.ContainsFunc(restored, func(old *projection.Declaration) bool { return old.Name == d.Name }) {
			err = tx.StartAfterExpired(ctx, d)
		}
	}
	return err
}

// remake makes, empty, the tables that a restore has left unmade. It reads no log, because
// those may refuse to be read until they are recovered.
func (s *Store) remake(ctx context.Context, projectors []*projector) (made bool, err error) {
	stored, err := s.db.Declarations(ctx)
	var copies, unmade []*projector
	ready := map[string]bool{}
	for _, p := range projectors {
		copies = append(copies, &projector{Projection: p.Projection})
		for _, d := range stored {
			if d.Name != p.Name || d.Digest != projection.Digest(&p.Projection) || slices.ContainsFunc(d.Parents, func(name string) bool { return !ready[name] }) {
				continue
			}
			if ready[p.Name] = d.Version == p.Version || d.Unmade == p.Version; d.Unmade == p.Version {
				unmade = append(unmade, copies[len(copies)-1])
			}
		}
	}
	if len(unmade) == 0 {
		return false, err
	}
	if err := s.declare(ctx, copies); err != nil {
		return false, err
	}
	return true, s.write(ctx, func(tx *sqlstore.Tx) error { return s.createTables(ctx, tx, unmade) })
}

// catchUpOrRebuild leaves it to the doctor to report a projection that stays behind.
func (l *Log) catchUpOrRebuild(ctx context.Context) {
	if l.catchUpAll(ctx, true) != nil {
		l.rebuildExpired(ctx)
		_ = l.catchUpAll(ctx, false)
	}
}

// unbuilt names the projections that have not had every event of some log.
func (s *Store) unbuilt(ctx context.Context) (names []string, err error) {
	declarations, err := s.db.Declarations(ctx)
	for _, d := range declarations {
		behind, err := s.db.LogsBehind(ctx, d)
		if err != nil {
			return nil, err
		} else if len(behind) > 0 {
			names = append(names, d.Name)
		}
	}
	return names, err
}
