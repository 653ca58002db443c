package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

// CheckBatchLength refuses an append of too many events.
func CheckBatchLength(events int) error {
	if events > model.MaxBatchEvents {
		return model.Invalidf("%d events are over the limit of 10,000 in one append", events)
	}
	return nil
}

// checkBatch refuses what cannot be one append, and returns its size.
func checkBatch(drafts []*draft.Draft) (bytes int, err error) {
	if err := CheckBatchLength(len(drafts)); err != nil {
		return 0, err
	}
	for i, d := range drafts {
		if d == nil {
			return 0, &model.EventError{Item: i + 1, Problem: "the draft is the zero Draft"}
		}
		if !d.HasSoundID() {
			return 0, &model.EventError{Item: i + 1, Field: "id", Problem: "an id given with WithID is ASCII letters, digits and dashes"}
		}
		bytes += len(d.Text)
	}
	if bytes > model.MaxBatchBytes {
		return 0, model.Invalidf("%d bytes of events are over the limit of 32 MiB in one append", bytes)
	}
	return bytes, nil
}

// newRequest does all the work on an append that needs no lock.
func (l *Log) newRequest(ctx context.Context, drafts []*draft.Draft) (*request, error) {
	if l.store.readOnly {
		return nil, model.ErrReadOnly
	}
	bytes, err := checkBatch(drafts)
	if err = cmp.Or(err, ctx.Err(), refuseInsideUpdate(ctx)); err == nil {
		// What this process has committed through AppendTx comes first.
		err = l.drainIfUsed(ctx)
	}
	if err != nil {
		return nil, err
	}
	v, err := l.recent(ctx)
	if err != nil {
		return nil, err
	}
	r := &request{log: l, batch: l.store.newBatch(drafts), bytes: bytes, done: make(chan struct{})}
	if err := v.prepare(ctx, r.batch); err != nil && !errors.Is(err, errStale) {
		return nil, err
	}
	return r, nil
}

// Append stores events, all or none.
func (l *Log) Append(ctx context.Context, drafts []*draft.Draft, expected Expectation) (model.Appended, error) {
	r, err := l.newRequest(ctx, drafts)
	if err == nil {
		r.batch.expected = expected
		err = l.store.submit(r)
	}
	if err != nil {
		return model.Appended{}, err
	}
	return r.wait(ctx)
}

// Bulk is a run of appends, each prepared while the one before it commits.
type Bulk struct {
	log      *Log
	underWay *request
	total    model.Appended
	err      error
}

// Bulk starts a run of appends.
func (l *Log) Bulk() *Bulk { return &Bulk{log: l} }

// Append submits a batch once the one before it is durable.
func (b *Bulk) Append(ctx context.Context, drafts []*draft.Draft) error {
	if b.err != nil {
		return b.err
	}
	r, err := b.log.newRequest(ctx, drafts)
	if _, earlier := b.Wait(ctx); earlier != nil {
		return earlier
	}
	if err == nil {
		err = b.log.store.submit(r)
	}
	if b.err = err; err == nil {
		b.underWay = r
	}
	return err
}

// Wait waits for the batch under way, and returns the run's totals.
func (b *Bulk) Wait(ctx context.Context) (model.Appended, error) {
	if b.underWay != nil {
		var result model.Appended
		if result, b.err = b.underWay.wait(ctx); b.err == nil {
			b.total.Appended += result.Appended
			b.total.Duplicates += result.Duplicates
			b.total.LastSeq = result.LastSeq
		}
		b.underWay = nil
	}
	return b.total, b.err
}
