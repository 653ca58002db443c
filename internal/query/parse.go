// Package query parses the search language, and matches events against it.
package query

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lethe/lethe/internal/fold"
	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// MaxBytes is the longest query.
const MaxBytes = 16 << 10

type field string

const (
	fieldWord    field = ""
	fieldActor   field = "actor"
	fieldTarget  field = "target"
	fieldPerson  field = "person"
	fieldAction  field = "action"
	fieldOutcome field = "outcome"
	fieldID      field = "id"
	fieldSource  field = "source"
	fieldStream  field = "stream"
	fieldData    field = "data"
	fieldContext field = "context"
	fieldSince   field = "since"
	fieldUntil   field = "until"
)

func (f field) namesParty() bool { return f == fieldActor || f == fieldTarget || f == fieldPerson }

// Query is a parsed query. Before it is used, [Query.Resolve] must have told it
// who its names are.
type Query struct{ terms []term }

type term struct {
	field  field
	negate bool
	// path leads below data or context.
	path string
	// values are alternatives.
	values []pattern
	// at is the time of since or until.
	at time.Time
	// subjects are those of the people that values name.
	subjects map[string]bool
}

// pattern is the literal texts between a value's wildcards.
type pattern []string

func (p pattern) literal() (string, bool) { return p[0], len(p) == 1 }

func (p pattern) matches(text string) bool {
	if literal, ok := p.literal(); ok {
		return text == literal
	}
	text, ok := strings.CutPrefix(text, p[0])
	for _, middle := range p[1 : len(p)-1] {
		if ok {
			_, text, ok = strings.Cut(text, middle)
		}
	}
	return ok && strings.HasSuffix(text, p[len(p)-1])
}

// Parse reads a query. A period in since or until counts back from now. Its
// errors name a term by its number, because what was typed may be personal.
func Parse(text string, now time.Time) (*Query, error) {
	if len(text) > MaxBytes {
		return nil, model.Invalidf("the query is over the limit of 16 KiB")
	}
	if !utf8.ValidString(text) {
		return nil, model.Invalidf("the query is not valid UTF-8")
	}
	query := &Query{}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var t term
		var problem string
		if text, problem = t.read(text); problem == "" {
			problem = t.check(now)
		}
		if problem != "" {
			return nil, model.Invalidf("term %d of the query %s", len(query.terms)+1, problem)
		}
		query.terms = append(query.terms, t)
	}
	return query, nil
}

// read takes one term from the start of text.
func (t *term) read(text string) (rest, problem string) {
	text, t.negate = strings.CutPrefix(text, "-")
	if name, value, found := strings.Cut(text, ":"); found && !strings.ContainsFunc(name, endsName) {
		root, path, _ := strings.Cut(name, ".")
		switch known := field(strings.ToLower(root)); {
		case known == fieldData || known == fieldContext:
			t.field, t.path, text = known, path, value
		case root == name && known.isSimple():
			t.field, text = known, value
		case looksLikeField(name, text):
			return "", "has the unknown field " + `"` + root + `"` + ": use actor, target, person, action, outcome, id, source, stream, " +
				"data.PATH, context.PATH, since or until, or put the term in quotes to search for it as text"
		}
	}
	return t.readValues(text)
}

func endsName(r rune) bool { return r == '"' || unicode.IsSpace(r) }

func (f field) isSimple() bool {
	switch f {
	case fieldAction, fieldOutcome, fieldID, fieldSource, fieldStream, fieldSince, fieldUntil:
		return true
	}
	return f.namesParty()
}

// looksLikeField tells a mistyped field from a URL or an IP address.
func looksLikeField(name, text string) bool {
	word, _, _ := strings.Cut(text, " ")
	isName := name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' && r != '.' })
	return isName && !strings.HasPrefix(word[len(name):], "://") && !mention.HasIP(fold.Text(word))
}

func (t *term) readValues(text string) (rest, problem string) {
	var current pattern
	var literal strings.Builder
	quoted, wasQuoted, escaped := false, false, false
	endLiteral := func() {
		current = append(current, literal.String())
		literal.Reset()
	}
	endValue := func() {
		if endLiteral(); len(current) == 1 && current[0] == "" && !wasQuoted {
			problem = "has an empty value"
		}
		t.values, current, wasQuoted = append(t.values, current), nil, false
	}
	for at, r := range text {
		switch {
		case escaped:
			escaped = false
			literal.WriteRune(r)
		case quoted && r == '\\' && (strings.HasPrefix(text[at+1:], `"`) || strings.HasPrefix(text[at+1:], `\`)):
			escaped = true
		case r == '"':
			quoted, wasQuoted = !quoted, true
		case quoted:
			literal.WriteRune(r)
		case r == '*':
			endLiteral()
		case r == ',':
			endValue()
		case unicode.IsSpace(r):
			endValue()
			return text[at:], problem
		default:
			literal.WriteRune(r)
		}
	}
	if endValue(); quoted {
		problem = "has a quote that is not closed"
	}
	return "", problem
}

// check finishes a term whose values have been read.
func (t *term) check(now time.Time) (problem string) {
	switch {
	case t.field == fieldSince || t.field == fieldUntil:
		text, isLiteral := t.values[0].literal()
		var ok bool
		if t.at, ok = parseMoment(text, now); !ok || !isLiteral || len(t.values) > 1 {
			return "needs one date (2026-01-01), time (2026-01-01T09:30:00Z) or period (7d) after " + string(t.field)
		}
	case t.field == fieldWord:
		for i, value := range t.values {
			for j := range value {
				value[j] = fold.Text(value[j])
			}
			t.values[i] = append(append(pattern{""}, value...), "")
		}
	case t.field.namesParty():
		for _, value := range t.values {
			if _, isLiteral := value.literal(); !isLiteral {
				return "has a wildcard, but " + string(t.field) + " takes whole ids, logins and addresses; search for part of one as a bare word"
			}
		}
	}
	return ""
}

func parseMoment(text string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	period, err := model.ParsePeriod(text)
	return now.Add(-time.Duration(period)), err == nil && period != 0
}

// Person returns the query for every event that names a subject of each of some sets.
func Person(sets ...[]string) *Query {
	query := &Query{}
	for _, subjects := range sets {
		t := term{field: fieldPerson, subjects: map[string]bool{}}
		for _, subject := range subjects {
			t.subjects[subject] = true
		}
		query.terms = append(query.terms, t)
	}
	return query
}

// Stream returns the query for the events of a stream.
func Stream(name string) *Query {
	return &Query{[]term{{field: fieldStream, values: []pattern{{name}}}}}
}

// Resolve asks which subjects each name in the query stands for.
func (q *Query) Resolve(subjectsOf func(name string) ([]string, error)) error {
	for i := range q.terms {
		t := &q.terms[i]
		if !t.field.namesParty() || len(t.values) == 0 {
			continue
		}
		t.subjects = map[string]bool{}
		for _, value := range t.values {
			subjects, err := subjectsOf(value[0])
			if err != nil {
				return err
			}
			for _, subject := range subjects {
				t.subjects[subject] = true
			}
		}
	}
	return nil
}
