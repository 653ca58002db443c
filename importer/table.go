package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var errRowTooLarge = errors.New("a row is " + causeTooLarge + ", or a quote in it is never closed")

// findHeader looks for a CSV's header among the first lines, and moves past it. If
// there is none, it reports whether any of those lines could start JSON.
func (s *splitter) findHeader() (h *header, mayBeJSON bool) {
	lines := 0 // that are not blank
	for start := 0; lines < maxPreamble && start < maxHeaderBytes && s.has(start+1); {
		end, started := start, false
		for ; s.has(end+1) && s.buf[end] != '\n' && s.buf[end] != '\r' && end < maxHeaderBytes; end++ {
			if c := s.buf[end]; !started && !isSpace(c) {
				if c == '{' || c == '[' && lines == 0 {
					return nil, true
				}
				started, mayBeJSON = true, mayBeJSON || c == '['
				lines++
			}
		}
		h = s.settings.readHeader(s.buf[start:end])
		if start = min(end+1, len(s.buf)); h != nil {
			h.endsInCR = s.has(start+1) && s.buf[end] == '\r' && s.buf[start] != '\n' && s.buf[start] != '\r'
			s.line += bytes.Count(h.withNewlines(s.buf[:start]), []byte("\n"))
			s.buf = s.buf[start:]
			return h, false
		}
	}
	// The JSON reader is also the one to report an empty text, or a failure to read.
	return nil, mayBeJSON || lines == 0 || s.err != nil && !errors.Is(s.err, io.EOF)
}

// splitRows emits a record for each row below the header. The window keeps the text
// of the row being read.
func (s *splitter) splitRows(h *header) {
	rows := newRowReader(readerFunc(func(p []byte) (int, error) {
		if s.pos > maxRecordBytes {
			return 0, errRowTooLarge
		}
		if !s.has(1) {
			return 0, s.err
		}
		n := copy(p, h.withNewlines(s.buf[s.pos:min(s.pos+len(p), len(s.buf))]))
		s.pos += n
		return n, nil
	}), h.separator, h.format)
	var text []byte
	for done := int64(0); ; done = rows.InputOffset() {
		cells, err := rows.Read()
		length := int(rows.InputOffset() - done)
		raw := bytes.TrimLeft(s.buf[:length], "\r\n")
		p := piece{line: s.line + bytes.Count(s.buf[:length-len(raw)], []byte("\n")), format: h.format}
		s.line += bytes.Count(s.buf[:length], []byte("\n"))
		s.buf, s.pos = s.buf[length:], s.pos-length
		if errors.Is(err, csv.ErrBareQuote) { // as in 5" disk, which can be read only one way
			lenient := newRowReader(bytes.NewReader(raw), h.separator, h.format)
			lenient.LazyQuotes = true
			cells, err = lenient.Read()
		}
		switch {
		case errors.Is(err, io.EOF):
			return
		case errors.Is(err, csv.ErrQuote):
			s.reject(p, "the quotes in this row do not pair up"+passedOver(p.line, p.line+bytes.Count(bytes.TrimSpace(raw), []byte("\n"))))
		case err != nil:
			s.reject(p, withoutPath(err).Error()+restNotRead)
			return
		case isBlank(cells) || h.isRepeatedBy(cells):
		case len(cells) < len(h.folded) || !isBlank(cells[len(h.folded):]):
			// Its values could stand under the wrong names, and so be left in the clear.
			s.reject(p, fmt.Sprintf("the header has %d columns, and this row has %d", len(h.folded), len(cells)))
		default:
			if h.format == exported {
				text = appendExported(text[:0], h.fields, cells)
			} else {
				text = appendRecord(text[:0], h.fields, cells)
			}
			p.text, s.gap = text, 0
			s.emit(p)
		}
	}
}

// withNewlines changes text in place, if its lines end as Excel's "CSV (Macintosh)" ends them.
func (h *header) withNewlines(text []byte) []byte {
	if h.endsInCR {
		copy(text, bytes.ReplaceAll(text, []byte("\r"), []byte("\n")))
	}
	return text
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
