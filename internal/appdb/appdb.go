// Package appdb is what the packages that work on an application's own database
// share. It links no driver.
package appdb

import (
	"context"
	"database/sql"
	"fmt"
)

// Tx runs statements with $1 placeholders.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// IsPostgres tells PostgreSQL, whose cast rounds, from SQLite, whose cast truncates.
// The query must be valid on both, because an error would end a PostgreSQL
// transaction. It reads no table, so it begins no read on SQLite.
func IsPostgres(ctx context.Context, tx Tx) (bool, error) {
	var cast int
	if err := tx.QueryRowContext(ctx, "SELECT CAST(1.9 AS integer)").Scan(&cast); err != nil {
		return false, fmt.Errorf("reaching the database: %w", err)
	}
	return cast == 2, nil
}

// Querier is the part of a [Tx] that reads rows.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// EachRow calls each for every row of a query, until it fails.
func EachRow(ctx context.Context, db Querier, query string, args []any, each func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Collect returns what scan makes of each row of a query. With no rows it is empty, and not nil.
func Collect[T any](ctx context.Context, db Querier, query string, args []any, scan func(*sql.Rows) (T, error)) ([]T, error) {
	all := []T{}
	err := EachRow(ctx, db, query, args, func(rows *sql.Rows) error {
		one, err := scan(rows)
		all = append(all, one)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
