package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lethe/lethe/internal/model"
)

// InboxTable is named for a scrub: its rows are sealed under a key that no erasure destroys.
const InboxTable = "lethe_inbox"

// Enqueue puts a row in the inbox, as part of a caller's *sql.Tx or pgx.Tx. If stale is set,
// it takes the place of that row, which the same transaction has put there.
func (db *DB) Enqueue(ctx context.Context, callerTx any, storeID string, log LogNumber, sealed, stale []byte) error {
	if stale != nil {
		if _, err := db.execAsCaller(ctx, callerTx, `DELETE FROM lethe_inbox WHERE log = $1 AND sealed = $2`, int64(log), stale); err != nil {
			return err
		}
	}
	// Selecting from the store's row proves that the transaction is on this store.
	inserted, err := db.execAsCaller(ctx, callerTx, `INSERT INTO lethe_inbox (log, sealed) SELECT $1, $2 FROM lethe_store WHERE id = $3`, int64(log), sealed, storeID)
	if err == nil && inserted != 1 {
		return model.Invalidf("the transaction is on the database of another store")
	}
	return err
}

func (db *DB) execAsCaller(ctx context.Context, callerTx any, query string, args ...any) (rows int64, err error) {
	switch tx := callerTx.(type) {
	case *sql.Tx:
		var result sql.Result
		if result, err = tx.ExecContext(ctx, query, args...); err == nil {
			rows, err = result.RowsAffected()
		}
	case pgx.Tx:
		result, execErr := tx.Exec(ctx, query, args...)
		rows, err = result.RowsAffected(), execErr
	default:
		return 0, model.Invalidf("the transaction must be a *sql.Tx or a pgx.Tx, and is a %T", callerTx)
	}
	if err != nil {
		return 0, fmt.Errorf("writing to the store's inbox in the caller's transaction: %w", db.dialect.explain(err))
	}
	return rows, nil
}

// AwaitEnqueuers waits for the transactions that have written to the inbox so far, and holds
// up no other. On SQLite they ended before the caller's last write.
func (db *DB) AwaitEnqueuers(ctx context.Context) error {
	if !db.IsPostgres() {
		return nil
	}
	const writers = `SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' AND relation = 'lethe_inbox'::regclass
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	open, err := db.collect(ctx, column[string], writers)
	for err == nil && len(open) > 0 {
		select {
		case <-time.After(20 * time.Millisecond):
			open, err = db.collect(ctx, column[string], writers+` AND virtualtransaction = ANY($1)`, open)
		case <-ctx.Done():
			return fmt.Errorf("waiting for a transaction that has called AppendTx: %w", ctx.Err())
		}
	}
	return err
}

// Queued is a row of the inbox.
type Queued struct {
	Number int64
	Sealed []byte
}

// QueuedAfter returns a page of a log's inbox, in order.
func (q Queries) QueuedAfter(ctx context.Context, log LogNumber, number int64) (rows []Queued, err error) {
	var row Queued
	bytes := 0
	err = q.scan(ctx, `SELECT number, sealed FROM lethe_inbox WHERE log = $1 AND number > $2 ORDER BY number LIMIT 512`,
		[]any{int64(log), number}, []any{&row.Number, &row.Sealed}, func() error {
			if rows, bytes = append(rows, row), bytes+len(row.Sealed); bytes > maxPageBytes/4 {
				return errEnough
			}
			return nil
		})
	return rows, err
}

// CountQueued counts the rows of a log's inbox, and returns the number of the last.
func (q Queries) CountQueued(ctx context.Context, log LogNumber) (count, last int64, err error) {
	err = q.scan(ctx, `SELECT count(*), coalesce(max(number), 0) FROM lethe_inbox WHERE log = $1`,
		[]any{int64(log)}, []any{&count, &last}, func() error { return nil })
	return count, last, err
}

// LogsWithQueued returns the names of the logs whose inbox has rows.
func (q Queries) LogsWithQueued(ctx context.Context) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT name FROM lethe_logs WHERE number IN (SELECT log FROM lethe_inbox)`)
}

// Dequeue deletes rows of the inbox.
func (tx *Tx) Dequeue(ctx context.Context, log LogNumber, numbers []int64) error {
	return tx.execEach(ctx, `DELETE FROM lethe_inbox WHERE log = $1 AND number = $2`, log, numbers)
}

// SubscriptionRow is the cursor of a subscriber: Seq is the last event that it has handled.
type SubscriptionRow struct {
	Name string
	Seq  int64
	MAC  []byte
}

// SubscriptionRows returns a log's cursors by name.
func (q Queries) SubscriptionRows(ctx context.Context, log LogNumber) ([]SubscriptionRow, error) {
	return q.collect(ctx, func(s *SubscriptionRow) []any { return []any{&s.Name, &s.Seq, &s.MAC} },
		`SELECT name, seq, mac FROM lethe_subscriptions WHERE log = $1 ORDER BY name`, int64(log))
}

// SaveSubscriptionRow moves a subscription's cursor.
func (tx *Tx) SaveSubscriptionRow(ctx context.Context, log LogNumber, s SubscriptionRow) error {
	return tx.exec(ctx, `INSERT INTO lethe_subscriptions (log, name, seq, mac) VALUES ($1, $2, $3, $4)
		ON CONFLICT (log, name) DO UPDATE SET seq = excluded.seq, mac = excluded.mac`, int64(log), s.Name, s.Seq, s.MAC)
}
