package sqlstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lethe/lethe/internal/durable"
)

// probeBytes is more than SQLite asks of the disk at once.
const probeBytes = 64 << 10

// isDiskFailure reports the codes for which SQLite does not say what the system told it.
func isDiskFailure(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CANTOPEN || code == sqlite3.SQLITE_READONLY || code == sqlite3.SQLITE_IOERR
}

// explainDisk finds the system's reason for such a failure, by writing beside the database.
func explainDisk(path string, err error) error {
	if !isDiskFailure(err) {
		return err
	}
	dir := filepath.Dir(path)
	probe, cause := os.CreateTemp(dir, durable.TempPrefix)
	if cause == nil {
		_, cause = probe.Write(make([]byte, probeBytes))
		_, _ = probe.Close(), os.Remove(probe.Name())
	}
	if failure, ok := errors.AsType[*fs.PathError](cause); ok {
		return fmt.Errorf("%s cannot be written: %s: %w", dir, failure.Err.Error(), err)
	}
	return err
}

func hasEmptyWAL(path string) bool {
	wal, err := os.Stat(path + "-wal")
	return errors.Is(err, fs.ErrNotExist) || err == nil && wal.Size() == 0
}

// checkUnwritten fails once a database that is read without locks has changed. Its
// connections would go on with the pages that they have, and so with erased people.
func (d *sqliteDialect) checkUnwritten() error {
	if !d.unlocked {
		return nil
	}
	// In this order, a commit cannot move from one file to the other unseen.
	empty := hasEmptyWAL(d.path)
	if now, err := os.Stat(d.path); err == nil && empty && now.ModTime().Equal(d.file.ModTime()) && now.Size() == d.file.Size() {
		return nil
	}
	return fmt.Errorf("another process has written to %s, which was opened without locks because its disk was full or read-only; open it again", d.path)
}
