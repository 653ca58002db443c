package lethe

import (
	"context"
	"io"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
)

// Backups.
type (
	// Backup describes a backup.
	Backup = model.Backup
	// RestoreOptions adjust a restore.
	RestoreOptions = model.RestoreOptions
	// Restored is what a restore did, or would do.
	Restored = model.Restored
	// Behind is a log that has gone on since a backup.
	Behind = model.Behind
)

// ErrUnrestorable refuses a backup that is damaged or cut short, that is of another store or
// master key, or that has events which a recovery gave up. Use another one.
var ErrUnrestorable = engine.ErrUnrestorable

// BackupOptions adjust a backup.
type BackupOptions struct {
	// Record first appends lethe.backup.started, with the caller, to [Store.OwnLog].
	Record bool
	// Progress counts events.
	Progress Progress
}

// Backup writes a consistent copy of the store's own tables while the store is in use. It
// is encrypted, and only today's master key opens it. It holds neither that key, nor the
// archive, nor the rows of projections. If Backup fails, [Restore] refuses what it wrote.
func (s *Store) Backup(ctx context.Context, out io.Writer, options BackupOptions) (Backup, error) {
	return s.engine.Backup(ctx, out, options.Record, options.Progress)
}

// CheckBackup reads a backup to its end, and says what restoring it over this store would
// undo. It changes nothing. The backup must be of today's master key.
func (s *Store) CheckBackup(ctx context.Context, backup io.Reader) (Restored, error) {
	return s.engine.CheckBackup(ctx, backup)
}

// Restore puts a backup in a database of either kind, runs [Store.Recover], and fills the
// projections that store has. It needs the store's archive, and the master key that the
// backup was made with. The database must hold no store, or the same one, which is replaced
// in one transaction and may be in use.
//
// The whole file is checked first. Unless the result is Done, the store has not changed.
// Recovering moves the archive on, and any other database of the store then refuses
// service, so rehearse with a copy of the archive.
func Restore(ctx context.Context, store Options, backup io.ReadSeeker, options RestoreOptions) (Restored, error) {
	return engine.Restore(ctx, (&Store{checks: store.Checks}).config(store), backup, options)
}
