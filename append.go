package lethe

import (
	"context"
	"errors"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/engine"
)

// Append stores the events, all or none. When it returns without an error they
// are durable, and the next search finds them. Concurrent appends share a commit.
//
// An event whose source, id, time and content match a stored one is counted as
// a duplicate and is not stored again. A refused event is an [*EventError].
// After any error but an [*UnknownCommitError], nothing was stored.
func (l *Log) Append(ctx context.Context, events ...Event) (Appended, error) {
	drafts, err := draftEvents(events)
	if err != nil {
		return Appended{}, err
	}
	return l.engine.Append(ctx, drafts, engine.NoExpectation)
}

func draftEvents(events []Event) ([]*draft.Draft, error) {
	if err := engine.CheckBatchLength(len(events)); err != nil {
		return nil, err
	}
	drafts := make([]*draft.Draft, len(events))
	for i := range events {
		var err error
		if drafts[i], err = draft.FromEvent(&events[i]); err != nil {
			if refused, ok := errors.AsType[*EventError](err); ok {
				refused.Item = i + 1
			}
			return nil, err
		}
	}
	return drafts, nil
}

// AppendDrafts is [Log.Append] for events that are already checked.
func (l *Log) AppendDrafts(ctx context.Context, drafts ...Draft) (Appended, error) {
	return l.engine.Append(ctx, unwrapDrafts(drafts), engine.NoExpectation)
}

// Bulk starts a run of appends that keeps its order, and seals each batch while
// the one before it commits. A few thousand events a batch is fastest. [NewDraft] and
// [ParseEvent] make the drafts that it takes.
func (l *Log) Bulk() *Bulk { return &Bulk{l.engine.Bulk()} }

// Bulk is a run of appends. It is not safe for concurrent use.
type Bulk struct{ engine *engine.Bulk }

// Append starts storing one batch, all or none, and only if those before it are
// stored. An error may be an earlier batch's, and ends the run. Only [Bulk.Wait] says
// that a batch is durable.
func (b *Bulk) Append(ctx context.Context, drafts ...Draft) error {
	return b.engine.Append(ctx, unwrapDrafts(drafts))
}

// Wait waits for the last batch. It returns the totals of the batches that are
// durable, also with an error.
func (b *Bulk) Wait(ctx context.Context) (Appended, error) { return b.engine.Wait(ctx) }

func unwrapDrafts(drafts []Draft) []*draft.Draft {
	inner := make([]*draft.Draft, len(drafts))
	for i, d := range drafts {
		inner[i] = d.draft
	}
	return inner
}
