package engine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

// AppendTx leaves events in the inbox, as part of the caller's transaction.
func (l *Log) AppendTx(ctx context.Context, tx any, drafts []*draft.Draft) error {
	if l.store.readOnly {
		return model.ErrReadOnly
	}
	if _, err := checkBatch(drafts); err != nil || len(drafts) == 0 {
		return err
	}
	if err := l.checkOpen(); err != nil {
		return err
	}
	// The events must be appended if the caller commits, so what would refuse them,
	// such as a lost key, refuses them now.
	v, err := l.read(ctx)
	if err != nil {
		return err
	}
	b := l.store.newBatch(drafts)
	v.private = true // so that nobody is taken for a stranger unasked
	if err := v.identify(ctx, b); err != nil && !errors.Is(err, errStale) {
		return err
	}
	withIDs := make([]*draft.Draft, len(drafts))
	for i := range b.events {
		withIDs[i] = b.events[i].draft
	}
	plain, err := draft.EncodeQueue(withIDs, l.store.now())
	if err != nil {
		return err
	}
	if !l.usesInbox.Swap(true) {
		l.store.wakeUp()
	}
	return l.enqueue(ctx, tx, plain)
}

func (l *Log) drainIfUsed(ctx context.Context) error {
	if !l.usesInbox.Load() {
		return nil
	}
	return l.drain(ctx)
}

// drain appends what had been committed to the inbox when it was called. A row that
// is refused, as for a lost key, stays there for the doctor to report.
func (l *Log) drain(ctx context.Context) error {
	if l.store.readOnly || isInsideUpdate(ctx) {
		return nil
	}
	_, last, err := l.store.db.CountQueued(ctx, l.number)
	for after := int64(0); err == nil && after < last; {
		var ready map[int64]*batch
		if ready, err = l.prepareQueued(ctx, after); err != nil || len(ready) == 0 {
			break
		}
		start := after
		err = l.change(ctx, func(t *logTx) (err error) {
			after, err = t.drainPage(ctx, start, ready)
			return err
		}, slices.DeleteFunc(slices.Collect(maps.Values(ready)), func(b *batch) bool { return b == nil })...)
	}
	return err
}

// drainFully drains, and reports whether a row was refused and stays.
func (l *Log) drainFully(ctx context.Context) (stuck bool, err error) {
	count, last, err := l.store.db.CountQueued(ctx, l.number)
	if count == 0 {
		return false, err
	}
	if err := l.drain(ctx); err != nil {
		return true, err
	}
	rows, err := l.store.db.QueuedAfter(ctx, l.number, 0)
	return len(rows) > 0 && rows[0].Number <= last, err
}

// prepareQueued does outside the lock what it can for a page of the inbox. What
// fails here fails again under the lock, where it is dealt with.
func (l *Log) prepareQueued(ctx context.Context, after int64) (map[int64]*batch, error) {
	v, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := v.q.QueuedAfter(ctx, l.number, after)
	ready := make(map[int64]*batch, len(rows))
	for _, row := range rows {
		ready[row.Number] = nil
		if b, err := v.openQueued(ctx, row); err == nil && v.prepare(ctx, b) == nil {
			ready[row.Number] = b
		}
	}
	return ready, err
}

// drainPage appends a page of the inbox, and returns the number of its last row, or
// the greatest number if it was empty.
func (t *logTx) drainPage(ctx context.Context, after int64, ready map[int64]*batch) (int64, error) {
	rows, err := t.q.QueuedAfter(ctx, t.number, after)
	if err != nil || len(rows) == 0 {
		return math.MaxInt64, err
	}
	var drained []int64
	for _, row := range rows {
		b, refusal := ready[row.Number], error(nil)
		if b == nil {
			b, refusal = t.openQueued(ctx, row)
		}
		if refusal == nil {
			refusal = t.check(ctx, b)
		}
		if errors.Is(refusal, model.ErrKeyLost) || errors.Is(refusal, model.ErrDamaged) {
			continue
		} else if refusal != nil {
			return 0, refusal
		}
		if err := t.appendRegardless(b); err != nil {
			return 0, err
		}
		drained = append(drained, row.Number)
	}
	if len(drained) > 0 {
		if err := t.tx.Dequeue(ctx, t.number, drained); err != nil {
			return 0, err
		}
	}
	_, err = t.catchUpProjections(ctx)
	return rows[len(rows)-1].Number, err
}

// drainAll appends what has reached the inbox since it was drained outside the lock.
func (t *logTx) drainAll(ctx context.Context) error {
	_, last, err := t.q.CountQueued(ctx, t.number)
	for after := int64(0); err == nil && after < last; {
		after, err = t.drainPage(ctx, after, nil)
	}
	if err != nil {
		return err
	}
	return t.flush(ctx)
}
