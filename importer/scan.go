package importer

import (
	"fmt"
	"math"

	"github.com/lethe/lethe"
)

const (
	// maxRecordBytes leaves room for white space and credentials, which do not
	// count against an event's limit.
	maxRecordBytes = 4 * lethe.MaxEventBytes
	// maxScanDepth leaves records near the limit for a draft to judge.
	maxScanDepth = 2 * lethe.MaxDepth
)

var (
	causeTooLarge = fmt.Sprintf("larger than the limit of %d MiB an event", lethe.MaxEventBytes>>20)
	causeTooDeep  = fmt.Sprintf("nested deeper than the limit of %d levels", lethe.MaxDepth)
)

// ending says how the scan of a value ended.
type ending int

const (
	closed  ending = iota // at the value's last bracket or quote
	wrapped               // just inside the list of a wrapper
	broken                // at something that no JSON value holds
	cut                   // at the end of the text
)

// scan finds where a value ends by its quotes and brackets alone. That is much
// cheaper than parsing, needs no memory for a value past the limits, and gets
// past most records that are not valid. The value starts at the window's start.
type scan struct {
	settings *settings
	mayWrap  bool
	depth    int
	closers  [maxScanDepth]byte
	last     byte // the last character outside strings that is not white space
	// The last string, which is a member's name when a value follows it.
	nameStart, nameEnd int
	// limit is the limit that the value went past. Its text is then not kept.
	limit string
	// reach is the deepest indentation at which a new record may start.
	reach int
	// resume is the first later line that could start a record, if its line is
	// not 0, and lastLine is the last line with text before that one.
	resume   place
	lastLine int
}

func (s *scan) start(w *window, mayWrap bool) {
	s.mayWrap, s.depth, s.last, s.limit = mayWrap, 0, 0, ""
	s.nameStart, s.nameEnd = 0, 0
	s.reach, s.resume, s.lastLine = math.MaxInt, place{}, w.line
	w.fresh = false
}

func (s *scan) run(w *window) ending {
	for {
		if w.pos == len(w.buf) && !s.refill(w) {
			return cut
		}
		c := w.buf[w.pos]
		if isSpace(c) {
			if c == '\n' && s.depth == 1 && s.last == '{' {
				s.reach = w.indent // pretty-printed: deeper lines are its own
			}
			w.passSpace()
			continue
		}
		if w.fresh && s.startLine(w) && s.limit != "" {
			return broken
		}
		w.pos++
		switch c {
		case '"':
			if end := s.passString(w); end != closed || s.depth == 0 {
				return end
			}
		case '{', '[':
			if c == '[' && s.atWrapper(w) {
				return wrapped
			}
			if !s.open(c) {
				return broken
			}
		case '}', ']':
			if s.depth--; s.depth < maxScanDepth && s.closers[s.depth] != c {
				return broken
			}
			if s.depth == 0 {
				return closed
			}
		}
		s.last = c
	}
}

// refill reads on, unless a value past a limit has run into the next record.
func (s *scan) refill(w *window) bool {
	if w.pos > maxRecordBytes && s.limit == "" {
		s.limit = causeTooLarge
	}
	if s.limit != "" {
		if s.resume.line != 0 {
			return false
		}
		w.drop()
	}
	return w.more()
}

// startLine looks at a line's first character, and reports whether this line or
// an earlier one could start another record.
func (s *scan) startLine(w *window) bool {
	if s.resume.line == 0 {
		if c := w.buf[w.pos]; w.indent <= s.reach && c != '"' && c != ',' && c != '}' && c != ']' {
			s.resume = w.place
		} else {
			s.lastLine = w.line
		}
	}
	w.fresh = false
	return s.resume.line != 0
}

// open enters a list or an object, if one can start here.
func (s *scan) open(bracket byte) bool {
	if s.depth >= maxScanDepth {
		s.limit = causeTooDeep
		s.depth++
		return true
	}
	inList := s.depth > 0 && s.closers[s.depth-1] == ']'
	fits := s.depth == 0 || s.last == ':' || inList && (s.last == '[' || s.last == ',')
	s.closers[s.depth] = bracket + ('}' - '{') // the same distance as from [ to ]
	s.depth++
	// Within a line, go on to the closing bracket: records may follow it.
	return fits || s.resume.line == 0
}

var stopsString = [256]bool{'"': true, '\\': true, '\n': true}

func (s *scan) passString(w *window) ending {
	s.nameStart = w.pos
	for escaped := false; w.pos < len(w.buf) || s.refill(w); {
		buf, i := w.buf, w.pos
		if escaped && buf[i] != '\n' {
			i++
		}
		for i < len(buf) && !stopsString[buf[i]] {
			i++
		}
		w.pos, escaped = i, false
		if i == len(buf) {
			continue
		}
		if buf[i] == '\n' {
			return broken
		}
		w.pos++
		if escaped = buf[i] == '\\'; !escaped {
			s.nameEnd = i
			return closed
		}
	}
	return cut
}

// atWrapper reports whether the list that has just opened holds the records of
// a wrapper, and is not a field of a record.
func (s *scan) atWrapper(w *window) bool {
	return s.mayWrap && s.depth == 1 && s.last == ':' && s.limit == "" &&
		s.settings.isList(w.buf[s.nameStart:s.nameEnd]) && !s.settings.isRecord(w.buf[:w.pos])
}
