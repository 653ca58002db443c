package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

type insideUpdate struct{}

// refuseInsideUpdate turns what would be a deadlock into an error.
func refuseInsideUpdate(ctx context.Context) error {
	if u, _ := ctx.Value(insideUpdate{}).(*Update); u != nil && !u.ended.Load() {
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
}

// Update runs a caller's SQL and appends in one transaction.
func (l *Log) Update(ctx context.Context, work func(context.Context, *Update) error) error {
	if err := l.drainIfUsed(ctx); err != nil {
		return err
	}
	for ran := false; !ran; {
		// The caller's checks are only as good as the projections are current.
		var failure error
		err := l.change(ctx, func(t *logTx) (err error) {
			if failure, err = t.catchUpProjections(ctx); err != nil || failure != nil || t.isLagging() {
				return err
			}
			if failure = t.stalled(); failure != nil {
				return nil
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
	if err := work(context.WithValue(ctx, insideUpdate{}, u), u); err != nil {
		return err
	}
	if u.broken != nil {
		return u.broken
	}
	return t.tx.Reclaim(ctx)
}

// SQL returns the transaction's connection.
func (u *Update) SQL() *sql.Conn {
	if u.ended.Load() {
		panic("lethe: a Tx was used after its Update returned")
	}
	return u.conn
}

// Append appends as part of the transaction.
func (u *Update) Append(ctx context.Context, drafts []*draft.Draft, expected Expectation) (result model.Appended, err error) {
	u.SQL()
	if _, err := checkBatch(drafts); err != nil || u.broken != nil {
		return result, cmp.Or(u.broken, err)
	}
	t := u.t
	if u.broken = t.tx.Reclaim(ctx); u.broken != nil {
		return result, u.broken
	}
	b := t.store.newBatch(drafts)
	b.expected = expected
	refusal := t.check(ctx, b)
	if errors.Is(refusal, sqlstore.ErrDatabase) {
		u.broken = refusal
	} else if refusal == nil {
		result, u.broken = t.appendAndProject(ctx, b)
		t.heard = append(t.heard, b.heard...)
	}
	if u.broken == nil {
		_, u.broken = t.tx.Lend(ctx)
	}
	if err := cmp.Or(u.broken, refusal); err != nil {
		return model.Appended{}, err
	}
	return result, nil
}
