package importer

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Reading runs one batch ahead of the log.
	readAheadBytes  = batchBytes
	readAheadChunks = batchEvents / chunkEntries
	maxWorkers      = 8
	// maxHold is how long events wait for a slow input to fill their batch.
	maxHold = 200 * time.Millisecond
)

// sink takes the events of a run, in order.
type sink interface {
	add(ctx context.Context, from *file, e *event) error
	// flush is called when the input ends or pauses.
	flush(ctx context.Context) error
}

// pipeline reads on one goroutine and drafts on others, while the caller's
// goroutine takes the chunks in the order in which they were read.
type pipeline struct {
	tally
	out     sink
	ordered chan *chunk
	memory  *semaphore.Weighted
	total   int64
}

func run(ctx context.Context, paths []string, options Options, out sink) (leftOut, error) {
	settings, err := options.settings()
	if err != nil {
		return leftOut{}, err
	}
	if err := options.Check(paths); err != nil {
		return leftOut{}, err
	}
	p := &pipeline{
		options: options,
		out:     out,
		ordered: make(chan *chunk, readAheadChunks),
		memory:  semaphore.NewWeighted(readAheadBytes),
	}
	if options.Progress != nil {
		p.total = totalSize(paths)
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	go p.read(reading, paths, settings)
	err = p.consume(ctx)
	p.endFile()
	return p.leftOut, err
}

func (p *pipeline) read(ctx context.Context, paths []string, settings *settings) {
	defer close(p.ordered)
	work := make(chan *chunk, readAheadChunks)
	defer close(work)
	key := newFingerprintKey()
	// One core is left to the log, whose commits cannot be spread, until there are records
	// that need rules: drafting those takes about twice as long as committing them.
	var useLastCore sync.Once
	var draftAll func()
	draftAll = func() {
		drafter := &drafter{settings: settings}
		for c := range work {
			if c.draft(drafter, key); drafter.foreign {
				useLastCore.Do(func() { go draftAll() })
			}
		}
	}
	for range min(max(runtime.GOMAXPROCS(0)-1, 1), maxWorkers) {
		go draftAll()
	}
	r := &reader{ctx: ctx, splitter: splitter{settings: settings}, stdin: p.options.Stdin, send: func(c *chunk) {
		if p.memory.Acquire(ctx, c.weight()) != nil {
			return
		}
		work <- c
		select {
		case p.ordered <- c:
		case <-ctx.Done():
		}
	}}
	r.readAll(paths)
}

func (p *pipeline) consume(ctx context.Context) error {
	var held <-chan time.Time
	for ctx.Err() == nil {
		var overdue <-chan time.Time
		if len(p.ordered) == 0 {
			overdue = held
		}
		select {
		case <-ctx.Done():
		case <-overdue:
			held = nil
			if err := p.out.flush(ctx); err != nil {
				return err
			}
		case c, more := <-p.ordered:
			if !more {
				return p.finish(ctx)
			}
			if err := p.take(ctx, c); err != nil {
				return err
			}
			if held == nil {
				held = time.After(maxHold)
			}
		}
	}
	return ctx.Err()
}

func (p *pipeline) finish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err // the reader stopped early
	}
	if p.options.Progress != nil && p.total >= 0 {
		p.options.Progress(p.total, p.total)
	}
	return p.out.flush(ctx)
}

func (p *pipeline) take(ctx context.Context, c *chunk) error {
	<-c.drafted
	events := c.events
	for i := range c.entries {
		e := &c.entries[i]
		p.count(e)
		for j := range e.events {
			if err := p.out.add(ctx, e.file, &events[j]); err != nil {
				return err
			}
		}
		events = events[e.events:]
	}
	if p.options.Progress != nil && (p.total < 0 || c.read < p.total) {
		p.options.Progress(c.read, p.total)
	}
	p.memory.Release(c.weight())
	c.release()
	return nil
}
