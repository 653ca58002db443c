package sweep

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

// A sweep does not wait long for a locked row, because other writers may be waiting
// for the rows that it has locked already.
const postgresImpatience = "SET LOCAL lock_timeout = '50ms'"

// exec runs a batch's statement in a transaction of its own, and counts its rows.
// Where it can, it does not wait for the disk: what a power failure brings back is
// swept again.
func (t *target) exec(ctx context.Context, f filter) (rows int64, err error) {
	query := t.change + f.sql
	var result sql.Result
	switch {
	case t.Transact != nil:
		err = t.write(ctx, func(ctx context.Context, tx Tx) (err error) {
			result, err = tx.ExecContext(ctx, query, f.args...)
			return err
		})
	case t.postgres:
		// Statements that are sent together are one transaction, and one round trip.
		result, err = t.DB.ExecContext(ctx, postgresImpatience+"; SET LOCAL synchronous_commit = off; "+query)
	default:
		var statement *sql.Stmt
		if statement, err = t.prepared(ctx, query); err != nil {
			return 0, err
		}
		err = t.pace.run(ctx, func() error {
			return writeSQLite(ctx, t.DB, t.writeAhead, func(tx *sql.Tx) (err error) {
				result, err = tx.StmtContext(ctx, statement).ExecContext(ctx, f.args...)
				return err
			})
		})
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// write runs work in a transaction that enforces foreign keys.
func (s session) write(ctx context.Context, work func(context.Context, Tx) error) error {
	switch {
	case s.postgres && s.Transact != nil:
		return s.Transact(ctx, work)
	case s.postgres:
		tx, err := s.DB.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		return commit(tx, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, postgresImpatience); err != nil {
				return err
			}
			return work(ctx, tx)
		})
	}
	return s.pace.run(ctx, func() error {
		if s.Transact == nil {
			return writeSQLite(ctx, s.DB, false, func(tx *sql.Tx) error { return work(ctx, tx) })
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

func commit(tx *sql.Tx, work func(*sql.Tx) error) error {
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// writeSQLite gives its connection back as it was. unsynced is safe only with a
// write-ahead log.
func writeSQLite(ctx context.Context, db *sql.DB, unsynced bool, work func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The transaction must have ended, also after ctx, before a setting is put back.
	steady := context.WithoutCancel(ctx)
	pragmas := []string{"foreign_keys"}
	if unsynced {
		pragmas = append(pragmas, "synchronous")
	}
	const wanted = 1 // ON for the first, and NORMAL for the second
	for _, pragma := range pragmas {
		var was int
		if err := conn.QueryRowContext(steady, "PRAGMA "+pragma).Scan(&was); err != nil {
			return err
		} else if was == wanted {
			continue
		}
		set := func(value int) error {
			_, err := conn.ExecContext(steady, fmt.Sprintf("PRAGMA %s = %d", pragma, value))
			return err
		}
		defer func() {
			if set(was) != nil {
				_ = conn.Raw(func(any) error { return driver.ErrBadConn })
			}
		}()
		if err := set(wanted); err != nil {
			return err
		}
	}
	tx, err := conn.BeginTx(steady, nil)
	if err != nil {
		return err
	}
	if err = commit(tx, work); err != nil {
		// A commit that a deferred constraint refuses leaves the transaction open.
		_, _ = conn.ExecContext(steady, "ROLLBACK")
	}
	return err
}
