package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/sqlstore"
)

// logsOf opens the logs that any of some projections follows, in order of their numbers.
func (s *Store) logsOf(ctx context.Context, declarations []*projection.Declaration) (logs []*Log, err error) {
	rows, err := s.db.Logs(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b sqlstore.Log) int { return cmp.Compare(a.Number, b.Number) })
	active := map[string]bool{}
	for _, d := range declarations {
		names, err := s.db.LogsWithCursor(ctx, d.Name)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			active[name] = true
		}
	}
	for _, row := range rows {
		if active[row.Name] || slices.ContainsFunc(declarations, func(d *projection.Declaration) bool { return d.Follows(row.Name) && !d.OnDemand }) {
			log, err := s.Log(ctx, row.Name)
			if err != nil {
				return nil, err
			}
			logs = append(logs, log)
		}
	}
	return logs, nil
}

// redeclare drops some projections under the head locks of their logs, and then does
// work, if there is any, which makes them again.
func (s *Store) redeclare(ctx context.Context, logs []*Log, dropped []*projection.Declaration, work func(*sqlstore.Tx, []*logTx) error) error {
	return s.write(ctx, func(tx *sqlstore.Tx) error {
		if err := tx.LockLogs(ctx); err != nil {
			return err
		}
		locked, err := lockAll(ctx, tx, logs)
		if err != nil {
			return err
		}
		if err := checkUnreferenced(ctx, tx.Queries, dropped); err != nil {
			return err
		}
		for _, declaration := range dropped {
			if err := tx.Undeclare(ctx, declaration, work != nil); err != nil {
				return err
			}
		}
		if work == nil {
			return nil
		}
		return work(tx, locked)
	})
}

// lockAll takes the head lock of every log, also of one that was made since logs were
// listed, and returns the transactions of logs.
func lockAll(ctx context.Context, tx *sqlstore.Tx, logs []*Log) (locked []*logTx, err error) {
	rows, err := tx.Logs(ctx)
	slices.SortFunc(rows, func(a, b sqlstore.Log) int { return cmp.Compare(a.Number, b.Number) })
	for i := 0; err == nil && i < len(rows); i++ {
		if len(logs) > 0 && logs[0].number == rows[i].Number {
			var t *logTx
			t, err = logs[0].lock(ctx, tx)
			logs, locked = logs[1:], append(locked, t)
		} else {
			_, err = tx.LockHead(ctx, rows[i].Number, sqlstore.Wanted{})
		}
	}
	if err != nil {
		return nil, err
	}
	return locked, tx.Flush(ctx)
}

// createTables never adopts a table that is there already: a rebuild would empty it.
func (s *Store) createTables(ctx context.Context, tx *sqlstore.Tx, projectors []*projector) error {
	existing, err := tx.LiveTables(ctx)
	if err != nil {
		return err
	}
	for _, p := range projectors {
		for _, table := range p.declaration.Tables {
			if slices.ContainsFunc(existing, func(other projection.Described) bool { return strings.EqualFold(other.Name, table.Name) }) {
				return model.Invalidf("projection %q: the database already has a table %s that is not this projection's", p.Name, table.Name)
			}
		}
		if err := tx.Declare(ctx, p.declaration, s.schemaOf(p)); err != nil {
			return err
		}
	}
	return nil
}

// DropProjection drops a projection that this process does not have.
func (s *Store) DropProjection(ctx context.Context, name string) error {
	if s.readOnly {
		return model.ErrReadOnly
	}
	if slices.ContainsFunc(s.projectors, func(p *projector) bool { return p.Name == name }) {
		return model.Invalidf("this program has projection %q, and would make it again; remove it from the program first", name)
	}
	unlock, err := s.awaitLock(ctx, projectionsLock)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := s.db.Declarations(ctx)
	if err != nil {
		return err
	}
	if dependents := addDependents(map[string]bool{name: true}, stored); len(dependents) > 0 {
		return model.Invalidf("projection %q reads %q or has a foreign key to it; drop that one first", dependents[len(dependents)-1], name)
	}
	if stored = slices.DeleteFunc(stored, func(d *projection.Declaration) bool { return d.Name != name }); len(stored) == 0 {
		return model.Invalidf("the store has no projection %q", name)
	}
	logs, err := s.logsOf(ctx, stored)
	if err != nil {
		return err
	}
	return s.redeclare(ctx, logs, stored, nil)
}
