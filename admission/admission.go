// Package admission limits how often something may succeed, in a way that deleting
// its results does not refund.
//
// A limit that counts an application's own rows is lifted by deleting them. A
// [Budget] counts in a ledger of its own, which holds a sequence number and a time
// for each success and nothing else. The ledger is a table in the application's
// SQLite or PostgreSQL database, so all replicas share it, and [Budget.Take] writes
// to it in the caller's transaction, so what is rolled back takes nothing.
package admission

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/appdb"
)

// pruneAtOnce is the most old entries that one admission deletes.
const pruneAtOnce = 1000

// Tx is a transaction with the methods ExecContext, QueryContext and QueryRowContext
// of [sql.Tx], such as a *sql.Tx or a *lethe.Tx.
type Tx = appdb.Tx

// Options describe a budget. Every replica must use the same.
type Options struct {
	// Table is the ledger, as `table` or `schema.table`. Each budget needs its own.
	Table string
	// Limit is the most successes in any Window. It is at least 1.
	Limit int
	// Window is at least a second.
	Window time.Duration
	// Now is the clock, [time.Now] unless set.
	Now func() time.Time
}

// Budget admits at most so many successes in a rolling window. It holds no state,
// and is safe for concurrent use.
type Budget struct {
	options Options
	// table is quoted.
	table string
}

// New checks the options. It does not touch the database.
func New(options Options) (*Budget, error) {
	name, err := appdb.ParseName(options.Table)
	switch {
	case err != nil:
		return nil, fmt.Errorf("admission: %w", err)
	case options.Limit < 1:
		return nil, fmt.Errorf("admission: the limit is %d, and must be at least 1", options.Limit)
	case options.Window < time.Second:
		return nil, fmt.Errorf("admission: the window is %s, and must be at least 1s", options.Window)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Budget{options, name.SQL()}, nil
}

// RefusedError says that the budget is spent. Over HTTP, answer 429 with RetryAfter
// in the Retry-After header.
type RefusedError struct {
	Limit  int
	Window time.Duration
	// RetryAfter is how long until there is room, rounded up to whole seconds.
	RetryAfter time.Duration
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the budget of %d in %s is spent: try again in %s", e.Limit, e.Window, e.RetryAfter)
}

// Take spends one admission if tx commits, or returns a [*RefusedError]. After any
// error, roll tx back.
//
// Call it once the work has succeeded, just before the commit: a conflict is then
// reported as a conflict, and the ledger's lock, which lasts until tx ends, is short.
//
// On PostgreSQL tx must be READ COMMITTED, the default. A stricter one is refused,
// because it would not see what others took while it waited for the lock.
func (b *Budget) Take(ctx context.Context, tx Tx) error {
	if err := b.lock(ctx, tx); err != nil {
		return b.explain(err)
	}
	// The clock is read after the wait for the lock.
	now := b.options.Now().UnixMicro()
	start := now - b.options.Window.Microseconds()

	// There is room once the Limit-th newest entry has left the window. The window has
	// no upper end, so entries still count after the clock has gone back.
	var blocking int64
	err := tx.QueryRowContext(ctx, `SELECT admitted_at FROM `+b.table+` WHERE admitted_at > $1
		ORDER BY admitted_at DESC LIMIT 1 OFFSET $2`, start, b.options.Limit-1).Scan(&blocking)
	if err == nil {
		wait := time.UnixMicro(blocking).Add(time.Second - time.Microsecond).Sub(time.UnixMicro(start))
		return &RefusedError{b.options.Limit, b.options.Window, wait.Truncate(time.Second)}
	}
	if !errors.Is(err, sql.ErrNoRows) {
		return b.explain(err)
	}
	if err := b.record(ctx, tx, now); err != nil {
		return b.explain(err)
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM `+b.table+` WHERE seq IN
		(SELECT seq FROM `+b.table+` WHERE admitted_at < $1 ORDER BY admitted_at LIMIT $2)`, start, pruneAtOnce)
	return b.explain(err)
}
