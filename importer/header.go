package importer

import (
	"bytes"
	"encoding/csv"
	"encoding/json/jsontext"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	separators = ",;\t|"
	// maxHeaderBytes bounds a header, with the lines above it.
	maxHeaderBytes = 256 << 10
)

// header is the first row of a CSV, and says how its other rows become records.
type header struct {
	format    *format
	separator rune
	endsInCR  bool
	// folded are the columns' names as they are compared.
	folded []string
	fields []*field
}

// field is a column, or the columns whose dotted names start alike.
type field struct {
	key    []byte // quoted
	column int
	below  []*field
}

// foldName makes "Event Time", "event_time" and "eventTime" the same.
func foldName(name string) string {
	name = strings.TrimSpace(name)
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '@' || r == '.' {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if strings.HasPrefix(name, "_") {
		return "_" + folded
	}
	return folded
}

func newRowReader(in io.Reader, separator rune, f *format) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.TrimLeadingSpace = separator != '\t' && f != exported
	return rows
}

// readHeader returns nil unless the line has the columns of a format.
func (s *settings) readHeader(line []byte) *header {
	for _, separator := range separators {
		if !bytes.ContainsRune(line, separator) {
			continue
		}
		names, err := newRowReader(bytes.NewReader(line), separator, nil).Read()
		if err != nil {
			continue
		}
		for len(names) > 0 && foldName(names[len(names)-1]) == "" {
			names = names[:len(names)-1]
		}
		h := &header{separator: separator}
		present := map[string]bool{}
		for _, name := range names {
			folded := foldName(name)
			outermost, _, _ := strings.Cut(folded, ".")
			h.folded, present[folded], present[outermost] = append(h.folded, folded), true, true
		}
		if i := slices.IndexFunc(s.formats, func(f *format) bool { return f.fits(present, f == s.forced) }); i >= 0 {
			h.format = s.formats[i]
			h.name(names)
			return h
		}
	}
	return nil
}

// fits reports whether a header has the format's columns. A format with no marks, or
// one that was asked for, needs only those of its time and its action.
func (f *format) fits(present map[string]bool, isForced bool) bool {
	var has func(p *path) bool
	has = func(p *path) bool {
		return p == nil || len(p.steps) > 0 && present[foldName(p.steps[0].name)] ||
			slices.ContainsFunc(p.oneOf, func(option path) bool { return has(&option) })
	}
	canRead := func(o option) bool {
		return !slices.ContainsFunc(o.template, func(p part) bool { return !has(p.path) })
	}
	return hasMarks(f.columns, has) || (isForced || f.marks == nil) &&
		slices.ContainsFunc(f.action, canRead) && (f.timeOptional || slices.ContainsFunc(f.time, canRead))
}

// name gives each column its place in the record. A dotted name is a path, unless
// part of it is a column too.
func (h *header) name(names []string) {
	columns := map[string]bool{}
	for _, folded := range h.folded {
		columns[folded] = true
	}
	root, known, repeats := &field{}, map[string]*field{}, map[string]int{}
	for column, name := range names {
		parts := strings.Split(name, ".")
		for i, part := range parts {
			if foldName(part) == "" || i > 0 && columns[foldName(strings.Join(parts[:i], "."))] || i == maxLists {
				parts = []string{name}
				break
			}
		}
		parent, place := root, ""
		for i, part := range parts {
			key, isLast := h.spell(part, column), i == len(parts)-1
			for base := key; isLast && known[place+"\x00"+key] != nil; key = base + "_" + strconv.Itoa(repeats[base]+1) {
				repeats[base]++
			}
			if place += "\x00" + key; known[place] == nil {
				known[place] = &field{key: appendString(nil, key), column: column}
				parent.below = append(parent.below, known[place])
			}
			parent = known[place]
		}
	}
	h.fields = root.below
}

// spell writes a name as the rules do, or else in lower case with underscores.
func (h *header) spell(name string, column int) string {
	folded := foldName(name)
	if folded == "" {
		return "column_" + strconv.Itoa(column+1)
	}
	if spelled := h.format.spellings[folded]; spelled != "" {
		return spelled
	}
	return strings.Join(strings.Fields(strings.ToLower(name)), "_")
}

// isRepeatedBy reports whether a row is the header again, as in files that were joined.
func (h *header) isRepeatedBy(cells []string) bool {
	return slices.EqualFunc(h.folded, cells[:min(len(cells), len(h.folded))], func(folded, cell string) bool {
		return len(cell) <= 2*len(folded)+lookahead && folded == foldName(strings.TrimPrefix(cell, byteOrderMark))
	})
}

// appendRecord writes the cells as a JSON object. An empty cell is a missing field,
// and a cell that holds a JSON object or list is that value.
func appendRecord(text []byte, fields []*field, cells []string) []byte {
	text = append(text, '{')
	for _, f := range fields {
		start := len(text)
		text = append(append(separate(text), f.key...), ':')
		if f.below != nil {
			inner := len(text)
			if text = appendRecord(text, f.below, cells); len(text) == inner+len("{}") {
				text = text[:start]
			}
			continue
		}
		switch cell := strings.TrimSpace(cells[f.column]); {
		case cell == "":
			text = text[:start]
		case (cell[0] == '{' || cell[0] == '[') && jsontext.Value(cell).IsValid():
			text = append(text, cell...)
		default:
			text = appendString(text, cell)
		}
	}
	return append(text, '}')
}

// separate adds a comma, unless an object or a list has just been opened.
func separate(text []byte) []byte {
	if last := text[len(text)-1]; last == '{' || last == '[' {
		return text
	}
	return append(text, ',')
}

// appendString passes on text that is not UTF-8, to be refused with its record.
func appendString(text []byte, value string) []byte {
	if !utf8.ValidString(value) {
		return append(text, "\"\xff\""...)
	}
	text, _ = jsontext.AppendQuote(text, value)
	return text
}
