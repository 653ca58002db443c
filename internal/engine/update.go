package engine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

type insideUpdate struct{}

func isInsideUpdate(ctx context.Context) bool {
	u, _ := ctx.Value(insideUpdate{}).(*Update)
	return u != nil && !u.ended.Load()
}

// refuseInsideUpdate turns what would be a deadlock into an error.
func refuseInsideUpdate(ctx context.Context) error {
	if isInsideUpdate(ctx) {
		return model.Invalidf("inside Update, write through its Tx: the Store would wait for that transaction for ever")
	}
	return nil
}

// Update is a caller's transaction under the head lock.
type Update struct {
	t    *logTx
	conn *sql.Conn
	// broken is set once the transaction cannot commit.
	broken error
	ended  atomic.Bool
	// rows and row are those of the caller's last query. Left open, they would hold
	// the connection, and with it the lock.
	rows *sql.Rows
	row  *sql.Row
}

// Update runs a caller's SQL and appends in one transaction.
func (l *Log) Update(ctx context.Context, work func(context.Context, *Update) error) error {
	for ran := false; !ran; {
		// The caller's checks are only as good as the projections are current.
		var failure error
		err := l.change(ctx, func(t *logTx) (err error) {
			if err := t.drainAll(ctx); err != nil {
				return err
			}
			failure, err = t.catchUpProjections(ctx)
			if failure = cmp.Or(failure, t.stalled()); err != nil || failure != nil || t.isLagging() {
				return err // without one, what was caught up is committed
			}
			ran = true
			return t.lend(ctx, work)
		})
		if err = cmp.Or(err, failure); err != nil {
			return err
		}
	}
	return nil
}

func (t *logTx) lend(ctx context.Context, work func(context.Context, *Update) error) (err error) {
	u := &Update{t: t}
	if u.conn, err = t.tx.Lend(ctx); err != nil {
		return err
	}
	defer u.ended.Store(true)
	defer u.closeRows() // also after a panic
	if err := work(context.WithValue(ctx, insideUpdate{}, u), u); err != nil || u.broken != nil {
		return cmp.Or(err, u.broken)
	}
	u.closeRows()
	return t.tx.Reclaim(ctx)
}

func (u *Update) closeRows() {
	if u.rows != nil {
		_ = u.rows.Close()
	}
	if u.row != nil {
		_ = u.row.Scan() // the one way to close it
	}
	u.rows, u.row = nil, nil
}

// ready returns why the transaction cannot take another statement, or nil.
func (u *Update) ready() error {
	if u.ended.Load() {
		return sql.ErrTxDone
	}
	if u.rows != nil {
		if _, closed := u.rows.Columns(); closed == nil {
			return model.Invalidf("the rows of the last query must be closed before the transaction is used again")
		}
	}
	u.closeRows()
	return u.broken
}

// Log returns the log's name.
func (u *Update) Log() string { return u.t.name }

// Exec runs a caller's statement.
func (u *Update) Exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	if err := u.ready(); err != nil {
		return nil, err
	}
	return u.conn.ExecContext(ctx, query, args...)
}

// Query runs a caller's query.
func (u *Update) Query(ctx context.Context, query string, args []any) (rows *sql.Rows, err error) {
	if err = u.ready(); err == nil {
		u.rows, err = u.conn.QueryContext(ctx, query, args...) //nolint:rowserrcheck // the caller reads them
		rows = u.rows
	}
	return rows, err
}

// QueryRow runs a caller's query for one row.
func (u *Update) QueryRow(ctx context.Context, query string, args []any) *sql.Row {
	if err := u.ready(); err != nil {
		return failedRow(ctx, err)
	}
	u.row = u.conn.QueryRowContext(ctx, query, args...)
	return u.row
}

// failedRow returns a row whose Scan fails with err. Only database/sql can make one.
func failedRow(ctx context.Context, err error) *sql.Row {
	db := sql.OpenDB(failingConnector{err})
	defer db.Close()
	return db.QueryRowContext(ctx, "")
}

type failingConnector struct{ err error }

func (f failingConnector) Connect(context.Context) (driver.Conn, error) { return nil, f.err }
func (f failingConnector) Driver() driver.Driver                        { return nil }

// Append appends as part of the transaction.
func (u *Update) Append(ctx context.Context, drafts []*draft.Draft, expected Expectation) (model.Appended, error) {
	if err := u.t.checkOpen(); err != nil {
		return model.Appended{}, err
	}
	return u.append(ctx, drafts, expected, false)
}

func (u *Update) append(ctx context.Context, drafts []*draft.Draft, expected Expectation, isOwn bool) (result model.Appended, err error) {
	_, err = checkBatch(drafts)
	if err = cmp.Or(u.ready(), err); err != nil {
		return result, err
	}
	t := u.t
	if u.broken = t.tx.Reclaim(ctx); u.broken != nil {
		return result, u.broken
	}
	b := t.store.newBatch(drafts)
	b.expected, b.isOwn = expected, isOwn
	refusal := t.check(ctx, b)
	if errors.Is(refusal, sqlstore.ErrDatabase) {
		u.broken = refusal
	} else if refusal == nil {
		result, u.broken = t.appendAndProject(ctx, b)
		t.heard, t.ids = append(t.heard, b.appended()...), append(t.ids, b.ids()...)
	}
	if u.broken == nil {
		_, u.broken = t.tx.Lend(ctx)
	}
	if err := cmp.Or(u.broken, refusal); err != nil {
		return model.Appended{}, err
	}
	return result, nil
}
