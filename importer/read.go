package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// input cuts one file after another into pieces.
type input struct {
	ctx      context.Context
	decoder  decoder
	splitter splitter
	// beforeWait is called before each read from a pipe, which may block for long.
	beforeWait func()
}

// split emits a file's pieces, or else says why it has none.
func (in *input) split(f *file, stdin io.Reader) error {
	raw, isPipe := stdin, f.size < 0
	if !f.isStdin() {
		opened, err := os.Open(f.path)
		if err != nil {
			return unreadable(err)
		}
		defer func() { _ = opened.Close() }()
		raw = opened
	}
	text, compressed, err := in.decoder.open(readerFunc(func(p []byte) (int, error) {
		if isPipe {
			in.beforeWait()
		}
		if err := in.ctx.Err(); err != nil {
			return 0, err
		}
		return raw.Read(p)
	}), in.splitter.settings.encoding)
	if err != nil {
		return unreadable(err)
	}
	in.splitter.reset(text, isPipe, isPipe || compressed)
	switch {
	case in.splitter.split(f.mayBeOther()):
		return nil
	case f.mayBeOther():
		return skipError("neither JSON nor a CSV with known columns")
	}
	return errors.New(causeUnknown)
}

func unreadable(err error) error { return fmt.Errorf("cannot be read: %w", withoutPath(err)) }

// findDateOrder reads a file a second time, for the order that all its dates allow.
func findDateOrder(ctx context.Context, s *settings, f *file) DateOrder {
	if s.dateOrder != "" || f.size < 0 {
		return s.dateOrder
	}
	shown := map[DateOrder]bool{}
	d := &drafter{settings: s}
	again := &input{ctx: ctx, splitter: splitter{settings: s, emit: func(p piece) {
		d.record.steps = 0
		if format, err := d.open(p.text, p.format); err == nil && format != nil {
			if m := splitTime(format.time.text(format.scope(&d.record))); m != nil {
				shown[orderShownBy(m[1])] = true
			}
		}
	}}}
	switch {
	case again.split(f, nil) != nil || shown[DayFirst] == shown[MonthFirst]:
		return ""
	case shown[DayFirst]:
		return DayFirst
	}
	return MonthFirst
}

// reader cuts every input into chunks of records, in order.
type reader struct {
	input
	stdin   io.Reader
	send    func(*chunk)
	chunk   *chunk
	file    *file
	entries int // of the current file
}

func (r *reader) readAll(paths []string) {
	r.chunk = newChunk()
	r.splitter.emit, r.beforeWait = r.addPiece, r.flush
	for f := range files(paths) {
		if r.ctx.Err() != nil {
			return
		}
		r.file, r.entries = f, 0
		f.order = sync.OnceValue(func() DateOrder { return findDateOrder(r.ctx, r.splitter.settings, f) })
		start := r.decoder.raw.count
		if err := r.readFile(); err != nil {
			r.add(entry{line: 1, err: err})
		} else if r.entries == 0 {
			r.add(entry{err: skipError("no records")})
		}
		if f.size >= 0 {
			r.decoder.raw.count = start + f.size // also when it was not read to its end
		}
	}
	r.flush()
}

func (r *reader) readFile() error {
	switch {
	case r.file.err != nil:
		return unreadable(r.file.err)
	case r.file.skip != "":
		return skipError(r.file.skip)
	}
	return r.split(r.file, r.stdin)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (r *reader) addPiece(p piece) {
	e := entry{line: p.line, item: p.item, size: len(p.text), format: p.format}
	if p.cause != "" {
		e.err = errors.New(p.cause)
	}
	r.chunk.text = append(r.chunk.text, p.text...)
	r.add(e)
}

func (r *reader) add(e entry) {
	e.file = r.file
	r.entries++
	r.chunk.entries = append(r.chunk.entries, e)
	if len(r.chunk.entries) >= chunkEntries || len(r.chunk.text) >= chunkBytes {
		r.flush()
	}
}

func (r *reader) flush() {
	if len(r.chunk.entries) > 0 {
		r.chunk.read = r.decoder.raw.count
		r.send(r.chunk)
		r.chunk = newChunk()
	}
}
