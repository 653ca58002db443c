package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
)

// How many events are counted for the cost of reading one: from their rows' entries, and from a block.
const (
	entriesPerRead = 200
	timesPerRead   = 1000
)

// counting is a search that counts, within a budget.
type counting struct {
	*search
	tally *tally
	// budget is in events read.
	budget int64
}

// Histogram counts the events that match.
func (l *Log) Histogram(ctx context.Context, query model.Query, options model.HistogramOptions) (model.Histogram, error) {
	if options.Reads < 0 || options.Offset.Abs() > 24*time.Hour {
		return model.Histogram{}, model.Invalidf("a histogram's reads cannot be negative, and its offset is at most a day")
	}
	query = model.Query{Text: query.Text, Pseudonyms: query.Pseudonyms}
	parsed, err := l.parseQuery(query)
	if err == nil {
		err = l.drain(ctx)
	}
	if err != nil {
		return model.Histogram{}, err
	}
	since, until := parsed.Window()
	c := counting{l.newSearch(parsed, query, nil), newTally(since, until, options.Offset), cmp.Or(options.Reads, model.DefaultHistogramReads)}
	if err = c.start(ctx); err == nil && parsed.IsByActionAndTime() {
		err = c.countIndexed(ctx)
	}
	if err == nil {
		err = c.countRead(ctx)
	}
	if err != nil {
		return model.Histogram{}, err
	}
	return c.tally.histogram(l.store.now()), nil
}

// countIndexed counts live events without reading them. It moves the planner past those,
// and stops at whatever the index lacks, as after a prune that has overtaken it.
func (c *counting) countIndexed(ctx context.Context) error {
	for p := &c.planner; p.last > c.head.Pruned && c.budget > 0; {
		first := max(blockStart(blockOf(p.last)), c.head.Pruned+1)
		counted, err := c.countBlock(ctx, first)
		if !counted && err == nil {
			counted, err = c.countEntries(ctx, first, p.last)
		}
		if !counted || err != nil {
			return err
		}
		p.last = first - 1
	}
	return nil
}

func (c *counting) add(action string, times []int64) {
	if accepts := c.planner.filter.Action; accepts == nil || accepts(action) {
		c.tally.add(action, times...)
	}
}

// countBlock counts the live events of a stored block, which start at first.
func (c *counting) countBlock(ctx context.Context, first int64) (counted bool, err error) {
	number := blockOf(first)
	if first >= c.head.tailStart() {
		return false, nil
	}
	stored, err := c.q.Blocks(ctx, c.number, []int{index.ActionsPart, index.TimesPart}, number, number)
	var block index.Block
	assemble(&block, stored[number])
	// A prune may have rewritten it to list fewer events than the view expects.
	if err != nil || len(block[index.ActionsPart]) == 0 || !block.HasTimesFrom(int(first-blockStart(number))) {
		return false, err
	}
	if c.budget -= index.BlockSize / timesPerRead; block.EachAction(c.add) != nil {
		return false, damagedBlock(number)
	}
	return true, nil
}

func (c *counting) countEntries(ctx context.Context, first, last int64) (counted bool, err error) {
	read := c.entries // which caches the tail
	if first < c.head.tailStart() {
		read = func(ctx context.Context, first, last int64) ([]index.Entry, error) {
			return c.q.Entries(ctx, c.number, first, last)
		}
	}
	entries, err := read(ctx, first, last)
	if err != nil || slices.ContainsFunc(entries, func(entry index.Entry) bool { return entry == nil }) {
		return false, err
	}
	for _, entry := range entries {
		action, micros := entry.Action()
		c.add(action, []int64{micros})
	}
	c.budget -= int64(len(entries)) / entriesPerRead
	return true, nil
}

// countRead reads the events that the index cannot rule out, and tests each.
func (c *counting) countRead(ctx context.Context) (err error) {
	for len(c.queue) > 0 || !c.planner.done() {
		switch {
		case len(c.queue) == 0:
			c.queue, err = c.planner.next(ctx, c.view)
		case c.budget <= 0:
			c.tally.uncounted = c.queue[0]
			return nil
		default:
			err = c.countPage(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *counting) countPage(ctx context.Context) error {
	page, err := c.open(ctx, c.queue[:min(int64(len(c.queue)), maxPage, c.budget)])
	if err != nil {
		return err
	}
	for i, event := range c.match(page) {
		if page[i].err != nil {
			c.tally.damaged++
		} else if event.Seq != 0 {
			c.tally.addMatch(event.Action, event.When().UnixMicro())
		}
	}
	c.queue, c.budget = c.queue[len(page):], c.budget-int64(len(page))
	return nil
}
