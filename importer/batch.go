package importer

import (
	"context"
	"fmt"

	"github.com/lethe/lethe"
)

const (
	batchEvents = 4096
	batchBytes  = 4 << 20
)

// batcher numbers the events that have no id, and appends in batches.
type batcher struct {
	bulk   *lethe.Bulk
	own    ownEvents
	drafts []lethe.Draft
	bytes  int
	// seen counts the records of file that need a number.
	seen    occurrences
	file    *file
	key     fingerprintKey
	drafter drafter
}

// numbered returns an event with an id that tells it from the equal ones before it.
func (b *batcher) numbered(e *event) (lethe.Draft, error) {
	if !e.draft.HasID() {
		occurrence, err := b.seen.add(e.derived.content)
		return e.draft.WithID(e.derived.text(occurrence)), err
	}
	if e.origin == nil || e.origin.redacted == "" {
		return e.draft, nil
	}
	// Two exported events may have differed only in what was erased. The same line
	// twice is still one event.
	occurrence, err := b.seen.add(b.key.of(e.origin.redacted))
	if err != nil || occurrence > 1 {
		return e.draft, err
	}
	if occurrence, err = b.seen.add(b.key.of(e.draft.JSON())); err != nil || occurrence == 1 {
		return e.draft, err
	}
	return b.drafter.renumber(e.origin.redacted, occurrence)
}

func (b *batcher) add(ctx context.Context, from *file, e *event) error {
	if from != b.file {
		b.file = from
		b.seen.reset()
	}
	draft, err := b.numbered(e)
	if err != nil {
		return fmt.Errorf("numbering the equal records in %s: %w", from.path, err)
	}
	b.own.note(e.origin, len(b.drafts))
	b.drafts = append(b.drafts, draft)
	b.bytes += draft.Weight()
	if len(b.drafts) < batchEvents && b.bytes < batchBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher) flush(ctx context.Context) error {
	drafts, err := b.own.remove(ctx, b.drafts)
	if err == nil && len(drafts) > 0 {
		err = b.bulk.Append(ctx, drafts...)
	}
	clear(b.drafts)
	b.drafts, b.bytes = b.drafts[:0], 0
	return err
}
