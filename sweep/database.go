package sweep

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/lethe/lethe/internal/appdb"
)

// Database is how rules reach SQLite or PostgreSQL. Set DB, Transact or both, and
// use one Database for all the rules of a database. It must not be copied.
type Database struct {
	// DB is read from, and without Transact also written to.
	DB *sql.DB
	// Transact runs work in a transaction, and commits it unless work fails. It is
	// for an application whose writers take a lock of their own. It must return or
	// wrap the error of work or of the commit. On SQLite, foreign keys must be on.
	Transact func(ctx context.Context, work func(ctx context.Context, tx Tx) error) error

	pace pace
}

// A session is a Database whose kind is known.
type session struct {
	*Database
	postgres bool
	// writeAhead says that SQLite has a write-ahead log.
	writeAhead bool
}

func (d *Database) open(ctx context.Context) (session, error) {
	if d == nil || d.DB == nil && d.Transact == nil {
		return session{}, errors.New("the database has neither DB nor Transact")
	}
	s := session{Database: d}
	err := d.read(ctx, func(ctx context.Context, tx Tx) (err error) {
		if s.postgres, err = appdb.IsPostgres(ctx, tx); err != nil || s.postgres {
			return err
		}
		return tx.QueryRowContext(ctx, "SELECT journal_mode = 'wal' FROM pragma_journal_mode").Scan(&s.writeAhead)
	})
	return s, err
}

func (d *Database) read(ctx context.Context, work func(context.Context, Tx) error) error {
	if d.DB != nil {
		return work(ctx, d.DB)
	}
	return d.Transact(ctx, work)
}

// query calls each for every row of a read.
func (s session) query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	return s.reading(ctx, func() error {
		return s.read(ctx, func(ctx context.Context, tx Tx) error {
			return appdb.EachRow(ctx, tx, query, args, each)
		})
	})
}

// reading paces a read that keeps writers waiting.
func (s session) reading(ctx context.Context, read func() error) error {
	if s.postgres || s.writeAhead && s.DB != nil {
		return read()
	}
	return s.pace.run(ctx, read)
}

// SQLSTATE codes, and SQLite's primary result code.
const (
	dataExceptionClass = "22"
	integrityClass     = "23"
	raisedByTrigger    = "P0001"
	lockNotAvailable   = "55P03"
	deadlock           = "40P01"
	changedMeanwhile   = "40001"
	sqliteConstraint   = 19
)

func sqlState(err error) string {
	var failure interface{ SQLState() string }
	if errors.As(err, &failure) {
		return failure.SQLState()
	}
	return ""
}

// isRefusal reports an error that belongs to some row, and that may pass.
func isRefusal(err error) bool {
	if err == nil || errors.Is(err, ErrSkip) {
		return err != nil
	}
	switch state := sqlState(err); state {
	case "":
	case raisedByTrigger, lockNotAvailable, deadlock, changedMeanwhile:
		return true
	default:
		return strings.HasPrefix(state, integrityClass)
	}
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		return coded.Code()&0xff == sqliteConstraint
	}
	// Other SQLite drivers have no method in common, but pass on SQLite's words.
	return strings.Contains(err.Error(), "constraint failed")
}

// explain keeps rows' values out of an error, and gives an interruption its cause,
// which drivers word in their own ways.
func explain(ctx context.Context, err error) error {
	switch state := sqlState(err); {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case strings.HasPrefix(state, dataExceptionClass):
		return fmt.Errorf("a value does not fit its type or the rule's condition (SQLSTATE %s)", state)
	}
	return err
}
