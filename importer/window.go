package importer

import (
	"fmt"
	"io"
)

const (
	minRead = 4 << 10
	// maxGap ends a stream that yields no record, since it may never end by itself.
	maxGap = 256 << 20
)

var errGap = fmt.Errorf("no record ends within %d MiB", maxGap>>20)

// place is a position in a window.
type place struct {
	pos    int
	line   int
	indent int  // the white space that starts the line
	fresh  bool // only white space precedes pos on its line
}

// window holds the part of a text that is being looked at.
type window struct {
	place
	in      io.Reader
	endless bool // the text's length is not bounded by a file's size
	buf     []byte
	space   []byte
	gap     int   // bytes read since the last record
	err     error // why nothing more can be read
}

func (w *window) reset(in io.Reader, endless bool) {
	*w = window{line: 1, fresh: true, in: in, endless: endless, space: w.space}
}

// drop forgets the text before pos.
func (w *window) drop() { w.buf, w.pos = w.buf[w.pos:], 0 }

// more adds text to buf, and keeps positions in it valid.
func (w *window) more() bool {
	if w.err == nil && w.endless && w.gap > maxGap {
		w.err = errGap
	}
	if w.err != nil {
		return false
	}
	if cap(w.buf)-len(w.buf) < minRead {
		if len(w.space) < len(w.buf)+len(w.buf)/4+minRead {
			w.space = make([]byte, 2*len(w.buf)+16*minRead)
		}
		w.buf = w.space[:copy(w.space, w.buf)]
	}
	var n int
	n, w.err = io.ReadAtLeast(w.in, w.buf[len(w.buf):cap(w.buf)], 1)
	w.buf = w.buf[:len(w.buf)+n]
	w.gap += n
	return n > 0
}

// has reports whether n bytes follow pos, and reads them if need be.
func (w *window) has(n int) bool {
	for len(w.buf) < w.pos+n {
		if !w.more() {
			return false
		}
	}
	return true
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// passSpace moves past the white space character at pos.
func (w *window) passSpace() {
	if w.buf[w.pos] == '\n' {
		w.line, w.indent, w.fresh = w.line+1, 0, true
	} else if w.fresh {
		w.indent++
	}
	w.pos++
}

// next drops text up to the next character that is not white space.
func (w *window) next() (c byte, ok bool) {
	for w.drop(); w.has(1); w.drop() {
		for w.pos < len(w.buf) && isSpace(w.buf[w.pos]) {
			w.passSpace()
		}
		if w.pos < len(w.buf) {
			w.drop()
			return w.buf[0], true
		}
	}
	return 0, false
}
