package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lethe/lethe/internal/model"
)

// InboxTable is named for a scrub: its rows are sealed under a key that no erasure destroys.
const InboxTable = "lethe_inbox"

// Enqueue puts a row in the inbox, as part of a caller's *sql.Tx or pgx.Tx.
func (db *DB) Enqueue(ctx context.Context, callerTx any, storeID string, log LogNumber, sealed []byte) (err error) {
	// Selecting from the store's row proves that the transaction is on this store.
	const insert = `INSERT INTO lethe_inbox (log, sealed) SELECT $1, $2 FROM lethe_store WHERE id = $3`
	var inserted int64
	switch tx := callerTx.(type) {
	case *sql.Tx:
		var result sql.Result
		if result, err = tx.ExecContext(ctx, insert, int64(log), sealed, storeID); err == nil {
			inserted, err = result.RowsAffected()
		}
	case pgx.Tx:
		result, execErr := tx.Exec(ctx, insert, int64(log), sealed, storeID)
		inserted, err = result.RowsAffected(), execErr
	default:
		return model.Invalidf("the transaction must be a *sql.Tx or a pgx.Tx, and is a %T", callerTx)
	}
	if err == nil && inserted != 1 {
		return model.Invalidf("the transaction is on the database of another store")
	}
	if err != nil {
		return fmt.Errorf("writing to the store's inbox in the caller's transaction: %w", db.dialect.explain(err))
	}
	return nil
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
	return collect(ctx, q, column[string], `SELECT name FROM lethe_logs WHERE number IN (SELECT log FROM lethe_inbox)`)
}

// Dequeue deletes rows of the inbox.
func (tx *Tx) Dequeue(ctx context.Context, log LogNumber, numbers []int64) error {
	return execEach(ctx, tx, `DELETE FROM lethe_inbox WHERE log = $1 AND number = $2`, log, numbers)
}
