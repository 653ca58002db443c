package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// A scrub waits for readers for scrubTimeout, in attempts of scrubAttempt,
	// because each attempt holds up writers.
	scrubTimeout = 5 * time.Second
	scrubAttempt = 20 * time.Millisecond
)

// scrub moves the write-ahead log into the database and empties it. That leaves
// no older version of any page.
func (d *sqliteDialect) scrub(ctx context.Context, rewrite []string) error {
	for _, table := range rewrite {
		if err := d.writer.rewrite(ctx, table); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(scrubTimeout); ; {
		if done, err := d.writer.truncateWAL(ctx); done || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("a long read keeps old pages in the write-ahead log")
		}
		select {
		case <-time.After(2 * scrubAttempt):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *sqliteWriter) truncateWAL(ctx context.Context) (done bool, err error) {
	leave, err := w.enter(ctx)
	if err != nil {
		return false, err
	}
	defer leave()
	ctx = context.WithoutCancel(ctx)
	setTimeout := func(timeout time.Duration) error {
		_, err := w.conn.ExecContext(ctx, fmt.Sprintf("PRAGMA busy_timeout = %d", timeout.Milliseconds()))
		return err
	}
	if err := setTimeout(scrubAttempt); err != nil {
		return false, err
	}
	// A reader in the way is reported in the row, not as an error.
	var busy, frames, moved int
	err = w.conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved)
	return busy == 0, errors.Join(err, setTimeout(lockTimeout))
}

// rewrite writes a table anew. Secure deletion does not reach the copies of a row
// that are left behind when it is resized or its page is split; freeing every page does.
func (w *sqliteWriter) rewrite(ctx context.Context, table string) error {
	leave, err := w.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	// Only now are its columns sure to be those of the table that is rewritten.
	columns, err := Queries{w.dialect, direct{w.conn}}.collect(ctx, column[string], `SELECT name FROM pragma_table_xinfo($1) WHERE hidden = 0`, table)
	if err != nil || len(columns) == 0 {
		return err
	}
	// With foreign keys on, emptying a table would reach the tables that point to it.
	_, err = w.conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(`PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE;
		CREATE TABLE lethe_rewrite (%[2]s); INSERT OR FAIL INTO lethe_rewrite SELECT %[2]s FROM %[1]s; DELETE FROM %[1]s;
		INSERT OR FAIL INTO %[1]s (%[2]s) SELECT * FROM lethe_rewrite; DELETE FROM lethe_rewrite; DROP TABLE lethe_rewrite;
		COMMIT; PRAGMA foreign_keys = ON`, quoteName(table), quoteNames(columns, "%s")))
	if err != nil {
		w.disconnect()
	}
	return err
}
