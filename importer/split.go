package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

const (
	// maxLists bounds lists and wrappers inside one another.
	maxLists = 8
	// maxPreamble is how many lines without JSON show that a file is not JSON.
	maxPreamble = 100
	// lookahead bounds a number or literal, and what is checked after a record.
	lookahead = 64

	byteOrderMark = "\ufeff"

	causeNotJSON   = "not valid JSON"
	causeNotObject = "not a JSON object"
	causeUnknown   = "neither JSON nor a CSV whose header has columns for the time and the action; " +
		"describe it with --rules, or name its encoding with --encoding"
	restNotRead = "; the rest of the file was not read"
)

// piece is one record's text, or the cause of a rejection.
type piece struct {
	line  int
	item  int    // its place in a list, from 1, or 0
	text  []byte // valid until the next piece
	cause string
	// format is set for a row of a CSV, whose header has told it.
	format *format
}

type list struct {
	wrapper bool
	items   int
}

// splitter cuts a text into records. They may follow one another, on lines of
// their own or not, and may stand in lists or in a wrapper's list.
type splitter struct {
	window
	settings *settings
	scan     scan
	emit     func(piece)
	live     bool // reading on may block for long
	lists    []list
	// adrift is set once a broken record has left the open lists unknown.
	adrift   bool
	sawJSON  bool
	preamble int
}

func (s *splitter) reset(in io.Reader, live, endless bool) {
	s.window.reset(in, endless)
	s.live, s.lists, s.adrift, s.sawJSON, s.preamble = live, s.lists[:0], false, false, 0
}

// split emits every piece of the text. It emits nothing, and reports false, if the
// text is neither JSON nor a CSV with the columns of a format. A text that may be
// something else, such as a README with an example, is JSON only if it starts so.
func (s *splitter) split(mayBeOther bool) bool {
	s.scan.settings = s.settings
	header, mayBeJSON := s.findHeader()
	if header != nil {
		s.splitRows(header)
		return true
	}
	if c, ok := s.next(); !mayBeJSON || mayBeOther && ok && c != '{' && c != '[' {
		return false
	}
	s.splitJSON()
	return true
}

func (s *splitter) splitJSON() {
	for c, ok := s.next(); ok; c, ok = s.next() {
		inList := len(s.lists) > 0
		switch {
		case c == '{':
			s.sawJSON = true
			s.value()
		case c == ',', !inList && s.adrift && (c == ']' || c == '}'):
			s.pos, s.fresh = 1, false
		case c == '[' && !inList:
			s.pos, s.fresh = 1, false
			s.lists = append(s.lists, list{})
		case c == ']' && inList:
			s.closeList()
		case inList && (c == '[' || c == '"'):
			s.value()
		case c == byteOrderMark[0] && s.has(3) && bytes.HasPrefix(s.buf, []byte(byteOrderMark)):
			s.pos = len(byteOrderMark) // files that were joined
		default:
			s.stray()
		}
		if !s.sawJSON && s.preamble >= maxPreamble {
			s.reject(piece{line: s.line}, fmt.Sprintf("no JSON in the first %d lines", maxPreamble)+restNotRead)
			return
		}
	}
	if !errors.Is(s.err, io.EOF) {
		s.reject(piece{line: s.line}, withoutPath(s.err).Error()+restNotRead)
	} else if len(s.lists) > 0 {
		s.reject(piece{line: s.line}, "the file ends before its list of records is closed")
	}
}

// begin starts the piece at the window's start.
func (s *splitter) begin() piece {
	p := piece{line: s.line}
	if n := len(s.lists); n > 0 {
		s.lists[n-1].items++
		p.item = s.lists[n-1].items
	}
	s.scan.start(&s.window, s.buf[0] == '{' && len(s.lists) < maxLists)
	return p
}

func (s *splitter) reject(p piece, cause string) {
	p.cause, s.gap = cause, 0
	s.emit(p)
}

// value reads a record, the start of a wrapper, or a list's other item.
func (s *splitter) value() {
	p := s.begin()
	end := s.scan.run(&s.window)
	switch {
	case end == wrapped:
		s.lists = append(s.lists, list{wrapper: true})
	case end != closed:
		s.passOver(p, end, causeNotJSON)
	case s.scan.limit != "":
		s.reject(p, s.scan.limit)
	case s.pos > maxRecordBytes:
		s.reject(p, causeTooLarge)
	case s.buf[0] != '{':
		s.reject(p, causeNotObject)
	case len(s.lists) == 0 && !s.adrift && s.closedEarly():
		s.passOver(p, broken, causeNotJSON)
	default:
		p.text, s.gap = s.buf[:s.pos], 0
		s.emit(p)
	}
}

// closedEarly reports whether the line goes on with something other than a
// record. A stray brace must not make an event of the first part of a line.
func (s *splitter) closedEarly() bool {
	for n := 1; n <= lookahead; n++ {
		if s.live && s.pos+n > len(s.buf) || !s.has(n) {
			break
		}
		switch s.buf[s.pos+n-1] {
		case ' ', '\t', '\r', ',':
		case '\n', '{', '[', byteOrderMark[0]:
			return false
		default:
			return true
		}
	}
	return false
}

// closeList reads a list's closing bracket, and the rest of its wrapper.
func (s *splitter) closeList() {
	ended := s.lists[len(s.lists)-1]
	s.lists = s.lists[:len(s.lists)-1]
	if !ended.wrapper {
		s.pos, s.fresh = 1, false
		return
	}
	// The members after the list are scanned as an object of their own.
	s.buf[0] = '{'
	p := piece{line: s.line}
	s.scan.start(&s.window, true)
	switch end := s.scan.run(&s.window); {
	case end == wrapped:
		s.lists = append(s.lists, list{wrapper: true})
	case end != closed:
		s.passOver(p, end, causeNotJSON)
	case s.scan.limit != "":
		s.reject(p, s.scan.limit)
	case s.settings.isRecord(s.buf[:s.pos]):
		s.reject(p, "a record's fields stand beside a list of records")
	}
}

// stray rejects what starts as no record does.
func (s *splitter) stray() {
	p := s.begin()
	s.preamble++
	if p.item > 0 {
		s.has(lookahead)
		n := bytes.IndexAny(s.buf[:min(lookahead, len(s.buf))], ",] \t\r\n")
		if n > 0 && gjson.ValidBytes(s.buf[:n]) {
			s.pos = n
			s.reject(p, causeNotObject)
			return
		}
	}
	s.passOver(p, broken, causeNotObject)
}

// passOver rejects a broken value, and goes on at the first later line that
// could start a record. The cause says how much was passed over.
func (s *splitter) passOver(p piece, end ending, cause string) {
	if end == cut && s.scan.resume.line == 0 {
		cause = "the file ends inside this record"
	}
	if s.scan.limit != "" {
		cause = s.scan.limit
	}
	for s.scan.resume.line == 0 && s.nextLine() {
		s.scan.startLine(&s.window)
	}
	switch {
	case s.scan.resume.line == 0 && !errors.Is(s.err, io.EOF):
		cause, s.err = withoutPath(s.err).Error()+restNotRead, io.EOF
	case s.scan.lastLine > p.line:
		cause += passedOver(p.line, s.scan.lastLine)
	case p.item > 0 && end != cut:
		cause += "; the rest of the line was passed over"
	}
	if s.scan.resume.line != 0 {
		s.place = s.scan.resume
	}
	s.adrift = s.adrift || len(s.lists) > 0 && s.sawJSON
	s.lists = s.lists[:0]
	s.reject(p, cause)
}

func passedOver(first, last int) string {
	if first == last {
		return ""
	}
	return fmt.Sprintf("; lines %d to %d were passed over", first, last)
}

// nextLine drops text up to the first character of the next line that has one.
func (s *splitter) nextLine() bool {
	for s.has(1) {
		if n := bytes.IndexByte(s.buf[s.pos:], '\n'); n >= 0 {
			s.pos += n
			_, ok := s.next()
			return ok
		}
		s.pos = len(s.buf)
		s.drop()
	}
	return false
}
