package lethe

import (
	"context"
	"database/sql"

	"github.com/lethe/lethe/internal/engine"
)

// Update runs the caller's SQL and appends in one transaction, which commits unless
// work fails. It takes the log's lock first, so a check that work makes on the
// projections, such as that an address is free, still holds at the commit.
//
// Every other writer of the log waits meanwhile. So may those of other logs, whose
// appends share a commit with them; on SQLite all do. work must use tx and not the
// Store, and must not end the transaction.
func (l *Log) Update(ctx context.Context, work func(ctx context.Context, tx *Tx) error) error {
	return l.engine.Update(ctx, func(ctx context.Context, tx *engine.Update) error { return work(ctx, &Tx{tx}) })
}

// Transact runs the caller's SQL in a transaction that takes no log's lock. Unlike one on
// [Store.DB], on SQLite it takes its turn among Lethe's writers, and so cannot starve.
// work must close its rows, and must not end the transaction.
func (s *Store) Transact(ctx context.Context, work func(ctx context.Context, tx *sql.Conn) error) error {
	return s.engine.Transact(ctx, work)
}

// Tx is the transaction of a [Log.Update]. It is not safe for concurrent use, and
// ends when Update returns.
type Tx struct{ engine *engine.Update }

// Log returns the name of the transaction's log.
func (t *Tx) Log() string { return t.engine.Log() }

// Append is [Log.Append], as part of the transaction. The projections show the
// events at once. After an error that is not a refusal, the transaction cannot commit.
func (t *Tx) Append(ctx context.Context, events ...Event) (Appended, error) {
	drafts, err := draftEvents(events)
	if err != nil {
		return Appended{}, err
	}
	return t.engine.Append(ctx, drafts, engine.NoExpectation)
}

// AppendStream is [Log.AppendStream], as part of the transaction.
func (t *Tx) AppendStream(ctx context.Context, stream string, expected int64, events ...Event) (Appended, error) {
	drafts, err := draftStream(stream, expected, events)
	if err != nil {
		return Appended{}, err
	}
	return t.engine.Append(ctx, drafts, engine.Expectation{Stream: stream, Version: expected})
}

// ActivateProjection makes a projection that is Projection.OnDemand follow the log, from the next
// event on. It costs nothing if the projection does so already.
func (t *Tx) ActivateProjection(ctx context.Context, projection string) error {
	return t.engine.ActivateProjection(ctx, projection)
}

// NewSubject makes a subject for one of the application's users, and returns its id. An event
// from any source that gives that id as a party's is theirs. Erasing by it also erases the
// subjects that their addresses lead to, unless those may be someone else's.
func (t *Tx) NewSubject(ctx context.Context) (string, error) { return t.engine.NewSubject(ctx) }

// ExecContext is [sql.Tx.ExecContext].
func (t *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.engine.Exec(ctx, query, args)
}

// QueryContext is [sql.Tx.QueryContext]. Close the rows before the next call.
func (t *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.engine.Query(ctx, query, args)
}

// QueryRowContext is [sql.Tx.QueryRowContext].
func (t *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.engine.QueryRow(ctx, query, args)
}

// CallerTx is a [*sql.Tx] or a pgx.Tx, on the store's own database. The two have no
// method in common.
type CallerTx any

// AppendTx appends events if, and only if, the caller's transaction commits. It
// takes no lock of the log, so a slow transaction holds up no other writer on
// PostgreSQL.
//
// The events are checked now and wait, sealed, in an inbox. They enter the log
// within a moment of the commit, and before any later search or erasure. They are
// always appended: a projection that fails on one stops there, and [Log.Doctor]
// says so. On SQLite, do not use the Store while the transaction is open, apart
// from AppendTx: it would wait for the transaction. Begin it as IMMEDIATE there, as
// [Store.DB] does, or it can fail when Lethe writes between its read and its write.
func (l *Log) AppendTx(ctx context.Context, tx CallerTx, events ...Event) error {
	drafts, err := draftEvents(events)
	if err != nil {
		return err
	}
	return l.engine.AppendTx(ctx, tx, drafts)
}
