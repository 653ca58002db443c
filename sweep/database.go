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
}

func (d *Database) open(ctx context.Context) (session, error) {
	if d == nil || d.DB == nil && d.Transact == nil {
		return session{}, errors.New("the database has neither DB nor Transact")
	}
	s := session{Database: d}
	err := d.read(ctx, func(ctx context.Context, tx Tx) (err error) {
		s.postgres, err = appdb.IsPostgres(ctx, tx)
		return err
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
	// Unless SQLite has a write-ahead log, a reader also keeps writers waiting.
	return s.politely(ctx, func() error {
		return s.read(ctx, func(ctx context.Context, tx Tx) error { return eachRow(ctx, tx, query, args, each) })
	})
}

func eachRow(ctx context.Context, tx Tx, query string, args []any, each func(*sql.Rows) error) error {
	rows, err := tx.QueryContext(ctx, query, args...)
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

// write runs work in a transaction that enforces foreign keys.
func (s session) write(ctx context.Context, work func(context.Context, Tx) error) error {
	return s.politely(ctx, func() error {
		switch {
		case s.Transact == nil && s.postgres:
			return writePostgres(ctx, s.DB, work)
		case s.Transact == nil:
			return writeSQLite(ctx, s.DB, work)
		case s.postgres:
			return s.Transact(ctx, work)
		}
		return s.Transact(ctx, func(ctx context.Context, tx Tx) error {
			var enforced bool
			if err := tx.QueryRowContext(ctx, "PRAGMA foreign_keys").Scan(&enforced); err != nil {
				return err
			} else if !enforced {
				return errors.New("foreign keys are off, and cannot be turned on in a transaction: open the database with them on")
			}
			return work(ctx, tx)
		})
	})
}

func (s session) politely(ctx context.Context, work func() error) error {
	if s.postgres {
		return work()
	}
	return s.pace.run(ctx, work)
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
