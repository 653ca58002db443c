package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/sqlstore"
)

// The database has a block for each whole run of index.BlockSize events of which
// some are live, and it lists exactly those. The events after the last are the tail.

func blockOf(seq int64) int64 { return (seq - 1) / index.BlockSize }

func blockStart(block int64) int64 { return block*index.BlockSize + 1 }

// tailStart is the first event that no block covers.
func (h *head) tailStart() int64 { return max(blockStart(blockOf(h.tree.Size()+1)), h.Pruned+1) }

// tail caches a run of committed entries at the end of a log.
type tail struct {
	mu      sync.Mutex
	first   int64
	entries []index.Entry
}

// from returns the cached entries from an event on.
func (t *tail) from(first int64) []index.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first < t.first || first >= t.first+int64(len(t.entries)) {
		return nil
	}
	return slices.Clip(t.entries[first-t.first:])
}

// add takes entries from the event first on, and drops any before keep.
func (t *tail) add(first int64, entries []index.Entry, keep int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch end := t.first + int64(len(t.entries)); {
	case first < t.first || first > end:
		t.first, t.entries = first, slices.Clip(entries)
	case first+int64(len(entries)) > end:
		t.entries = append(t.entries, entries[end-first:]...)
	}
	if drop := min(keep-t.first, int64(len(t.entries))); drop > 0 {
		t.first, t.entries = t.first+drop, slices.Clone(t.entries[drop:])
	}
}

func (v *view) tail() *tail {
	t, _ := cached(v.store.caches.tails, v.scope, func() (*tail, error) { return &tail{}, nil })
	return t
}

// entries returns those of some committed events, with nil for any that is missing.
func (v *view) entries(ctx context.Context, first, last int64) ([]index.Entry, error) {
	known := v.tail().from(first)
	if count := last - first + 1; int64(len(known)) >= count {
		return slices.Clip(known[:count]), nil
	}
	rest, err := v.q.Entries(ctx, v.number, first+int64(len(known)), last)
	if err != nil {
		return nil, err
	}
	entries := append(known, rest...)
	if last == v.head.Size && !slices.ContainsFunc(rest, func(entry index.Entry) bool { return entry == nil }) {
		v.tail().add(first, entries, first)
	}
	return slices.Clip(entries), nil
}

func entriesOf(rows []sqlstore.Event) []index.Entry {
	entries := make([]index.Entry, len(rows))
	for i := range rows {
		entries[i] = rows[i].Entry
	}
	return entries
}

func (t *logTx) extendTail() {
	if len(t.rows) > 0 {
		t.tail().add(t.head.Size+1, entriesOf(t.rows), t.next.tailStart())
	}
}

// writeBlocks stores the blocks that this transaction completes, and brings those
// that it prunes in line.
func (t *logTx) writeBlocks(ctx context.Context) error {
	stored, whole := blockOf(t.head.Size+1), blockOf(t.next.tree.Size()+1)
	firstLive := blockOf(t.next.Pruned + 1)
	if t.next.Pruned > t.head.Pruned {
		if err := t.tx.DeleteBlocks(ctx, t.number, blockOf(t.head.Pruned+1), blockOf(t.next.Pruned)); err != nil {
			return err
		}
		if firstLive == blockOf(t.next.Pruned) && firstLive < stored {
			if err := t.writeBlock(ctx, firstLive); err != nil {
				return err
			}
		}
	}
	for block := max(stored, firstLive); block < whole; block++ {
		if err := t.writeBlock(ctx, block); err != nil {
			return err
		}
	}
	return nil
}

func (t *logTx) writeBlock(ctx context.Context, block int64) (err error) {
	first, last := max(blockStart(block), t.next.Pruned+1), blockStart(block+1)-1
	var entries []index.Entry
	if first <= t.head.Size {
		if entries, err = t.entries(ctx, first, min(last, t.head.Size)); err != nil {
			return err
		}
	}
	if last > t.head.Size {
		entries = append(entries, entriesOf(t.rows[max(first-t.head.Size-1, 0):last-t.head.Size])...)
	}
	return t.tx.InsertBlock(ctx, t.number, block, buildBlock(int(first-blockStart(block)), entries))
}

// buildBlock makes one of the database's blocks.
func buildBlock(first int, entries []index.Entry) *index.Block {
	block := index.Build(first, entries)
	block.SetTimes(first, entries)
	return block
}

// assemble puts the parts read of a block in their places.
func assemble(block *index.Block, parts []sqlstore.BlockPart) {
	for _, part := range parts {
		block[part.Part] = part.Content
	}
}

func seqsFrom(first int64, numbers []int) []int64 {
	seqs := make([]int64, len(numbers))
	for i, number := range numbers {
		seqs[i] = first + int64(number)
	}
	return seqs
}

func seqRange(first, last int64) []int64 {
	seqs := make([]int64, 0, max(last-first+1, 0))
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}
