// Package sqlstore is the engine's SQL. Statements are written once; a dialect
// holds only what differs between SQLite and PostgreSQL.
package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/lethe/lethe/internal/model"
)

var (
	// ErrUnknownCommit marks a failed commit that may have been stored.
	ErrUnknownCommit = errors.New("the database did not confirm the commit")
	// ErrDatabase marks a failed statement, after which its transaction is lost.
	ErrDatabase = errors.New("database")
	// ErrLocked means that a lock that was not to be waited for is taken.
	ErrLocked = errors.New("the lock is taken")
)

// Options say how to open a database.
type Options struct {
	ReadOnly bool
	// MustExist fails with [model.ErrNoStore] where tables would be made.
	MustExist bool
}

// statements runs SQL, on a pool or on one connection.
type statements interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// table describes rows to insert.
type table struct {
	name    string
	columns []string
	// idempotent leaves a row alone whose key is already there.
	idempotent bool
}

// dialect is what differs between the databases.
type dialect interface {
	// name is "sqlite" or "postgres", and where the place for messages.
	name() goose.Dialect
	where() string
	pool() *sql.DB
	reader() statements
	// begin starts a write transaction. Unless release is told that the
	// transaction has ended, it gives the connection up.
	begin(ctx context.Context) (tx *Tx, release func(ended bool), err error)
	beginSnapshot() string
	// setUp prepares a database for migrations, under the set-up lock.
	setUp(ctx context.Context) error
	hasTable(name string) string
	// lock takes a lock that all processes share, and that ends with its holder.
	lock(ctx context.Context, name string, wait bool) (unlock func(), err error)
	// forUpdate ends a SELECT that locks its rows.
	forUpdate() string
	// in is the condition that a column is in the list in a parameter, and ints and
	// texts make such lists.
	in(column, parameter string) string
	ints(values []int64) any
	texts(values []string) any
	// probe selects the seq of a log's ($1) events that match any probe.
	probe(probes []Probe) (query string, args []any)
	// insert adds count rows, whose values fill puts in row.
	insert(ctx context.Context, conn *sql.Conn, into table, count int, fill func(i int, row []driver.Value)) error
	// zeros is an expression for as many zero bytes as a column holds.
	zeros(column string) string
	// rolledBack reports a failed commit that surely stored nothing.
	rolledBack(err error) bool
	// explain names an error's cause, and strips any row values from it.
	explain(err error) error
	scrub(ctx context.Context) error
	committers() int
	connections() uint64
	close() error
}

// DB is an open database. Its own queries each see the latest commit.
type DB struct {
	Queries
	options Options
}

// Open opens the database at a postgres:// URL or at the path of a SQLite file.
// [DB.SetUp] must follow.
func Open(ctx context.Context, location string, options Options) (*DB, error) {
	var d dialect
	var err error
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case scheme == "postgres" || scheme == "postgresql":
		d, err = openPostgres(ctx, location, options)
	case isURL && scheme != "sqlite":
		return nil, model.Invalidf("unknown database %q: give a postgres:// URL or the path of a SQLite file", scheme)
	case strings.Contains(location, "password=") || strings.Contains(location, "dbname="):
		return nil, model.Invalidf("the database looks like PostgreSQL's keyword form: write it as a postgres:// URL")
	default:
		d, err = openSQLite(ctx, strings.TrimPrefix(strings.TrimPrefix(location, "sqlite://"), "sqlite:"), options)
	}
	if err != nil {
		return nil, err
	}
	return &DB{Queries{d, d.reader()}, options}, nil
}

// Close closes every connection.
func (db *DB) Close() error { return db.dialect.close() }

// NoStore is the error for a database that holds no store.
func (db *DB) NoStore() error { return noStore(db.dialect.where()) }

func noStore(where string) error { return fmt.Errorf("%w in %s", model.ErrNoStore, where) }

// Committers is how many write transactions are worth running at once.
func (db *DB) Committers() int { return db.dialect.committers() }

// Connections counts the connections made to a server. When it has grown, the
// server may have been replaced by one that holds less.
func (db *DB) Connections() uint64 { return db.dialect.connections() }

// TryLock takes a named lock that all processes share, or fails with [ErrLocked].
func (db *DB) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	unlock, err = db.dialect.lock(ctx, name, false)
	return unlock, db.explain(err)
}

// Scrub removes from the database's files what committed transactions have
// overwritten, as far as the database allows.
func (db *DB) Scrub(ctx context.Context) error { return db.explain(db.dialect.scrub(ctx)) }

// Tx is a write transaction.
type Tx struct {
	Queries
	conn *sql.Conn
}

// Write runs work in a transaction, and commits unless it fails. Whatever work
// reads, it must read through tx: waiting for a second connection can deadlock.
func (db *DB) Write(ctx context.Context, work func(tx *Tx) error) error {
	if db.options.ReadOnly {
		return model.ErrReadOnly
	}
	tx, release, err := db.dialect.begin(ctx)
	if err != nil {
		return db.explain(err)
	}
	// The end of a transaction is never abandoned half-way.
	steady := context.WithoutCancel(ctx)
	committed := false
	defer func() { release(committed || tx.exec(steady, "ROLLBACK") == nil) }()
	if err := work(tx); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err = tx.statements.ExecContext(steady, "COMMIT")
	if committed = err == nil; committed || db.dialect.rolledBack(err) {
		return db.explain(err)
	}
	return fmt.Errorf("%w: %w", ErrUnknownCommit, db.explain(err))
}

// Snapshot runs work on one unchanging view of the database.
func (db *DB) Snapshot(ctx context.Context, work func(Queries) error) error {
	conn, err := db.dialect.pool().Conn(ctx)
	if err != nil {
		return db.explain(err)
	}
	snapshot := Queries{db.dialect, conn}
	defer func() { releaseConn(conn, snapshot.exec(context.WithoutCancel(ctx), "ROLLBACK") == nil) }()
	if err := snapshot.exec(ctx, db.dialect.beginSnapshot()); err != nil {
		return err
	}
	return work(snapshot)
}

// releaseConn returns a connection to its pool, or closes one in a doubtful state.
func releaseConn(conn *sql.Conn, reusable bool) {
	if !reusable {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}

// Queries are the statements that read.
type Queries struct {
	dialect    dialect
	statements statements
}

func (q Queries) explain(err error) error {
	if err == nil || errors.Is(err, ErrLocked) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDatabase, q.dialect.explain(err))
}

func (q Queries) exec(ctx context.Context, query string, args ...any) error {
	_, err := q.statements.ExecContext(ctx, query, args...)
	return q.explain(err)
}

// errEnough stops a scan early, without failing it.
var errEnough = errors.New("enough rows")

// scan reads each row into the targets, and then calls each.
func (q Queries) scan(ctx context.Context, query string, args, targets []any, each func() error) error {
	rows, err := q.statements.QueryContext(ctx, query, args...)
	if err != nil {
		return q.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return q.explain(err)
		}
		if err := each(); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return q.explain(rows.Err())
}

// collect returns every row. targets says where in a T each column goes.
func collect[T any](ctx context.Context, q Queries, targets func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	var row T
	err := q.scan(ctx, query, args, targets(&row), func() error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// first returns the first row, or nil.
func first[T any](ctx context.Context, q Queries, targets func(*T) []any, query string, args ...any) (*T, error) {
	all, err := collect(ctx, q, targets, query, args...)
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
	return tx.explain(tx.dialect.insert(ctx, tx.conn, into, count, fill))
}

// flag is a boolean as both databases store it.
func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// blob keeps empty bytes from being stored as NULL.
func blob(content []byte) []byte {
	if content == nil {
		return []byte{}
	}
	return content
}
