package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lethe/lethe/internal/backup"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// Backup writes one snapshot of the store's own tables.
func (s *Store) Backup(ctx context.Context, out io.Writer, recorded bool, progress model.Progress) (made model.Backup, err error) {
	if err = refuseInsideUpdate(ctx); err == nil && recorded {
		err = s.recordBackup(ctx)
	}
	if err != nil {
		return made, err
	}
	s.drainAll(ctx) // what stays in the inbox is backed up there
	manifest := &backup.Manifest{CreatedAt: s.now().UTC()}
	if manifest.Version, err = s.db.TablesVersion(ctx); err != nil {
		return made, err
	}
	err = s.db.Snapshot(ctx, func(q sqlstore.Queries) error {
		if manifest.KeyCheck, err = s.onlyKeyCheck(ctx, q); err != nil {
			return err
		}
		masterID := masterOf(manifest.KeyCheck)
		live, err := s.describeBackup(ctx, q, manifest)
		if err != nil {
			return err
		}
		made = summaryOf(s.id, masterID, manifest)
		file, err := backup.NewWriter(ctx, out, s.masters.get(masterID), s.id, manifest)
		if err != nil {
			return err
		}
		for _, table := range manifest.Tables {
			count := countEvents(table, live, progress)
			if err := q.EachRow(ctx, table, func(row []any) error { count(); return file.Row(row) }); err != nil {
				return fmt.Errorf("backing up the table %s: %w", table.Name, err)
			}
			if err := file.EndTable(); err != nil {
				return err
			}
		}
		return file.Close()
	})
	return made, err
}

// recordBackup comes before the snapshot, or every backup would be behind by its own event.
func (s *Store) recordBackup(ctx context.Context) error {
	if _, err := s.onlyKeyCheck(ctx, s.db.Queries); err != nil {
		return err
	}
	own, err := s.OwnLog(ctx)
	if err != nil {
		return err
	}
	return own.RecordActivity(ctx, model.Activity{Name: "backup.started"})
}

// countEvents returns what to call for each row of a table.
func countEvents(table backup.Table, total int64, progress model.Progress) func() {
	var done int64
	isEvents := sqlstore.OwnTables[table.Name].Class == model.ClassEvents
	return func() {
		if done++; isEvents && done%maxPage == 0 {
			progress.Report(min(done, total), total)
		}
	}
}

// onlyKeyCheck returns the store's wrapped key, whose master key the process then has.
func (s *Store) onlyKeyCheck(ctx context.Context, q sqlstore.Queries) ([]byte, error) {
	row, err := q.Store(ctx)
	switch {
	case err != nil:
		return nil, err
	case row == nil:
		return nil, errNoStoreRow
	case row.NextCheck != nil:
		return nil, fmt.Errorf("%w, so a backup would need both keys; wait for it, or run `lethe master-key rotate` again", ErrRotating)
	}
	_, err = s.masters.unwrap(ctx, q, storeSlot(s.id), row.KeyCheck)
	return row.KeyCheck, err
}

// describeBackup fills in the logs and the tables, and counts the live events.
func (s *Store) describeBackup(ctx context.Context, q sqlstore.Queries, manifest *backup.Manifest) (live int64, err error) {
	rows, err := q.Logs(ctx)
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		log := backup.Log{Name: row.Name, ID: row.ID, Events: row.Size}
		// One log's damage must not keep the others from being backed up.
		if l, err := s.loadLog(ctx, q, &row); err == nil {
			log.PublicKey = l.PublicKey()
		} else if !errors.Is(err, model.ErrDamaged) && !errors.Is(err, model.ErrKeyLost) {
			return 0, err
		}
		manifest.Logs, live = append(manifest.Logs, log), live+row.Size-row.Pruned
	}
	manifest.Tables, err = q.BackupTables(ctx)
	return live, err
}

func summaryOf(storeID, masterID string, manifest *backup.Manifest) model.Backup {
	summary := model.Backup{Store: storeID, MasterKey: masterID, CreatedAt: manifest.CreatedAt, Logs: len(manifest.Logs)}
	for _, log := range manifest.Logs {
		summary.Events += log.Events
	}
	return summary
}
