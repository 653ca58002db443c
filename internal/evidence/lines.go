package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxLineBytes is the most that a segment can hold, and so more than any record.
const maxLineBytes = 128 << 20

// lines reads a bundle byte for byte.
type lines struct {
	in     *bufio.Reader
	number int64
}

// checkStart names what is wrong with a file before any long line of it is read.
func (l *lines) checkStart() error {
	start, err := l.in.Peek(len(headerStart))
	switch {
	case string(start) == headerStart:
		return nil
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("reading the bundle: %w", err)
	case len(start) == 0:
		return faultf("the bundle is empty")
	case bytes.HasPrefix(start, []byte("\ufeff")) || start[0] >= 0xfe || bytes.IndexByte(start[:min(2, len(start))], 0) >= 0:
		return resaved("a byte order mark or another encoding")
	}
	return faultf("it is not a bundle: one starts with %s, with nothing before it, and is not compressed", headerStart)
}

func resaved(how string) error {
	return faultf("the bundle was saved again as text, with %s, so it is not what was signed; copy the original unchanged, or export it with -o", how)
}

// next returns a line with its line feed.
func (l *lines) next() ([]byte, error) {
	l.number++
	// Growing one buffer would take several times a long line's memory.
	var parts [][]byte
	for length := 0; length <= maxLineBytes; {
		part, err := l.in.ReadSlice('\n')
		parts, length = append(parts, bytes.Clone(part)), length+len(part)
		switch {
		case bytes.IndexByte(part, '\r') >= 0:
			return nil, resaved("other line ends")
		case err == nil && len(parts) == 1:
			return parts[0], nil
		case err == nil:
			return bytes.Join(parts, nil), nil
		case errors.Is(err, io.EOF):
			return nil, faultf("the bundle is cut short, in line %d: it must end with its signature and a line feed", l.number)
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, fmt.Errorf("reading the bundle: %w", err)
		}
	}
	return nil, l.faultf("is over the limit of 128 MiB")
}

func (l *lines) checkEnd() error {
	if _, err := l.in.ReadByte(); err == nil {
		return l.faultf("is its signature, and something was added after it")
	} else if !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading the bundle: %w", err)
	}
	return nil
}

func (l *lines) faultf(format string, args ...any) error {
	return faultf("line %d of the bundle %s", l.number, fmt.Sprintf(format, args...))
}
