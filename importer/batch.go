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
	// seen counts the records without an id in file.
	seen occurrences
	file *file
}

func (b *batcher) add(ctx context.Context, from *file, e *event) error {
	draft := e.draft
	if !draft.HasID() {
		if from != b.file {
			b.file = from
			b.seen.reset()
		}
		occurrence, err := b.seen.add(e.derived.content)
		if err != nil {
			return fmt.Errorf("counting the records without an id in %s: %w", b.file.path, err)
		}
		draft = draft.WithID(e.derived.text(occurrence))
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
