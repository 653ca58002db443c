package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	gzipMagic = "\x1f\x8b"
	// Audit logs shrink 10 to 50 times, and filler as far as deflate can go.
	maxExpansion = 500
	maxDeflation = 1032
	// expansionSpan is the stretch of text over which expansion is measured.
	expansionSpan = 16 << 20
)

var errExpansion = fmt.Errorf("the gzip data expands more than %d times, which no log does", maxExpansion)

// decoder turns a file's bytes into UTF-8 text. Its buffers serve one file
// after another, all of which have the same named encoding or none.
type decoder struct {
	raw      countingReader
	buffered *bufio.Reader
	gzip     gzip.Reader
	// unpacked is what unread decodes. A copy of unread reads from its start, and shares its
	// buffers, which are far larger than a usual request.
	unpacked   struct{ io.Reader }
	unread     *transform.Reader
	transcoder transform.Transformer
}

// open returns the text of raw, and whether it was compressed. With no encoding named,
// bytes that are not UTF-8 pass unchanged, to be refused with the record that holds them.
func (d *decoder) open(raw io.Reader, named encoding.Encoding) (text io.Reader, compressed bool, err error) {
	if d.buffered == nil {
		d.buffered = bufio.NewReaderSize(nil, 128<<10)
		d.transcoder = unicode.BOMOverride(cmp.Or(named, encoding.Nop).NewDecoder())
		d.unread = transform.NewReader(&d.unpacked, d.transcoder)
	}
	d.raw.Reader = raw
	d.buffered.Reset(&d.raw)
	magic, err := d.buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	text = d.buffered
	if compressed = string(magic) == gzipMagic; compressed {
		if d.startsAsBomb() {
			return nil, true, errExpansion
		}
		expanded := &expander{decoder: d, spanStart: d.consumed()}
		if err := d.gzip.Reset(d.buffered); err != nil {
			return nil, true, gzipError(err)
		}
		text = expanded
	}
	d.unpacked.Reader = text
	d.transcoder.Reset()
	return new(*d.unread), compressed, nil
}

// startsAsBomb tries the gzip data that has been read so far, so that a file of filler is
// refused before any of it becomes events.
func (d *decoder) startsAsBomb() bool {
	start, _ := d.buffered.Peek(min(d.buffered.Buffered(), expansionSpan/maxExpansion))
	if len(start)*maxDeflation < expansionSpan || d.gzip.Reset(bytes.NewReader(start)) != nil {
		return false
	}
	_, err := io.CopyN(io.Discard, &d.gzip, expansionSpan)
	return err == nil
}

// consumed counts the bytes used so far, of all files.
func (d *decoder) consumed() int64 { return d.raw.count - int64(d.buffered.Buffered()) }

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

// expander decompresses, and stops a file that expands without end.
type expander struct {
	decoder   *decoder
	spanStart int64
	produced  int64
}

func (e *expander) Read(p []byte) (int, error) {
	if e.produced >= expansionSpan {
		consumed := e.decoder.consumed()
		if e.produced > maxExpansion*(consumed-e.spanStart) {
			return 0, errExpansion
		}
		e.spanStart, e.produced = consumed, 0
	}
	n, err := e.decoder.gzip.Read(p)
	e.produced += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short")
	}
	return fmt.Errorf("the gzip data is damaged (%w)", withoutPath(err))
}
