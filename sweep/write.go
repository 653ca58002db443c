package sweep

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"time"
)

// writePostgres does not wait long for a locked row, because other writers may be
// waiting for the rows that the batch has locked already.
func writePostgres(ctx context.Context, db *sql.DB, work func(context.Context, Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	return commit(ctx, tx, func(ctx context.Context, tx Tx) error {
		if _, err := tx.ExecContext(ctx, "SET LOCAL lock_timeout = '50ms'"); err != nil {
			return err
		}
		return work(ctx, tx)
	})
}

func commit(ctx context.Context, tx *sql.Tx, work func(context.Context, Tx) error) error {
	defer func() { _ = tx.Rollback() }()
	if err := work(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

// writeSQLite turns foreign keys on, and gives the connection back as it was.
func writeSQLite(ctx context.Context, db *sql.DB, work func(context.Context, Tx) error) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The transaction must have ended, also after ctx, before the setting is put back.
	steady := context.WithoutCancel(ctx)
	var enforced bool
	if err := conn.QueryRowContext(ctx, "PRAGMA foreign_keys").Scan(&enforced); err != nil {
		return err
	}
	if !enforced {
		defer func() {
			if _, err := conn.ExecContext(steady, "PRAGMA foreign_keys = OFF"); err != nil {
				_ = conn.Raw(func(any) error { return driver.ErrBadConn })
			}
		}()
		if _, err := conn.ExecContext(ctx, "PRAGMA foreign_keys = ON"); err != nil {
			return err
		}
	}
	tx, err := conn.BeginTx(steady, nil)
	if err != nil {
		return err
	}
	if err = commit(ctx, tx, work); err != nil {
		// A commit that a deferred constraint refuses leaves the transaction open.
		_, _ = conn.ExecContext(steady, "ROLLBACK")
	}
	return err
}

// A writer that waits for SQLite's lock is in no queue. It tries again after 1, 3, 8,
// 18, 33, 53 and 78 ms, and batches that follow each other closely would starve it.
// A rest that is longer than those gaps, and starts before the last, lets it in.
const (
	longestStretch = 55 * time.Millisecond
	rest           = 27 * time.Millisecond
)

// pace makes a sweep of SQLite rest between stretches of work.
type pace struct {
	mutex sync.Mutex
	// The stretch began at since. Its last step ended at until, and took so long.
	since, until time.Time
	took         time.Duration
}

func (p *pace) run(ctx context.Context, step func() error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if idle := time.Since(p.until); idle >= rest {
		p.since = time.Now()
	} else if time.Since(p.since)+p.took > longestStretch {
		select {
		case <-time.After(rest - idle):
		case <-ctx.Done():
			return ctx.Err()
		}
		p.since = time.Now()
	}
	start := time.Now()
	err := step()
	p.until = time.Now()
	p.took = p.until.Sub(start)
	return err
}
