package sqlstore

import (
	"context"

	sqlite3 "modernc.org/sqlite/lib"
)

// IsFileSound has SQLite check its pages, and its indexes against their tables. It reads the
// whole file. A server's files are beyond a client's reach.
func (q Queries) IsFileSound(ctx context.Context) (bool, error) {
	if _, isSQLite := q.dialect.(*sqliteDialect); !isSQLite {
		return true, nil
	}
	found, err := q.collect(ctx, column[string], `PRAGMA integrity_check(1)`)
	if sqliteCode(err) == sqlite3.SQLITE_CORRUPT {
		return false, nil
	}
	return len(found) == 1 && found[0] == "ok", err
}
