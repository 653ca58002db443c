package importer

import (
	"context"
	"io"
	"os"
)

// reader cuts every input into chunks of records, in order.
type reader struct {
	ctx      context.Context
	stdin    io.Reader
	send     func(*chunk)
	decoder  decoder
	splitter splitter
	chunk    *chunk
	file     *file
	entries  int // of the current file
}

func (r *reader) readAll(paths []string) {
	r.chunk = newChunk()
	r.splitter.emit = r.addPiece
	for r.file = range files(paths) {
		if r.ctx.Err() != nil {
			return
		}
		r.entries = 0
		start := r.decoder.raw.count
		if err := r.readFile(); err != nil {
			r.add(entry{line: 1, cause: "cannot be read: " + withoutPath(err).Error()})
		} else if r.entries == 0 {
			r.add(entry{skip: "no records"})
		}
		if r.file.size >= 0 {
			r.decoder.raw.count = start + r.file.size // also when it was not read to its end
		}
	}
	r.flush()
}

func (r *reader) readFile() error {
	if r.file.err != nil {
		return r.file.err
	}
	if r.file.skip != "" {
		r.add(entry{skip: r.file.skip})
		return nil
	}
	raw, isPipe := r.stdin, r.file.size < 0
	if !r.file.isStdin() {
		opened, err := os.Open(r.file.path)
		if err != nil {
			return err
		}
		defer func() { _ = opened.Close() }()
		raw = opened
	}
	text, compressed, err := r.decoder.open(readerFunc(func(p []byte) (int, error) {
		if isPipe {
			r.flush() // the read may block for long
		}
		if err := r.ctx.Err(); err != nil {
			return 0, err
		}
		return raw.Read(p)
	}))
	if err != nil {
		return err
	}
	r.splitter.reset(text, isPipe, isPipe || compressed)
	if c, ok := r.splitter.next(); ok && c != '{' && c != '[' && r.file.mayBeOther() {
		r.add(entry{skip: "not JSON"})
		return nil
	}
	r.splitter.split()
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (r *reader) addPiece(p piece) {
	r.chunk.text = append(r.chunk.text, p.text...)
	r.add(entry{line: p.line, item: p.item, size: len(p.text), cause: p.cause})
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
