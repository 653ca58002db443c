package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// once is a request that may be repeated, on its way to the write that answers it.
type once struct {
	key   model.OnceKey
	log   *Log
	taken atomic.Bool
	// answer is what that write has put in its transaction.
	answer string
}

type onceKey struct{}

// takeOnce returns the context's request to the first write of its log that asks.
func (l *Log) takeOnce(ctx context.Context) *once {
	if o, _ := ctx.Value(onceKey{}).(*once); o != nil && o.log == l && !o.taken.Swap(true) {
		return o
	}
	return nil
}

// remember stores a write's answer along with it. If the same request has got there
// first, the row's key fails this transaction.
func (t *logTx) remember[Answer any](ctx context.Context, o *once, answer Answer) error {
	if o == nil {
		return nil
	}
	text, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	o.answer = string(text)
	return t.tx.InsertAnswer(ctx, t.number, o.key, o.answer, t.now.UnixMicro())
}

// Once runs work unless the request has an answer, and returns that answer as JSON.
func (l *Log) Once(ctx context.Context, key model.OnceKey, work func(context.Context) (string, error)) (answer string, repeated bool, err error) {
	if answer, repeated, err = l.firstAnswer(ctx, key); repeated || err != nil {
		return answer, repeated, err
	}
	o := &once{key: key, log: l}
	answer, failure := work(context.WithValue(ctx, onceKey{}, o))
	if failure == nil && answer == o.answer {
		return answer, false, nil
	}
	if failure == nil {
		err := l.store.write(ctx, func(tx *sqlstore.Tx) error {
			if o.answer != "" {
				return tx.ReplaceAnswer(ctx, l.number, key, answer)
			}
			return tx.InsertAnswer(ctx, l.number, key, answer, l.store.now().UnixMicro())
		})
		if err == nil || o.answer != "" {
			return answer, false, nil
		}
	}
	// The same request may have overtaken this one, or the commit did succeed.
	if first, found, err := l.firstAnswer(ctx, key); found || err == model.ErrKeyReused { //nolint:errorlint // not wrapped
		return first, found, err
	}
	return answer, false, failure
}

func (l *Log) firstAnswer(ctx context.Context, key model.OnceKey) (answer string, found bool, err error) {
	row, err := l.store.db.Answer(ctx, l.number, key)
	switch {
	case row == nil:
		return "", false, err
	case l.store.now().Add(-model.OncePeriod).UnixMicro() >= row.CreatedAt:
		return "", false, l.store.write(ctx, func(tx *sqlstore.Tx) error { return tx.DeleteAnswer(ctx, l.number, key, row.CreatedAt) })
	case !bytes.Equal(row.Digest, key.Digest[:]):
		return "", false, model.ErrKeyReused
	}
	return row.JSON, true, nil
}

// SetAnswer stores the answer of the request that the transaction serves, if any.
func (u *Update) SetAnswer(ctx context.Context, answer json.RawMessage) error {
	if err := u.ready(); err != nil {
		return err
	}
	if u.broken = u.t.remember(ctx, u.t.takeOnce(ctx), answer); u.broken == nil {
		// A statement that is held back would be dropped when the connection is reclaimed.
		u.broken = u.t.tx.Flush(ctx)
	}
	return u.broken
}
