package lethetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/typed"
)

// Shorter values turn up by chance: as a number, at all, or inside a longer word.
const (
	minDigits    = 6
	minLetters   = 3
	minSubstring = 8
)

// texts returns the strings and numbers in JSON that could be recognised elsewhere,
// in lower case.
func texts(value gjson.Result) (found []string) {
	if value.Type == gjson.JSON {
		value.ForEach(func(_, item gjson.Result) bool {
			found = append(found, texts(item)...)
			return true
		})
		return found
	}
	text := strings.ToLower(value.String())
	if value.IsBool() || text == lethe.Redacted || len(text) < minLetters || len(text) < minDigits && !strings.ContainsFunc(text, unicode.IsLetter) {
		return nil
	}
	return []string{text}
}

// shows reports whether a text holds a value. Both are in lower case.
func shows(text, value string) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for from := 0; ; from++ {
		at := strings.Index(text[from:], value)
		if at < 0 {
			return false
		}
		from += at
		if len(value) >= minSubstring || !inWord(utf8.DecodeLastRuneInString(text[:from])) && !inWord(utf8.DecodeRuneInString(text[from+len(value):])) {
			return true
		}
	}
}

// personal is the personal values that events held, by their text.
type personal struct {
	values map[string]*personalValue
	// clear are texts that an event also holds unsealed, such as an owner's id. In a
	// column they prove nothing.
	clear  map[string]bool
	erased map[string]bool
}

type personalValue struct {
	text, source string
	owners       map[string]bool
}

func (p *personal) add(value gjson.Result, owner, source string) {
	for _, text := range texts(value) {
		if p.values[text] == nil {
			p.values[text] = &personalValue{text, source, map[string]bool{}}
		}
		p.values[text].owners[owner] = true
	}
}

func plain(text string) gjson.Result { return gjson.Result{Type: gjson.String, Str: text} }

func (p *personal) addClear(values ...string) {
	for _, value := range values {
		p.clear[strings.ToLower(value)] = true
	}
}

// learn notes an event's personal values, and returns the subjects that it names.
func (p *personal) learn(event lethe.StoredEvent) (subjects []string) {
	source := func(field string) string { return fmt.Sprintf("%s of %q", field, event.Action) }
	p.addClear(event.ID, event.Source, event.Action, event.Outcome)
	p.addClear(strings.Split(event.Stream, "/")...)
	party := func(role string, party lethe.Party) {
		if party.Subject == "" {
			p.addClear(party.ID, party.Login, party.Name)
			return
		}
		subjects = append(subjects, party.Subject)
		p.add(plain(party.ID), party.Subject, source(role+".ID"))
		p.add(plain(party.Login), party.Subject, source(role+".Login"))
		p.add(plain(party.Name), party.Subject, source(role+".Name"))
		p.add(plain(party.Email), party.Subject, source(role+".Email"))
		p.add(gjson.ParseBytes(party.Personal), party.Subject, source(role+".Personal"))
	}
	if event.DataVersion > 0 {
		p.learnData(event, gjson.ParseBytes(event.Data), "")
	}
	if event.Actor != nil {
		if party("Actor", *event.Actor); event.Actor.Subject != "" {
			p.add(gjson.ParseBytes(event.Context), event.Actor.Subject, source("Context"))
		}
	}
	for _, target := range event.Targets {
		party("Targets", target)
	}
	return subjects
}

func (p *personal) learnData(event lethe.StoredEvent, value gjson.Result, path string) {
	switch at := slices.IndexFunc(event.Sealed, func(sealed lethe.SealedValue) bool { return sealed.Path == path }); {
	case at >= 0:
		p.add(value, event.Sealed[at].Subject, fmt.Sprintf("field %s of %q", path, event.Action))
	case value.Type == gjson.JSON:
		value.ForEach(func(key, item gjson.Result) bool {
			p.learnData(event, item, typed.ExtendPath(path, key))
			return true
		})
	default:
		p.addClear(value.String())
	}
}

// isClear also takes a short value for clear if it is a word of a clear text, as
// "ana" is of the id "user-ana".
func (p *personal) isClear(text string) bool {
	return p.clear[text] || len(text) < minSubstring && slices.ContainsFunc(slices.Collect(maps.Keys(p.clear)), func(clear string) bool { return shows(clear, text) })
}

// in returns the values that a cell shows. One that is part of a longer one there is
// left out: "Ana" may be someone else than "Ana Silva".
func (p *personal) in(cell string) (found []*personalValue) {
	cell = strings.ToLower(cell)
	var shown []string
	for text := range p.values {
		if shows(cell, text) && !p.isClear(text) {
			shown = append(shown, text)
		}
	}
	slices.Sort(shown)
	for _, text := range shown {
		if !slices.ContainsFunc(shown, func(longer string) bool { return longer != text && strings.Contains(longer, text) }) {
			found = append(found, p.values[text])
		}
	}
	return found
}

// misplaced says what is wrong with a value in a row's column, if anything.
func (p *personal) misplaced(value *personalValue, table tableDump, row []cell, column string) string {
	at := slices.IndexFunc(table.Personal, func(declared lethe.PersonalColumns) bool { return slices.Contains(declared.Columns, column) })
	if at < 0 {
		return fmt.Sprintf("holds the personal %s, and is not declared: list it in the Personal of projection %q, or keep the value out of it", value.source, table.Projection)
	}
	subjectColumn := table.Personal[at].Subject
	switch subject := row[slices.Index(table.Columns, subjectColumn)].text; {
	case !value.owners[subject]:
		return fmt.Sprintf("holds %s, whose owner is not the subject in column %s: set that from the event's Subject or SubjectOf, and give each owner columns of their own", value.source, subjectColumn)
	case p.erased[subject]:
		return fmt.Sprintf("still holds %s after its owner's erasure: write it only together with column %s", value.source, subjectColumn)
	}
	return ""
}
