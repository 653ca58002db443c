package main

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
	_ "modernc.org/sqlite"             // the "sqlite" driver
)

const schema = `
	CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY, credit_limit INTEGER NOT NULL CHECK (credit_limit <= 1000));
	INSERT INTO accounts VALUES ('acme', 0) ON CONFLICT DO NOTHING;`

// openShop opens the application's database, as it did before it had Lethe.
func openShop(ctx context.Context, database string) (*sql.DB, error) {
	driver, source := "pgx", database
	if !strings.Contains(database, "://") {
		// SQLite has one writer at a time, so a transaction must wait for its turn.
		driver, source = "sqlite", database+"?_pragma=busy_timeout(10000)&_txlock=immediate"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
