package admission

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/appdb"
)

// Schema returns the statement that makes the ledger, for the application's own
// migrations. It is the same on SQLite and PostgreSQL. Times are microseconds
// since 1970.
func (b *Budget) Schema() string {
	return `CREATE TABLE IF NOT EXISTS ` + b.table + ` (
  seq         bigint NOT NULL PRIMARY KEY,
  admitted_at bigint NOT NULL,
  UNIQUE (admitted_at, seq)
)`
}

// Create makes the ledger unless it exists. Here a *sql.DB will do for db.
func (b *Budget) Create(ctx context.Context, db Tx) error {
	_, err := db.ExecContext(ctx, b.Schema())
	return b.explain(err)
}

// Fill records successes from before the ledger existed, so that adding it does not
// grant a fresh budget. It takes the newest Limit of those in the window, given in
// any order. It does nothing to a ledger that has entries, as one that was ever used
// does, so it can be repeated. tx is as for [Budget.Take].
func (b *Budget) Fill(ctx context.Context, tx Tx, successes []time.Time) error {
	if err := b.lock(ctx, tx); err != nil {
		return b.explain(err)
	}
	var used bool
	if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+b.table+`)`).Scan(&used); err != nil || used {
		return b.explain(err)
	}
	start := b.options.Now().Add(-b.options.Window)
	recent := slices.DeleteFunc(slices.Clone(successes), func(at time.Time) bool { return !at.After(start) })
	slices.SortFunc(recent, time.Time.Compare)
	for _, at := range recent[max(0, len(recent)-b.options.Limit):] {
		if err := b.record(ctx, tx, at.UnixMicro()); err != nil {
			return b.explain(err)
		}
	}
	return nil
}

// lock keeps every other admission out until tx ends.
func (b *Budget) lock(ctx context.Context, tx Tx) error {
	if _, pool := tx.(*sql.DB); pool {
		return errors.New("a *sql.DB holds no lock: pass the transaction that does the work")
	}
	postgres, err := appdb.IsPostgres(ctx, tx)
	if err != nil {
		return err
	}
	if !postgres {
		// Any write takes SQLite's lock, also one that changes nothing.
		_, err := tx.ExecContext(ctx, `DELETE FROM `+b.table+` WHERE 0`)
		return err
	}
	var level string
	if err := tx.QueryRowContext(ctx, `SELECT upper(current_setting('transaction_isolation'))`).Scan(&level); err != nil {
		return err
	}
	if level == "REPEATABLE READ" || level == "SERIALIZABLE" {
		return fmt.Errorf("a %s transaction would not see other admissions: begin it as READ COMMITTED", level)
	}
	_, err = tx.ExecContext(ctx, `LOCK TABLE `+b.table+` IN SHARE ROW EXCLUSIVE MODE`)
	return err
}

func (b *Budget) record(ctx context.Context, tx Tx, at int64) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO `+b.table+` (seq, admitted_at)
		VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM `+b.table+`), $1)`, at)
	return err
}

func (b *Budget) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("admission ledger %s: %w", b.options.Table, err)
}
