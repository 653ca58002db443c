// Package display shows results to people: tables, progress, and users' text
// made safe for a terminal.
package display

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// acts reports whether a terminal would obey a character rather than show it.
func acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape returns text as one line that cannot steer a terminal. The escapes are
// JSON's, so that a line of JSON keeps its meaning.
func Escape(text string) string {
	if !strings.ContainsFunc(text, acts) && utf8.ValidString(text) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			escaped.WriteString(`\n`)
		case r == '\r':
			escaped.WriteString(`\r`)
		case r == '\t':
			escaped.WriteString(`\t`)
		case acts(r):
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// EscapeLines is [Escape] for text whose line feeds are meant.
func EscapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}

// Escaping returns a writer that applies [EscapeLines]. Each write must hold
// whole characters.
func Escaping(w io.Writer) io.Writer { return escaping{w} }

type escaping struct{ w io.Writer }

func (e escaping) Write(text []byte) (int, error) {
	if _, err := io.WriteString(e.w, EscapeLines(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}
