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
	drafts []lethe.Draft
	bytes  int
	// seen counts the records without an id in file.
	seen occurrences
	file *file
}

func (b *batcher) add(ctx context.Context, event *entry) error {
	draft := event.draft
	if !draft.HasID() {
		if event.file != b.file {
			b.file = event.file
			b.seen.reset()
		}
		occurrence, err := b.seen.add(event.derived.content)
		if err != nil {
			return fmt.Errorf("counting the records without an id in %s: %w", b.file.path, err)
		}
		draft = draft.WithID(event.derived.text(occurrence))
	}
	b.drafts = append(b.drafts, draft)
	b.bytes += draft.Weight()
	if len(b.drafts) < batchEvents && b.bytes < batchBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher) flush(ctx context.Context) error {
	if len(b.drafts) == 0 {
		return nil
	}
	err := b.bulk.Append(ctx, b.drafts...)
	clear(b.drafts)
	b.drafts, b.bytes = b.drafts[:0], 0
	return err
}
