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

// checkBatch refuses what cannot be one append, and returns its weight.
func checkBatch(drafts []*draft.Draft) (weight int, err error) {
	bytes := 0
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
		bytes, weight = bytes+len(d.Text), weight+d.Weight()
	}
	if bytes > model.MaxBatchBytes {
		return 0, model.Invalidf("%d bytes of events are over the limit of 32 MiB in one append", bytes)
	}
	return weight, nil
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
	if err := l.checkOpen(); err != nil {
		return model.Appended{}, err
	}
	r, err := l.newRequest(ctx, drafts)
	if err != nil {
		return model.Appended{}, err
	}
	r.batch.expected, r.once = expected, l.takeOnce(ctx)
	return r.commit(ctx)
}

func (r *request) commit(ctx context.Context) (model.Appended, error) {
	if err := r.log.store.submit(r); err != nil {
		return model.Appended{}, err
	}
	return r.wait(ctx)
}

// Bulk is a run of appends. While the caller makes one batch, the one before it is
// prepared and the one before that commits.
type Bulk struct {
	log *Log
	// stepped is closed when the step in the background ends, which stop hastens.
	// Until then, that step owns the fields below.
	stepped chan struct{}
	stop    context.CancelFunc

	underWay *request
	total    model.Appended
	err      error
}

// Bulk starts a run of appends.
func (l *Log) Bulk() *Bulk { return &Bulk{log: l, err: l.checkOpen()} }

// Append takes a batch once the one before it has been submitted.
func (b *Bulk) Append(ctx context.Context, drafts []*draft.Draft) error {
	if b.settle(ctx); b.err != nil {
		return b.err
	}
	if b.underWay == nil || ctx.Err() != nil {
		b.step(ctx, drafts)
		return b.err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	stepped := make(chan struct{})
	b.stepped, b.stop = stepped, stop
	go func() {
		defer close(stepped)
		b.step(background, drafts)
	}()
	return nil
}

func (b *Bulk) settle(ctx context.Context) {
	if b.stepped != nil {
		defer context.AfterFunc(ctx, b.stop)()
		<-b.stepped
		b.stop()
		b.stepped = nil
	}
}

// step prepares a batch, and submits it once the one under way is durable.
func (b *Bulk) step(ctx context.Context, drafts []*draft.Draft) {
	r, err := b.log.newRequest(ctx, drafts)
	if b.collect(ctx); b.err != nil {
		return
	}
	if err == nil {
		err = b.log.store.submit(r)
	}
	if b.err = err; err == nil {
		b.underWay = r
	}
}

func (b *Bulk) collect(ctx context.Context) {
	if b.underWay == nil {
		return
	}
	var result model.Appended
	if result, b.err = b.underWay.wait(ctx); b.err == nil {
		b.total.Appended += result.Appended
		b.total.Duplicates += result.Duplicates
		b.total.LastSeq = result.LastSeq
	}
	b.underWay = nil
}

// Wait waits for the batches under way, and returns the run's totals.
func (b *Bulk) Wait(ctx context.Context) (model.Appended, error) {
	b.settle(ctx)
	b.collect(ctx)
	return b.total, b.err
}
