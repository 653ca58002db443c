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

// The engine has maxConnections. Callers' transactions may take MaxTransactions of
// them, so that committers and readers are never left without.
const (
	maxConnections  = 16
	MaxTransactions = 8
)

// Options say how to open a database.
type Options struct {
	ReadOnly bool
	// MustExist fails with [model.ErrNoStore] where tables would be made.
	MustExist bool
}

// table describes rows to insert.
type table struct {
	name    string
	columns []string
	// onConflict, if set, follows ON CONFLICT.
	onConflict string
	// anyTypes is set unless each value is a string, bytes, an int64, or nil for a number.
	anyTypes bool
}

// dialect is what differs between the databases.
type dialect interface {
	tableDialect
	name() goose.Dialect
	// where names the database in messages.
	where() string
	pool() *sql.DB
	// newPool returns connections that the engine does not use.
	newPool() *sql.DB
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
	// among ends a SELECT with such a condition on a later column of an index. The
	// list is $2, of the SQL type given.
	among(query, column, sqlType string) string
	ints(values []int64) any
	texts(values []string) any
	// probe selects the seq of a log's ($1) events that match any probe.
	probe(probes []Probe) (query string, args []any)
	// insert adds count rows, whose values fill puts in row.
	insert(ctx context.Context, tx *Tx, into table, count int, fill func(i int, row []driver.Value)) error
	// zeros is an expression for as many zero bytes as a column holds.
	zeros(column string) string
	// rolledBack reports a failed commit that surely stored nothing.
	rolledBack(err error) bool
	// explain names an error's cause, and strips any row values from it.
	explain(err error) error
	scrub(ctx context.Context, rewrite []string) error
	committers() int
	connections() uint64
	checkInPlace() error
	close() error
}

// DB is an open database. Its own queries each see the latest commit.
type DB struct {
	Queries
	options Options
}

// IsPostgresURL reports whether a location is a server's.
func IsPostgresURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open opens the database at a postgres:// URL or at the path of a SQLite file.
// [DB.SetUp] must follow.
func Open(ctx context.Context, location string, options Options) (*DB, error) {
	var d dialect
	var err error
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case IsPostgresURL(location):
		d, err = openPostgres(ctx, location, options)
	case isURL && scheme != "sqlite":
		return nil, model.Invalidf("unknown database %q: give a postgres:// URL or the path of a SQLite file", scheme)
	case strings.Contains(location, "password=") || strings.Contains(location, "dbname="):
		return nil, model.Invalidf("the database looks like PostgreSQL's keyword form: write it as a postgres:// URL")
	case strings.HasPrefix(location, "postgres:") || strings.HasPrefix(location, "postgresql:"):
		return nil, model.Invalidf("the database URL is not valid: it must start with postgres://")
	default:
		d, err = openSQLite(ctx, strings.TrimPrefix(strings.TrimPrefix(location, "sqlite://"), "sqlite:"), options)
	}
	if err != nil {
		return nil, err
	}
	return &DB{Queries{d, d.reader()}, options}, nil
}

// ForKeys returns q, unless that is another role's, which may read no key.
func (db *DB) ForKeys(q Queries) Queries {
	if q.dialect != db.dialect {
		return db.Queries
	}
	return q
}

// Close closes every connection.
func (db *DB) Close() error { return db.dialect.close() }

// IsPostgres tells the two databases apart.
func (db *DB) IsPostgres() bool { return db.dialect.name() == goose.DialectPostgres }

// SQLiteFile is the database's file, or "" for a server.
func (db *DB) SQLiteFile() string {
	if db.IsPostgres() {
		return ""
	}
	return db.dialect.where()
}

// NewPool returns connections for the application, which must close them.
func (db *DB) NewPool() *sql.DB { return db.dialect.newPool() }

// NoStore is the error for a database that holds no store.
func (db *DB) NoStore() error { return noStore(db.dialect.where()) }

func noStore(where string) error { return fmt.Errorf("%w in %s", model.ErrNoStore, where) }

// Committers is how many write transactions are worth running at once.
func (db *DB) Committers() int { return db.dialect.committers() }

// Connections counts the connections made to a server, and the servers met behind a pooler.
// When it has grown, the server may have been replaced by one that holds less.
func (db *DB) Connections() uint64 { return db.dialect.connections() }

// TryLock takes a named lock that all processes share, or fails with [ErrLocked].
func (db *DB) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	unlock, err = db.dialect.lock(ctx, name, false)
	return unlock, db.explain(err)
}

// Scrub removes from the database's files what committed transactions have
// overwritten, as far as the database allows.
// rewrite names tables that have held personal values in rows that come and go.
func (db *DB) Scrub(ctx context.Context, rewrite []string) error {
	return db.explain(db.dialect.scrub(ctx, rewrite))
}
