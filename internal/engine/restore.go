package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lethe/lethe/internal/backup"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

// restoration is one run of Restore.
type restoration struct {
	Config
	model.Restored
	file     io.ReadSeeker
	progress model.Progress
	// open is the database, if the check is that of a store that has it open.
	open *sqlstore.DB
}

// Restore checks a backup, puts it in place of what the database holds, and recovers.
func Restore(ctx context.Context, config Config, file io.ReadSeeker, options model.RestoreOptions) (model.Restored, error) {
	if config.ReadOnly && !options.DryRun {
		return model.Restored{}, model.ErrReadOnly
	}
	r := &restoration{Config: config, file: file, progress: options.Progress}
	_, err := newProjectors(config.Projections, config.Listeners)
	if r.MustExist = true; err == nil {
		err = r.reading(ctx, func(reader *backup.Reader) error { return r.check(ctx, reader) })
	}
	if err != nil || options.DryRun {
		return r.Restored, err
	}
	if err := r.reading(ctx, func(reader *backup.Reader) error { return r.replace(ctx, reader) }); err != nil {
		return r.Restored, err
	}
	r.Done = true
	if err := r.recover(ctx); err != nil {
		return r.Restored, fmt.Errorf("the backup is in place, and `lethe recover` must finish the job: %w", err)
	}
	return r.Restored, nil
}

func (r *restoration) reading(ctx context.Context, work func(*backup.Reader) error) error {
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("a backup is checked and then read again, so it must be a file: %w", err)
	}
	return r.read(ctx, r.file, work)
}

func (r *restoration) read(ctx context.Context, file io.Reader, work func(*backup.Reader) error) error {
	reader, err := backup.NewReader(ctx, file, r.MasterKey)
	switch {
	case err == nil:
		defer reader.Close()
		err = work(reader)
	case errors.Is(err, model.ErrWrongMasterKey) && !errors.Is(err, masterkey.ErrMissing):
		return unrestorable(err)
	}
	if errors.Is(err, backup.ErrDamaged) || errors.Is(err, backup.ErrOtherFile) || errors.Is(err, model.ErrNewerStore) {
		return unrestorable(err)
	}
	return err
}

// replace is one transaction, so a replica sees the old store or the restored one.
func (r *restoration) replace(ctx context.Context, reader *backup.Reader) error {
	if reader.StoreID != r.Store || !reader.CreatedAt.Equal(r.CreatedAt) {
		return errors.New("the backup has changed since it was checked")
	}
	old, err := r.openOld(ctx)
	if err != nil {
		return err
	} else if old != nil {
		defer old.Close() //nolint:errcheck // its logs are behind the archive by then
	}
	db, err := sqlstore.Open(ctx, r.Database, sqlstore.Options{})
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // what was committed is durable
	return db.SetUp(ctx, func() error {
		if version, err := db.TablesVersion(ctx); err != nil {
			return err
		} else if reader.Version > version {
			return fmt.Errorf("%w: the backup's tables are at version %d, and this program knows up to %d", model.ErrNewerStore, reader.Version, version)
		}
		unlock, err := lockRotation(ctx, db, "restoring")
		if err != nil {
			return err
		}
		defer unlock()
		err = db.Write(ctx, func(tx *sqlstore.Tx) error {
			if err := tx.LockTables(ctx); err != nil {
				return err
			}
			if _, err := r.holdsStore(ctx, tx.Queries); err != nil {
				return err
			}
			// Nothing can be appended now, so the archive learns exactly what is lost.
			if err := eachOldLog(ctx, old, func(l *Log) error { _, err := l.Checkpoint(ctx); return err }); err != nil {
				return err
			}
			return r.load(ctx, tx, reader)
		})
		if err == nil {
			_ = db.Scrub(ctx, nil) // an erasure scrubs for itself
		}
		return err
	})
}

// openOld returns the store that is to be replaced, once the archive has its notices. It
// returns nil if there is none, or none that opens.
func (r *restoration) openOld(ctx context.Context) (*Store, error) {
	if !r.Replaces {
		return nil, nil
	}
	old, err := connect(ctx, r.Config)
	if err != nil {
		return nil, unlessUnusable(err)
	}
	old.stopTicking = func() {}
	err = eachOldLog(ctx, old, func(l *Log) error {
		_ = l.finishErasures(ctx) // a scrub that fails has sent the notice
		return l.sendNotices(ctx)
	})
	if err != nil {
		return nil, errors.Join(err, old.Close())
	}
	return old, nil
}

func eachOldLog(ctx context.Context, old *Store, work func(*Log) error) error {
	if old == nil {
		return nil
	}
	rows, err := old.db.Logs(ctx)
	for i := 0; err == nil && i < len(rows); i++ {
		var l *Log
		if l, err = old.openRow(ctx, &rows[i]); err == nil {
			err = work(l)
		}
		err = unlessUnusable(err)
	}
	return err
}

// unlessUnusable drops the errors that are a reason to restore, and keeps an outage.
func unlessUnusable(err error) error {
	reasons := []error{model.ErrDamaged, model.ErrKeyLost, model.ErrBehindArchive, model.ErrWrongMasterKey, model.ErrNoLog}
	if slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) }) {
		return nil
	}
	return err
}

func (r *restoration) load(ctx context.Context, tx *sqlstore.Tx, reader *backup.Reader) error {
	kept, err := emptyProjections(ctx, tx)
	if err != nil {
		return err
	}
	live, err := tx.LiveTables(ctx)
	if err != nil {
		return err
	}
	return tx.ReplaceRows(ctx, 1+rand.Int32N(math.MaxInt32-1), func() error {
		for _, table := range reader.Tables {
			count := countEvents(table, r.Events, r.progress)
			if err := tx.LoadRows(ctx, live, table, func() ([]any, error) { count(); return reader.Row(table) }); err != nil {
				return err
			}
		}
		return cmp.Or(reader.Finish(), redeclareRestored(ctx, tx, kept))
	})
}

func (r *restoration) recover(ctx context.Context) error {
	withStore := func(config Config, work func(*Store) error) error {
		s, err := Open(ctx, config)
		if err != nil {
			return err
		}
		return errors.Join(work(s), s.Close())
	}
	opened := false
	recoverAll := func(s *Store) (err error) {
		opened = true
		r.Recoveries, err = s.Recover(ctx, model.RecoverOptions{})
		return err
	}
	err := withStore(r.Config, recoverAll)
	if !opened && errors.Is(err, model.ErrBehindArchive) {
		// A new version of a projection cannot be installed until the logs serve again.
		bare := r.Config
		bare.Projections = nil
		err = withStore(bare, recoverAll)
	}
	if err != nil {
		return err
	}
	return withStore(r.Config, func(s *Store) (err error) {
		s.catchUpAll(ctx)
		r.Unbuilt, err = s.unbuilt(ctx)
		return err
	})
}
