package importer

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lethe/lethe"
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
	add(ctx context.Context, event *entry) error
	// flush is called when the input ends or pauses.
	flush(ctx context.Context) error
}

// pipeline reads on one goroutine and drafts on others, while the caller's
// goroutine takes the chunks in the order in which they were read.
type pipeline struct {
	options  Options
	out      sink
	ordered  chan *chunk
	memory   *semaphore.Weighted
	total    int64
	rejected int64
}

func run(ctx context.Context, paths []string, options Options, out sink) (rejected int64, err error) {
	forced, err := formatNamed(options.Format)
	if err != nil {
		return 0, err
	}
	if options.Stdin == nil && slices.Contains(paths, stdinPath) {
		return 0, fmt.Errorf("%w: the path %q needs Options.Stdin", lethe.ErrInvalid, stdinPath)
	}
	if err := CheckPaths(paths); err != nil {
		return 0, err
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
	go p.read(reading, paths, forced)
	err = p.consume(ctx)
	return p.rejected, err
}

func (p *pipeline) read(ctx context.Context, paths []string, forced *format) {
	defer close(p.ordered)
	work := make(chan *chunk, readAheadChunks)
	defer close(work)
	key := newFingerprintKey()
	// One core is left to the log, whose commits cannot be spread.
	for range min(max(runtime.GOMAXPROCS(0)-1, 1), maxWorkers) {
		go func() {
			drafter := &drafter{forced: forced}
			for c := range work {
				c.draft(drafter, key)
			}
		}()
	}
	r := &reader{ctx: ctx, stdin: p.options.Stdin, send: func(c *chunk) {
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
	for i := range c.entries {
		switch e := &c.entries[i]; {
		case e.cause != "":
			p.reject(e)
		case e.skip == "":
			if err := p.out.add(ctx, e); err != nil {
				return err
			}
		case p.options.OnSkip != nil:
			p.options.OnSkip(e.file.path, e.skip)
		}
	}
	if p.options.Progress != nil && (p.total < 0 || c.read < p.total) {
		p.options.Progress(c.read, p.total)
	}
	p.memory.Release(c.weight())
	c.release()
	return nil
}

func (p *pipeline) reject(e *entry) {
	p.rejected++
	if p.options.OnReject == nil {
		return
	}
	rejection := Rejection{File: e.file.path, Line: e.line, Cause: e.cause}
	if e.item > 0 { // a whole list often stands on one line
		rejection.Cause = fmt.Sprintf("record %d: %s", e.item, e.cause)
	}
	p.options.OnReject(rejection)
}
