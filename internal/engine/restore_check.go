package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/backup"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
	"github.com/lethe/lethe/masterkey"
)

// CheckBackup is a dry run of Restore on a store that is open. It reads the file once.
func (s *Store) CheckBackup(ctx context.Context, file io.Reader) (model.Restored, error) {
	row, err := s.masters.refresh(ctx, s.db.Queries)
	if err != nil {
		return model.Restored{}, err
	}
	master := s.masters.get(masterOf(row.KeyCheck))
	if master == nil {
		return model.Restored{}, s.masters.lacks(masterOf(row.KeyCheck))
	}
	r := &restoration{Archive: s.archive, MasterKey: openKey{master}, open: s.db}
	err = r.read(ctx, file, func(reader *backup.Reader) error { return r.check(ctx, reader) })
	return r.Restored, err
}

type openKey struct{ key masterkey.Key }

func (k openKey) Open(context.Context, bool) (masterkey.Key, error) { return k.key, nil }

// check refuses whatever it can while nothing has changed, and says what a restore undoes.
func (r *restoration) check(ctx context.Context, reader *backup.Reader) error {
	if err := reader.Finish(); err != nil {
		return err
	}
	r.Backup, r.Recoveries, r.Behind = summaryOf(reader.StoreID, reader.Master.ID(), &reader.Manifest), []model.Recovery{}, []model.Behind{}
	current, err := r.currentLogs(ctx)
	if err != nil {
		return err
	}
	switch id, err := segment.StoreID(ctx, r.Archive); {
	case err != nil:
		return err
	case id == "":
		return unrestorable(fmt.Errorf("%w: it is empty or missing. A backup does not hold the archive, and store %s cannot be restored without its own", model.ErrWrongArchive, r.Store))
	case id != r.Store:
		return unrestorable(fmt.Errorf("%w: it belongs to store %s, and the backup is of store %s", model.ErrWrongArchive, id, r.Store))
	}
	if err := r.addArchivedLogs(ctx, reader, current); err != nil {
		return err
	}
	for _, log := range reader.Logs {
		newest, err := r.newestArchived(ctx, log)
		if err != nil {
			return fmt.Errorf("log %q could not be recovered from this backup: %w", log.Name, err)
		}
		if newest = max(newest, current[log.ID].Size); newest > log.Events {
			r.Behind = append(r.Behind, model.Behind{Log: log.Name, Events: log.Events, Newest: newest})
		}
		delete(current, log.ID)
	}
	for _, row := range current {
		r.Behind = append(r.Behind, model.Behind{Log: row.Name, Newest: row.Size, Gone: true})
	}
	slices.SortStableFunc(r.Behind, func(a, b model.Behind) int { return strings.Compare(a.Log, b.Log) })
	return nil
}

// addArchivedLogs adds the logs that only the archive knows, with no size.
func (r *restoration) addArchivedLogs(ctx context.Context, reader *backup.Reader, logs map[string]sqlstore.Log) error {
	key, err := seal.Unwrap(ctx, reader.Master, storeSlot(r.Store), reader.KeyCheck)
	if err != nil {
		return err
	}
	markers, err := (&Store{key: key, archive: r.Archive}).markers(ctx, "")
	for _, marker := range markers {
		if _, known := logs[marker.ID]; !known {
			logs[marker.ID] = sqlstore.Log{Name: marker.Name}
		}
	}
	return err
}

// currentLogs returns, by id, the logs that the database has now.
func (r *restoration) currentLogs(ctx context.Context) (map[string]sqlstore.Log, error) {
	if r.open != nil {
		return r.logsIn(ctx, r.open)
	}
	db, err := sqlstore.Open(ctx, r.Database, sqlstore.Options{ReadOnly: true, MustExist: true})
	if errors.Is(err, model.ErrNoStore) {
		return map[string]sqlstore.Log{}, nil
	} else if err != nil {
		return nil, unreadableDatabase(err)
	}
	defer db.Close() //nolint:errcheck // it was only read
	return r.logsIn(ctx, db)
}

func (r *restoration) logsIn(ctx context.Context, db *sqlstore.DB) (logs map[string]sqlstore.Log, err error) {
	logs = map[string]sqlstore.Log{}
	if version, err := db.TablesVersion(ctx); version == 0 {
		return logs, unreadableDatabase(err)
	}
	if r.Replaces, err = r.holdsStore(ctx, db.Queries); err != nil {
		return nil, err
	}
	rows, err := db.Logs(ctx)
	for _, row := range rows {
		logs[row.ID] = row
	}
	return logs, unreadableDatabase(err)
}

func unreadableDatabase(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; if the database is damaged, move it away and restore into a new one", err)
}

// holdsStore refuses a database that holds another store than the backup's.
func (r *restoration) holdsStore(ctx context.Context, q sqlstore.Queries) (bool, error) {
	row, err := q.Store(ctx)
	if row != nil && row.ID != r.Store {
		return false, unrestorable(fmt.Errorf("the database holds store %s, and the backup is of store %s; restore into that store's database or an empty one", row.ID, r.Store))
	}
	return row != nil, unreadableDatabase(err)
}

// newestArchived returns how many events the archive says that a log has had.
func (r *restoration) newestArchived(ctx context.Context, log backup.Log) (int64, error) {
	if log.PublicKey == "" {
		return 0, nil
	}
	verifier, err := tree.NewVerifier(log.PublicKey)
	if err != nil {
		return 0, err
	}
	archived, err := segment.Files{Archive: r.Archive, Verifier: verifier}.Follow(ctx)
	if err == nil {
		err = checkNotGivenUp(archived, verifier.Origin.Epoch, log.Events)
	}
	if err != nil {
		return 0, err
	}
	return archived.NewestSize(ctx)
}
