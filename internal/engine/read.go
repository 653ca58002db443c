package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// maxPage is the most events that one read asks for.
const maxPage = 1024

// storedEvent is one event that was asked for. Its line is authentic unless err,
// which is a fault of this event alone, is set.
type storedEvent struct {
	seq  int64
	line string
	// leaf is set for a live event.
	leaf     tree.Hash
	archived bool
	opened   *record.Opened
	err      error
}

// lines reads the first of seqs, which ascend or descend, and as many more as are
// in the same place and fit a page.
func (v *view) lines(ctx context.Context, seqs []int64) ([]storedEvent, error) {
	for seqs[0] > v.head.Pruned {
		page, complete, err := v.liveLines(ctx, leading(seqs, v.head.Pruned+1, segment.MaxLogSize))
		if err != nil || complete {
			return page, err
		}
		if moved, err := v.catchUp(ctx); err != nil || !moved {
			return page, err
		}
	}
	if seqs[0] <= v.head.Expired {
		return nil, v.errExpired()
	}
	anchor, err := v.anchorFor(ctx, seqs[0])
	if err != nil {
		return nil, err
	}
	lines, err := v.segmentLines(ctx, anchor)
	if err != nil {
		return nil, err
	}
	seqs = leading(seqs, anchor.First, anchor.Last)
	page := make([]storedEvent, len(seqs))
	for i, seq := range seqs {
		page[i] = storedEvent{seq: seq, line: lines[seq-anchor.First], archived: true}
	}
	return page, nil
}

func (v *view) errExpired() error {
	return fmt.Errorf("%w: log %q no longer has those up to %d", model.ErrExpired, v.name, v.head.Expired)
}

// leading returns the start of seqs that is within a range.
func leading(seqs []int64, first, last int64) []int64 {
	for i, seq := range seqs {
		if seq < first || seq > last {
			return seqs[:i]
		}
	}
	return seqs
}

func (v *view) liveLines(ctx context.Context, seqs []int64) (page []storedEvent, complete bool, err error) {
	rows, more, err := v.q.Records(ctx, v.number, seqs)
	if err != nil {
		return nil, false, err
	}
	found := make([]storedEvent, len(rows))
	_ = parallel.Chunks(len(rows), func(start, end int) error {
		tagger := v.newTagger()
		for i := start; i < end; i++ {
			found[i] = storedEvent{seq: rows[i].Seq, line: rows[i].Record, leaf: tree.LeafHash(rows[i].Record)}
			if tagger.tag(found[i].leaf) != rows[i].Tag {
				found[i] = storedEvent{seq: rows[i].Seq, err: forgedRow(rows[i].Seq)}
			}
		}
		return nil
	})
	if len(found) == len(seqs) {
		return found, true, nil
	}
	complete = true
	for _, seq := range seqs {
		switch {
		case len(found) == 0 && more:
			return page, complete, nil
		case len(found) == 0 || found[0].seq != seq:
			page, complete = append(page, storedEvent{seq: seq, err: missingRows(seq, seq)}), false
		default:
			page, found = append(page, found[0]), found[1:]
		}
	}
	return page, complete, nil
}

func missingRows(first, last int64) *model.Fault {
	if last > first {
		return model.EventFault(first, "it is missing from the database, as are those after it up to %d, and no prune accounts for them", last)
	}
	return model.EventFault(first, "it is missing from the database, and no prune accounts for it")
}

// eachLine visits the records of seqs in order, and fails on any that is not sound.
func (v *view) eachLine(ctx context.Context, seqs []int64, visit func(seq int64, line string) error) error {
	for len(seqs) > 0 {
		page, err := v.lines(ctx, seqs[:min(len(seqs), maxPage)])
		if err != nil {
			return err
		}
		for _, event := range page {
			if event.err != nil {
				return event.err
			}
			if err := visit(event.seq, event.line); err != nil {
				return err
			}
		}
		seqs = seqs[len(page):]
	}
	return nil
}

// open is lines, with the envelopes opened as far as the keys allow.
func (v *view) open(ctx context.Context, seqs []int64) ([]storedEvent, error) {
	page, err := v.lines(ctx, seqs)
	if err != nil {
		return nil, err
	}
	records := make([]*record.Record, len(page))
	var owners []string
	for i := range page {
		if event := &page[i]; event.err == nil {
			if records[i], event.err = segment.ParseRecord(event.line, v.id, event.seq); event.err == nil {
				owners = records[i].AppendOwners(owners)
			}
		}
	}
	keys, err := v.subjectKeys(ctx, owners)
	if err != nil {
		return nil, err
	}
	if v.withholds != nil {
		for owner, state := range keys {
			state.Withheld = v.withholds(owner)
			keys[owner] = state
		}
	}
	return page, parallel.Chunks(len(page), func(start, end int) error {
		for i := start; i < end; i++ {
			if event := &page[i]; event.err == nil {
				event.opened, event.err = records[i].Open(keys)
				event.err = faultOf(event.seq, event.err)
			}
		}
		return nil
	})
}

// decode returns an event as callers read it. For one that is damaged, it returns
// only where that is, and leaves the fault in stored.
func (l *Log) decode(stored *storedEvent) (event model.StoredEvent) {
	if stored.err == nil {
		event, stored.err = stored.opened.Decode()
		stored.err = faultOf(stored.seq, stored.err)
	}
	if stored.err != nil {
		event = model.StoredEvent{Seq: stored.seq}
	}
	event.Log, event.Archived, event.Cursor = l.name, stored.archived, l.cursorAt(stored.seq)
	return event
}

// events reads a page of events, all of which must be sound. Unless lostAsRedacted is
// set, a key that may yet be restored is an error.
func (v *view) events(ctx context.Context, first, last int64, lostAsRedacted bool) ([]model.StoredEvent, error) {
	page, err := v.open(ctx, seqRange(first, min(last, first+maxPage-1)))
	if err != nil {
		return nil, err
	}
	events := make([]model.StoredEvent, len(page))
	for i := range page {
		if events[i] = v.decode(&page[i]); page[i].err != nil {
			return nil, page[i].err
		}
		if missing := page[i].opened.Missing; missing != "" && !lostAsRedacted {
			return nil, keyProblem(missing, record.KeyState{})
		}
	}
	return events, nil
}

// faultOf makes any error about an event a fault that names it.
func faultOf(seq int64, err error) error {
	if fault, ok := errors.AsType[*model.Fault](err); ok {
		return model.EventFault(seq, "%s", fault.Problem)
	} else if err != nil {
		return model.EventFault(seq, "%v", err)
	}
	return nil
}
