package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/segment"
)

// These bound what one statement reads.
const fewestBlocks, mostBlocks, mostParts = 4, 1024, 4096

// planner walks a log's indexes in one direction, and lists the events that may
// pass a filter.
type planner struct {
	filter     *index.Filter
	descending bool
	// first and last bound the events that have not been considered yet.
	first, last int64
	// blocksRead grows while a search goes on, so that a short one reads little.
	blocksRead int64
}

func (p *planner) done() bool { return p.first > p.last }

// next considers at least one more event, and returns the candidates in order.
func (p *planner) next(ctx context.Context, v *view) (seqs []int64, err error) {
	at := p.first
	if p.descending {
		at = p.last
	}
	var first, last int64
	switch {
	case at <= v.head.Expired:
		first, last = 1, v.head.Expired
	case at <= v.head.Pruned:
		seqs, first, last, err = p.inSegment(ctx, v, at)
	case !p.filter.Narrows():
		first, last = max(at-maxPage, v.head.Pruned+1), at+maxPage
		seqs = seqRange(max(first, p.first), min(last, p.last))
	case at >= v.head.tailStart():
		first, last = max(v.head.tailStart(), p.first), v.head.Size
		seqs, err = p.inTail(ctx, v, first, last)
	default:
		pruned := v.head.Pruned
		seqs, first, last, err = p.inBlocks(ctx, v, blockOf(at))
		// A prune may have rewritten the blocks to list fewer events than the view expects.
		if _, err := v.catchUp(ctx); err != nil || v.head.Pruned > pruned {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	first, last = max(first, p.first), min(last, p.last)
	seqs = slices.DeleteFunc(seqs, func(seq int64) bool { return seq < first || seq > last })
	if p.descending {
		slices.Reverse(seqs)
		p.last = first - 1
	} else {
		p.first = last + 1
	}
	return seqs, nil
}

func (p *planner) inSegment(ctx context.Context, v *view, at int64) (seqs []int64, first, last int64, err error) {
	anchor, err := v.anchorFor(ctx, at)
	span := index.Span{Earliest: anchor.Earliest, Latest: anchor.Latest}
	switch {
	case err != nil:
	case !p.filter.Span.Overlaps(span):
	case !p.filter.UsesLists():
		seqs = seqRange(anchor.First, anchor.Last)
	default:
		var block *index.Block
		if block, err = v.segmentIndex(ctx, anchor); err == nil {
			var numbers []int
			numbers, _, err = p.filter.Select(block)
			seqs = seqsFrom(anchor.First, numbers)
		}
	}
	if err == nil && len(seqs) > firstPage && !p.filter.Span.Covers(span) {
		// A segment's index has no times, but reading one costs far less than opening its event.
		var events []segment.Event
		events, err = v.derive(ctx, seqs)
		seqs = seqs[:0]
		for i := 0; err == nil && i < len(events); i++ {
			if p.filter.Passes(events[i].Entry) {
				seqs = append(seqs, events[i].Seq)
			}
		}
	}
	return seqs, anchor.First, anchor.Last, err
}

func (p *planner) inTail(ctx context.Context, v *view, first, last int64) (seqs []int64, err error) {
	entries, err := v.entries(ctx, first, last)
	for i, entry := range entries {
		// Reading a missing event finds it in the archive, or reports it.
		if entry == nil || p.filter.Passes(entry) {
			seqs = append(seqs, first+int64(i))
		}
	}
	return seqs, err
}

// inBlocks reads a run of blocks from one on, and uses them until it has plenty.
func (p *planner) inBlocks(ctx context.Context, v *view, start int64) (seqs []int64, first, last int64, err error) {
	wanted := p.filter.Parts()
	p.blocksRead = max(min(8*p.blocksRead, mostBlocks, mostParts/int64(len(wanted)+1)), fewestBlocks)
	from, to, step := start, min(start+p.blocksRead-1, blockOf(min(p.last, v.head.tailStart()-1))), int64(1)
	if p.descending {
		from, to, step = max(start-p.blocksRead+1, blockOf(max(p.first, v.head.Pruned+1))), start, -1
	}
	stored, err := v.q.Blocks(ctx, v.number, wanted, from, to)
	if err != nil {
		return nil, 0, 0, err
	}
	var block index.Block
	number := start
	for ; from <= number && number <= to && len(seqs) < index.BlockSize; number += step {
		assemble(&block, stored[number])
		numbers, all, err := p.filter.Select(&block)
		if err != nil || len(stored[number]) != len(wanted) {
			return nil, 0, 0, damagedBlock(number)
		}
		found := seqsFrom(blockStart(number), numbers)
		if all {
			found = seqRange(blockStart(number), blockStart(number+1)-1)
		}
		if span, _ := block.Span(); len(found) > firstPage && p.filter.Span != index.AllTime && !p.filter.Span.Covers(span) {
			if found, err = p.inTime(ctx, v, number, found); err != nil {
				return nil, 0, 0, err
			}
		}
		seqs = append(seqs, found...)
	}
	if len(seqs) >= index.BlockSize {
		p.blocksRead = 0
	}
	slices.Sort(seqs)
	number -= step
	return seqs, max(blockStart(min(start, number)), v.head.Pruned+1), blockStart(max(start, number)+1) - 1, nil
}

// inTime keeps those of a block's events whose times the filter lets pass.
func (p *planner) inTime(ctx context.Context, v *view, number int64, seqs []int64) ([]int64, error) {
	stored, err := v.q.Blocks(ctx, v.number, []int{index.TimesPart}, number, number)
	if err != nil {
		return nil, err
	}
	var block index.Block
	assemble(&block, stored[number])
	numbers, err := block.Within(p.filter.Span)
	if err != nil {
		return nil, damagedBlock(number)
	}
	return slices.DeleteFunc(seqs, func(seq int64) bool {
		_, kept := slices.BinarySearch(numbers, int(seq-blockStart(number)))
		return !kept
	}), nil
}

func damagedBlock(number int64) *model.Fault {
	return model.EventFault(0, "the search index of events %d to %d is damaged", blockStart(number), blockStart(number+1)-1)
}

// eachCandidate visits, newest first and while visit wants more, the events from first to last
// that the index cannot rule out. It opens nothing.
func (v *view) eachCandidate(ctx context.Context, q *query.Query, first, last int64, visit func(*segment.Event) bool) error {
	p := planner{filter: q.Filter(), descending: true, first: first, last: last}
	for !p.done() {
		seqs, err := p.next(ctx, v)
		for err == nil && len(seqs) > 0 {
			var events []segment.Event
			events, err = v.derive(ctx, seqs[:min(len(seqs), firstPage*4)])
			for i := 0; err == nil && i < len(events); i++ {
				if !visit(&events[i]) {
					return nil
				}
			}
			seqs = seqs[len(events):]
		}
		if errors.Is(err, model.ErrExpired) {
			return nil // meanwhile, and so have all before them
		} else if err != nil {
			return err
		}
	}
	return nil
}
