package engine

import (
	"context"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// adopt puts the events that only the archive has back in the database, as they were.
// A prune event among them anchors nothing here: the one before it may have expired, and
// each segment is pruned again.
func (r *recovery) adopt(ctx context.Context) error {
	expired := segment.ExpiredThrough(r.noticed)
	for _, manifest := range r.manifests {
		var events []segment.Event
		var leaves []tree.Hash
		_, end, err := manifest.Frontiers()
		if err == nil && manifest.Last <= expired {
			leaves, err = manifest.Leaves(ctx)
		} else if err == nil {
			events, err = r.archived.Check(ctx, manifest)
		}
		if err != nil {
			return err
		}
		for _, leaf := range leaves {
			events = append(events, segment.Event{Leaf: leaf})
		}
		if err := r.change(ctx, func(t *logTx) error { return t.adopt(ctx, events, end) }); err != nil {
			return err
		}
	}
	return nil
}

// adopt appends what the log lacks of a segment. An event that has expired has only its leaf.
func (t *logTx) adopt(ctx context.Context, events []segment.Event, end tree.Frontier) error {
	if end.Size() <= t.head.Size {
		if t.head.Size > t.head.Restored {
			return nil // an earlier run has compared a later segment
		}
		then, err := t.view.nodes(ctx).At(end.Size())
		if err == nil && !then.Equal(end) {
			return otherHistory(end.Size())
		}
		return err
	}
	events = events[int64(len(events))-(end.Size()-t.head.Size):]
	if err := t.lookUpStreams(ctx, events); err != nil {
		return err
	}
	tagger := t.newTagger()
	for i := range events {
		event := &events[i]
		t.next.tree.Append(event.Leaf, t.keepNode)
		row := sqlstore.Event{Seq: t.next.tree.Size()}
		if event.Record == nil {
			t.flushed++ // it has no row
		} else {
			row.Identity, row.Tag, row.Entry, row.Record = index.NewIdentity(event.Facts), tagger.tag(event.Leaf), event.Entry, event.Line
			if t.streams.advance(event.Facts.Stream, row.Seq) != 0 {
				t.streams.byName[event.Facts.Stream].Version = event.StreamVersion
			}
			t.next.LatestTime = max(t.next.LatestTime, row.Identity.Time)
		}
		t.rows = append(t.rows, row)
	}
	if t.next.Token = newToken(); !t.next.tree.Equal(end) {
		return otherHistory(t.head.Size)
	}
	return nil
}

func (t *logTx) lookUpStreams(ctx context.Context, events []segment.Event) error {
	var names []string
	for i := range events {
		if events[i].Record != nil && t.streams.expect(events[i].Facts.Stream) {
			names = append(names, events[i].Facts.Stream)
		}
	}
	rows, err := t.q.Streams(ctx, t.number, names)
	t.streams.learn(rows)
	return err
}
