package engine

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/evidence"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

const (
	// bundlePage is how many events have their proofs read together.
	bundlePage = 256
	// A bundle can be checked against this many of the newest checkpoints, unasked.
	recentCheckpoints = 16
)

// bundling is one bundle under way.
type bundling struct {
	*view
	model.BundleOptions
	out *evidence.Writer
	// stops are the sizes, ascending, that no subtree may pass over.
	stops  []int64
	events int64
	// checked is when the view was read.
	checked time.Time
}

// WriteBundle writes a bundle, and counts its events. It writes nothing if it refuses the options.
func (l *Log) WriteBundle(ctx context.Context, w io.Writer, options model.BundleOptions) (int64, error) {
	parsed, err := l.parseQuery(model.Query{Text: options.Query})
	if err == nil {
		err = l.drain(ctx)
	}
	if err != nil {
		return 0, err
	}
	// With the checkpoint in the archive, a database from before the bundle is refused.
	v, _, err := l.checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	l.awaitWitnesses(ctx)
	b, state := &bundling{view: v, BundleOptions: options}, v.head.tree.State()
	header, err := b.header(ctx, parsed)
	if err != nil {
		return 0, err
	}
	b.out = evidence.NewWriter(w, v.signer, state, header)
	if header.Selection == model.SelectionRange {
		for first := header.First; first <= header.Last && err == nil; first += bundlePage {
			options.Progress.Report(first-header.First, header.Last-header.First+1)
			err = b.add(ctx, seqRange(first, min(first+bundlePage-1, header.Last)))
		}
	} else {
		err = b.addMatches(ctx, parsed, header.First, header.Last)
	}
	if err == nil {
		err = b.skipTo(ctx, state.Size)
	}
	if err != nil {
		return 0, err
	}
	return b.events, b.out.Close()
}

// header also sets the stops.
func (b *bundling) header(ctx context.Context, parsed *query.Query) (header evidence.Header, err error) {
	size, expired := b.head.Size, b.head.Expired
	switch {
	case min(b.First, b.Last, b.Extends) < 0 || b.Last != 0 && b.First > b.Last:
		return header, model.Invalidf("a bundle's bounds are sequence numbers, and its first event cannot come after its last")
	case max(b.First, b.Last) > size:
		return header, model.Invalidf("there is no event %d: the log has %d", max(b.First, b.Last), size)
	case b.Extends > size:
		return header, model.Invalidf("the log never had the %d events of that checkpoint: it has %d", b.Extends, size)
	case cmp.Or(b.First, b.Last) != 0 && cmp.Or(b.First, b.Last) <= expired:
		return header, b.errExpired()
	}
	header = evidence.Header{
		Log: b.name, CreatedAt: b.store.now().UTC(), Selection: model.SelectionRange, Fields: parsed.Summary().Fields,
		First: max(b.First, expired+1), Last: cmp.Or(b.Last, size), Disclosed: b.Disclose, Expired: expired, Lineage: b.files.Lineage(),
	}
	header.Since, header.Until = parsed.Period()
	if slices.ContainsFunc(header.Fields, func(field string) bool { return field != "since" && field != "until" }) {
		header.Selection = model.SelectionFilter
	} else if len(header.Fields) > 0 {
		header.Selection = model.SelectionPeriod
	}
	if b.stops, err = b.files.RecentCheckpoints(ctx, recentCheckpoints); err != nil {
		return header, err
	}
	for _, start := range b.files.EpochStarts() {
		b.stops = append(b.stops, start.Size)
	}
	witnesses, err := b.files.Witnesses(ctx)
	for i := 0; err == nil && i < len(witnesses); i++ {
		var cosigned *segment.Cosigned
		if cosigned, err = b.files.CosignedUpTo(ctx, witnesses[i], size); cosigned != nil {
			header.Cosigned, b.stops = append(header.Cosigned, string(cosigned.Note)), append(b.stops, cosigned.Size)
		}
	}
	b.stops = slices.Sorted(slices.Values(append(b.stops, b.Extends)))
	return header, err
}

func (b *bundling) addMatches(ctx context.Context, parsed *query.Query, first, last int64) (failure error) {
	var seqs []int64
	s := b.newSearch(parsed, model.Query{OldestFirst: true, After: first - 1, Progress: b.Progress}, func(event model.StoredEvent, err error) bool {
		if seqs, failure = append(seqs, event.Seq), err; err == nil && len(seqs) == bundlePage {
			failure, seqs = b.add(ctx, seqs), seqs[:0]
		}
		return failure == nil
	})
	s.last = last
	if err := s.run(ctx); err != nil || failure != nil {
		return cmp.Or(failure, err)
	}
	return b.add(ctx, seqs)
}

// gap returns the subtrees that take the tree from one size to another, by every stop.
func (b *bundling) gap(from, to int64) (ids []tree.NodeID) {
	for _, stop := range b.stops {
		if from < stop && stop < to {
			ids, from = append(ids, tree.Subtrees(from, stop)...), stop
		}
	}
	return append(ids, tree.Subtrees(from, to)...)
}

func (b *bundling) refresh(ctx context.Context) (err error) {
	b.checked = time.Now()
	b.view, err = b.read(ctx)
	return err
}

func (b *bundling) skipTo(ctx context.Context, size int64) error {
	ids := b.gap(b.out.Size(), size)
	roots, err := b.nodes(ctx)(ids)
	for i := 0; err == nil && i < len(ids); i++ {
		err = b.out.Subtree(ids[i], roots[i])
	}
	return err
}

// add writes some events, each after the subtrees of those before it that are left out.
func (b *bundling) add(ctx context.Context, seqs []int64) error {
	if err := b.refresh(ctx); err != nil {
		return err
	}
	var ids []tree.NodeID
	size := b.out.Size()
	for _, seq := range seqs {
		ids, size = append(ids, b.gap(size, seq-1)...), seq
	}
	roots, err := b.nodes(ctx)(ids)
	for err == nil && len(seqs) > 0 {
		var page []segment.Event
		if page, err = b.derive(ctx, seqs); err != nil {
			break
		}
		seqs = seqs[len(page):]
		var keys record.Keys
		for i := 0; err == nil && i < len(page); i++ {
			for ; err == nil && len(ids) > 0 && b.out.Size() < page[i].Seq-1; ids, roots = ids[1:], roots[1:] {
				err = b.out.Subtree(ids[0], roots[0])
			}
			if err == nil && b.Disclose {
				keys, err = b.currentKeys(ctx, keys, page[i:])
			}
			if err == nil {
				err = b.write(page[i].Record, keys)
			}
		}
	}
	return err
}

// currentKeys returns keys, unless there are none yet or someone has been erased while a
// slow reader held the bundle up.
func (b *bundling) currentKeys(ctx context.Context, keys record.Keys, events []segment.Event) (record.Keys, error) {
	before := b.scope
	if latest := b.latest.Load(); latest == nil || latest.scope != before || time.Since(b.checked) > maxStale {
		if err := b.refresh(ctx); err != nil {
			return nil, err
		}
	}
	if keys != nil && b.scope == before {
		return keys, nil
	}
	var owners []string
	for _, event := range events {
		owners = event.AppendOwners(owners)
	}
	return b.subjectKeys(ctx, owners)
}

func (b *bundling) write(stored *record.Record, keys record.Keys) (err error) {
	var disclosures []record.Disclosure
	if b.events++; b.Disclose {
		if disclosures, err = stored.Disclose(keys); err != nil {
			return faultOf(stored.Seq, err)
		}
	}
	return b.out.Record(stored.Line, disclosures)
}
