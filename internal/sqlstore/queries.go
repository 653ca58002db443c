package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lethe/lethe/internal/model"
)

// Queries are the statements that read.
type Queries struct {
	dialect    dialect
	statements statements
}

// IsSnapshot reports queries that do not see the latest commit.
func (q Queries) IsSnapshot() bool {
	_, isSnapshot := q.statements.(snapshot)
	return isSnapshot
}

type snapshot struct{ direct }

// statements runs SQL, on a pool or on one connection. blame, if it is not nil,
// makes the error of a statement that is not the engine's own.
type statements interface {
	// exec may hold a statement back until the next query or flush.
	exec(ctx context.Context, blame Blame, query string, args ...any) error
	query(ctx context.Context, blame Blame, query string, args []any, each func(model.Row) error) error
	// later is a query that may be held back too.
	later(ctx context.Context, query string, args []any, each func(model.Row) error) error
	flush(ctx context.Context) error
}

// Blame makes the error for a failed statement.
type Blame func(error) error

func (b Blame) of(err error) error {
	if b == nil || err == nil {
		return err
	}
	return b(err)
}

// runner is a [*sql.DB], a [*sql.Conn], or prepared statements on one.
type runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// direct runs each statement at once.
type direct struct{ runner runner }

func (d direct) flush(context.Context) error { return nil }

func (d direct) later(ctx context.Context, query string, args []any, each func(model.Row) error) error {
	return d.query(ctx, nil, query, args, each)
}

func (d direct) exec(ctx context.Context, blame Blame, query string, args ...any) error {
	_, err := d.runner.ExecContext(ctx, query, args...)
	return blame.of(err)
}

func (d direct) query(ctx context.Context, blame Blame, query string, args []any, each func(model.Row) error) error {
	rows, err := d.runner.QueryContext(ctx, query, args...)
	if err != nil {
		return blame.of(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return blame.of(rows.Err())
}

// IsTransient reports a failure that says nothing about the statement: a conflict, a
// lock or statement timeout, or a server short of resources.
func IsTransient(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == "55P03" || slices.Contains([]string{"40", "53", "57"}, failure.Code[:min(2, len(failure.Code))])
	}
	return slices.Contains([]int{sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM}, sqliteCode(err))
}

// databaseError is an error of a statement.
type databaseError struct{ error }

func (e databaseError) Is(target error) bool { return target == ErrDatabase }
func (e databaseError) Unwrap() error        { return e.error }

func (q Queries) explain(err error) error {
	if _, blamed := errors.AsType[*model.ProjectionError](err); blamed {
		return databaseError{err}
	}
	if err == nil || errors.Is(err, ErrLocked) || errors.Is(err, ErrDatabase) {
		return err
	}
	return databaseError{fmt.Errorf("database: %w", q.dialect.explain(err))}
}

func (q Queries) exec(ctx context.Context, query string, args ...any) error {
	return q.explain(q.statements.exec(ctx, nil, query, args...))
}

// Flush sends the statements that have been held back.
func (q Queries) Flush(ctx context.Context) error { return q.explain(q.statements.flush(ctx)) }

// errEnough stops a scan early, without failing it.
var errEnough = errors.New("enough rows")

// each calls visit for every row, and returns its error as it is.
func (q Queries) each(ctx context.Context, blame Blame, query string, args []any, visit func(model.Row) error) error {
	var stopped error
	err := q.statements.query(ctx, blame, query, args, func(row model.Row) error {
		stopped = visit(row)
		return stopped
	})
	if errors.Is(stopped, errEnough) {
		return nil
	}
	return cmp.Or(stopped, q.explain(err))
}

// scan reads each row into the targets, and then calls visit.
func (q Queries) scan(ctx context.Context, query string, args, targets []any, visit func() error) error {
	return q.each(ctx, nil, query, args, func(row model.Row) error {
		if err := row.Scan(targets...); err != nil {
			return q.explain(err)
		}
		return visit()
	})
}

// collect returns every row. targets says where in a T each column goes.
func (q Queries) collect[T any](ctx context.Context, targets func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	var row T
	err := q.scan(ctx, query, args, targets(&row), func() error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// selection is a query whose rows are each a T.
type selection[T any] struct {
	targets func(*T) []any
	query   string
	args    []any
}

func (s selection[T]) all(ctx context.Context, q Queries) ([]T, error) {
	return q.collect(ctx, s.targets, s.query, s.args...)
}

// into has the rows in all once q has been flushed.
func (s selection[T]) into(ctx context.Context, q Queries, all *[]T) error {
	var row T
	targets := s.targets(&row)
	return q.explain(q.statements.later(ctx, s.query, s.args, func(result model.Row) error {
		err := result.Scan(targets...)
		*all = append(*all, row)
		return err
	}))
}

// first returns the first row, or nil.
func (q Queries) first[T any](ctx context.Context, targets func(*T) []any, query string, args ...any) (*T, error) {
	all, err := q.collect(ctx, targets, query, args...)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	return &all[0], nil
}

// number returns the number that a query selects, or 0 if it selects no row.
func (q Queries) number(ctx context.Context, query string, args ...any) (number int64, err error) {
	err = q.scan(ctx, query, args, []any{&number}, func() error { return nil })
	return number, err
}

// column is the targets of a row of one column.
func column[T any](value *T) []any { return []any{value} }

func (tx *Tx) insert(ctx context.Context, into table, count int, fill func(i int, row []driver.Value)) error {
	if count == 0 {
		return nil
	}
	return tx.explain(tx.dialect.insert(ctx, tx, into, count, fill))
}

// execEach runs a statement for each value, which is $2. A list might not be looked
// up in the index.
func (tx *Tx) execEach[T any](ctx context.Context, query string, log LogNumber, values []T, more ...any) error {
	for _, value := range values {
		if err := tx.exec(ctx, query, append([]any{int64(log), value}, more...)...); err != nil {
			return err
		}
	}
	return nil
}

// flag is a boolean as both databases store it.
func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// flagTarget scans what flag wrote.
type flagTarget struct{ set *bool }

func (f flagTarget) Scan(value any) error {
	// Queries compare a flag with 1, and would miss a row with another number.
	if *f.set = value == int64(1); !*f.set && value != int64(0) {
		return model.EventFault(0, "a column that holds 0 or 1 was changed outside Lethe")
	}
	return nil
}

// blob keeps empty bytes from being stored as NULL.
func blob(content []byte) []byte {
	if content == nil {
		return []byte{}
	}
	return content
}
