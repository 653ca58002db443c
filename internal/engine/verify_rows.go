package engine

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// checkedRow is a row after all the checks that need no other row.
type checkedRow struct {
	seq int64
	// event has only its leaf hash if the record is not authentic.
	event segment.Event
	fault error
}

// checkRows follows the events in the database. While one page is checked, the one before
// it is followed and the next is read.
func (c *verification) checkRows(ctx context.Context) error {
	var checked []checkedRow
	var checking func() []checkedRow
	for after, limit := cmp.Or(c.after, -1), maxPage; !c.audit.Full(); {
		c.report()
		rows, err := c.q.EventsAfter(ctx, c.number, after, limit)
		if checking != nil {
			checked = checking()
		}
		if err != nil {
			return err
		}
		checking = parallel.Start(func() []checkedRow { return c.checkPage(rows) })
		for i := range checked {
			if err := c.follow(ctx, &checked[i]); err != nil {
				return err
			}
		}
		if err := c.checkNodes(ctx); err != nil || len(rows) == 0 {
			return err
		}
		after, limit = rows[len(rows)-1].Seq, min(2*len(rows), 2*maxPage)
	}
	return nil
}

func (l *Log) checkPage(rows []sqlstore.Event) []checkedRow {
	checked := make([]checkedRow, len(rows))
	_ = parallel.Chunks(len(rows), func(start, end int) error {
		tagger := l.newTagger()
		for i := start; i < end; i++ {
			checked[i] = l.checkRow(&rows[i], tagger)
		}
		return nil
	})
	return checked
}

func (l *Log) checkRow(row *sqlstore.Event, tagger *tagger) checkedRow {
	event, err := segment.Derive(row.Record, l.id, row.Seq)
	if err == nil && tagger.tag(event.Leaf) != row.Tag {
		if err = forgedRow(row.Seq); anchorOf(&event) != nil {
			err = model.EventFault(row.Seq, "it is a prune event that was changed or written outside Lethe, and accounts for nothing")
		}
	}
	if err != nil {
		return checkedRow{row.Seq, segment.Event{Leaf: event.Leaf}, err}
	}
	var prunesThrough int64
	if anchor := anchorOf(&event); anchor != nil {
		prunesThrough = anchor.Last
	}
	switch {
	case !bytes.Equal(row.Entry, event.Entry):
		err = model.EventFault(row.Seq, "its search terms were changed, which could hide it from a search")
	case row.Misplaced || row.Identity != index.NewIdentity(event.Facts) || row.PrunesThrough != prunesThrough:
		err = model.EventFault(row.Seq, "a column of its row does not match its record")
	}
	return checkedRow{row.Seq, event, err}
}

// follow adds a row to the history.
func (c *verification) follow(ctx context.Context, row *checkedRow) error {
	sound := row.event.Record != nil
	if row.seq > c.pruned && row.seq <= c.head.Size {
		if next := c.audit.Tree.Size() + 1; row.seq > next {
			c.audit.Fault(missingRows(next, row.seq-1))
			c.audit.Skip(row.seq - 1)
			c.unread, c.block = true, nil
		}
	}
	if err := c.audit.Note(row.fault); err != nil {
		return err
	}
	switch {
	case row.seq > c.head.Size:
		c.audit.Fault(model.EventFault(row.seq, "it is past the log's head, which has %d events", c.head.Size))
		return nil
	case row.seq <= c.pruned:
		if sound && anchorOf(&row.event) == nil {
			c.audit.Fault(model.EventFault(row.seq, "it was pruned, and is in the database again"))
		}
		return nil
	case sound:
		c.see(&row.event)
		c.block = append(c.block, row.event.Entry)
	default:
		c.audit.Broken, c.unread = true, true
	}
	c.audit.Append(row.event.Leaf)
	if row.seq%index.BlockSize == 0 {
		return c.checkBlock(ctx, blockOf(row.seq))
	}
	return nil
}

// checkBlock compares a stored block with the one that its events make.
func (c *verification) checkBlock(ctx context.Context, number int64) error {
	entries := c.block
	c.block = c.block[:0]
	first := max(blockStart(number), c.pruned+1)
	if int64(len(entries)) != blockStart(number+1)-first {
		return nil // some of its events have been reported already
	}
	parts, err := c.q.Blocks(ctx, c.number, sqlstore.AllParts, number, number)
	if err != nil {
		return err
	}
	var stored index.Block
	assemble(&stored, parts[number])
	want := buildBlock(int(first-blockStart(number)), entries)
	if len(parts[number]) == index.Parts && stored.Equal(want) {
		return nil
	}
	fault := damagedBlock(number)
	if fault.Seq = first; !stored.Equal(want) {
		if hidden, found := stored.FirstHidden(want); found {
			fault = model.EventFault(blockStart(number)+int64(hidden), "the search index was changed, and hides it from a search")
		}
	}
	c.audit.Fault(fault)
	return nil
}

// checkStreams compares the table of streams with their events.
func (c *verification) checkStreams(ctx context.Context) error {
	fault := func(seq int64, name string) {
		c.audit.Fault(model.EventFault(seq, "the row of stream %q does not match its events, which could hide them", name))
	}
	for after := ""; !c.unread; {
		rows, err := c.q.StreamsAfter(ctx, c.number, after)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			for _, name := range slices.Sorted(maps.Keys(c.streams)) {
				fault(c.streams[name].FirstSeq, name)
			}
			break
		}
		for _, row := range rows {
			want := cmp.Or(c.streams[row.Name], &sqlstore.Stream{})
			if 0 < row.FirstSeq && row.FirstSeq <= c.expired {
				want.FirstSeq = row.FirstSeq
			}
			if row != *want && (want.Name != "" || row.LastSeq > c.expired || c.expired == 0) {
				fault(want.FirstSeq, row.Name)
			}
			delete(c.streams, row.Name)
			after = row.Name
		}
	}
	return nil
}
