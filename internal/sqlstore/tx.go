package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/model"
)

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
	if err := db.dialect.checkInPlace(); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		// After a restart of the server, every idle connection fails once.
		if err := db.writeOnce(ctx, work); !errors.Is(err, errNeverBegan) || attempt == maxConnections || ctx.Err() != nil {
			return err
		}
	}
}

func (db *DB) writeOnce(ctx context.Context, work func(tx *Tx) error) error {
	tx, release, err := db.dialect.begin(ctx)
	if err != nil {
		return db.explain(err)
	}
	steady, done := withGrace(ctx)
	defer done()
	committed := false
	defer func() { release(committed || tx.script(ctx, "ROLLBACK") == nil) }()
	if err := work(tx); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := tx.exec(steady, "COMMIT"); err != nil && db.IsPostgres() {
		return err // of what was held back; the COMMIT was not sent
	} else if err = cmp.Or(err, tx.Flush(steady)); err != nil {
		if _, blamed := errors.AsType[*model.ProjectionError](err); blamed || db.dialect.rolledBack(err) {
			return err
		}
		return fmt.Errorf("%w: %v", ErrUnknownCommit, err) //nolint:errorlint // so that Write does not try again
	}
	committed = true
	return nil
}

// script runs statements that take no parameters, without what was held back.
func (tx *Tx) script(ctx context.Context, statements string) error {
	if held, ok := tx.statements.(*pipeline); ok {
		_, _ = held.take()
	}
	steady, done := withGrace(ctx)
	defer done()
	_, err := tx.conn.ExecContext(steady, statements)
	return tx.explain(err)
}

// endGrace is how long the end of a transaction may outlast its context.
const endGrace = 2 * time.Second

// withGrace returns a context that ends a while after ctx. A commit that is cut off
// has an unknown outcome, so it gets time to finish; a silent server must not hold
// it for ever.
func withGrace(ctx context.Context) (context.Context, func()) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	steady, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(endGrace, cancel) })
	return steady, func() {
		stop()
		cancel()
	}
}

// LockLogs keeps logs from being created until the transaction ends.
func (tx *Tx) LockLogs(ctx context.Context) error {
	if tx.dialect.forUpdate() == "" {
		return nil // the transaction is the only writer
	}
	return tx.Script(ctx, "LOCK TABLE lethe_logs IN SHARE MODE")
}

// Script runs statements that take no parameters.
func (tx *Tx) Script(ctx context.Context, statements string) error {
	if err := tx.Flush(ctx); err != nil {
		return err
	}
	return tx.script(ctx, statements)
}

// Attempt runs work, and undoes it if it fails. failure is that of work; after err
// the transaction is lost.
func (tx *Tx) Attempt(ctx context.Context, work func() error) (failure, err error) {
	if err := tx.Script(ctx, "SAVEPOINT lethe_attempt"); err != nil {
		return nil, err
	}
	if failure = work(); failure == nil {
		failure = tx.Flush(ctx)
	}
	if failure != nil {
		return failure, tx.script(ctx, "ROLLBACK TO lethe_attempt; RELEASE lethe_attempt")
	}
	return nil, tx.exec(ctx, "RELEASE lethe_attempt")
}

// Lend returns the transaction's connection, for a caller's own SQL. Reclaim must
// come before the engine uses it again.
func (tx *Tx) Lend(ctx context.Context) (*sql.Conn, error) {
	return tx.conn, tx.Script(ctx, "SAVEPOINT lethe_lent")
}

// Reclaim fails if the caller has ended the transaction, or has ignored an error
// that did. What the engine then wrote would not be atomic.
func (tx *Tx) Reclaim(ctx context.Context) error {
	if err := tx.Script(ctx, "RELEASE lethe_lent"); err != nil {
		return fmt.Errorf("the transaction was ended, or one of its statements failed: %w", err)
	}
	return nil
}

// Snapshot runs work on one unchanging view of the database.
func (db *DB) Snapshot(ctx context.Context, work func(Queries) error) error {
	conn, err := db.dialect.pool().Conn(ctx)
	if err != nil {
		return db.explain(err)
	}
	q := Queries{db.dialect, snapshot{direct{conn}}}
	defer func() { releaseConn(conn, q.exec(context.WithoutCancel(ctx), "ROLLBACK") == nil) }()
	if err := q.exec(ctx, db.dialect.beginSnapshot()); err != nil {
		return err
	}
	return work(q)
}

// releaseConn returns a connection to its pool, or closes one in a doubtful state.
func releaseConn(conn *sql.Conn, reusable bool) {
	if !reusable {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}
