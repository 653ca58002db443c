package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/fold"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
)

// Filter returns the conditions that an index can check. Every event that
// matches the query passes them.
func (q *Query) Filter() *index.Filter {
	filter := &index.Filter{Span: index.AllTime}
	var actions []*term
	for i := range q.terms {
		switch t := &q.terms[i]; {
		case t.field == fieldAction:
			actions = append(actions, t)
		case t.field == fieldSince && !t.negate, t.field == fieldUntil && t.negate:
			filter.Span.Earliest = max(filter.Span.Earliest, t.at.UnixMicro())
		case t.field == fieldSince, t.field == fieldUntil:
			filter.Span.Latest = min(filter.Span.Latest, t.at.UnixMicro())
		case !t.negate:
			if terms, ok := t.indexTerms(); ok {
				filter.Terms = append(filter.Terms, terms)
			}
		}
	}
	if len(actions) > 0 {
		filter.Action = func(action string) bool {
			return !slices.ContainsFunc(actions, func(t *term) bool { return t.hasValue(action) == t.negate })
		}
	}
	return filter
}

// indexed says where the index has each field's values, and its subjects.
var indexed = map[field]struct{ values, subjects []index.Field }{
	fieldActor:   {[]index.Field{index.ActorID}, []index.Field{index.ActorSubject}},
	fieldTarget:  {[]index.Field{index.TargetID}, []index.Field{index.TargetSubject}},
	fieldPerson:  {nil, []index.Field{index.ActorSubject, index.TargetSubject, index.OtherSubject}},
	fieldID:      {values: []index.Field{index.ID}},
	fieldOutcome: {values: []index.Field{index.Outcome}},
	fieldStream:  {values: []index.Field{index.Stream}},
	fieldSource:  {values: []index.Field{index.Source}},
}

func (t *term) indexTerms() (terms []index.Term, ok bool) {
	fields, ok := indexed[t.field]
	for _, field := range fields.values {
		terms = append(terms, field.Sealed())
		for _, value := range t.values {
			literal, isLiteral := value.literal()
			if !isLiteral || literal == "" {
				return nil, false
			}
			terms = append(terms, field.Term(literal))
		}
	}
	for _, field := range fields.subjects {
		for subject := range t.subjects {
			terms = append(terms, field.Term(subject))
		}
	}
	return terms, ok
}

// Matches tests an event, whose record gives the owners of its values.
func (q *Query) Matches(event *model.StoredEvent, stored *record.Record) bool {
	for i := range q.terms {
		if t := &q.terms[i]; t.holds(event, stored) == t.negate {
			return false
		}
	}
	return true
}

func (t *term) hasValue(text string) bool {
	return slices.ContainsFunc(t.values, func(value pattern) bool { return value.matches(text) })
}

func (t *term) holds(event *model.StoredEvent, stored *record.Record) bool {
	switch t.field {
	case fieldActor:
		return event.Actor != nil && t.isParty(*event.Actor)
	case fieldTarget:
		return slices.ContainsFunc(event.Targets, t.isParty)
	case fieldPerson:
		return event.Actor != nil && t.subjects[event.Actor.Subject] ||
			slices.ContainsFunc(event.Targets, func(party model.Party) bool { return t.subjects[party.Subject] }) ||
			slices.ContainsFunc(stored.Envelopes, func(envelope record.Envelope) bool {
				return slices.ContainsFunc(envelope.Owners, func(owner string) bool { return t.subjects[owner] })
			})
	case fieldAction:
		return t.hasValue(event.Action)
	case fieldOutcome:
		return t.hasValue(event.Outcome)
	case fieldID:
		return t.hasValue(event.ID)
	case fieldSource:
		return t.hasValue(event.Source)
	case fieldStream:
		return t.hasValue(event.Stream)
	case fieldData:
		return t.hasValueAt(gjson.ParseBytes(event.Data), t.path)
	case fieldContext:
		return t.hasValueAt(gjson.ParseBytes(event.Context), t.path)
	case fieldSince, fieldUntil:
		return event.When().Before(t.at) == (t.field == fieldUntil)
	}
	return t.hasWord(gjson.ParseBytes(event.JSON), true)
}

func (t *term) isParty(party model.Party) bool {
	if party.Subject != "" {
		return t.subjects[party.Subject]
	}
	return t.hasValue(party.ID)
}

// hasValueAt follows a dotted path. Keys may hold dots themselves, and a list is
// searched item by item unless the path picks one by its index.
func (t *term) hasValueAt(value gjson.Result, path string) (found bool) {
	if value.Type != gjson.JSON {
		if value.Type == gjson.String {
			return path == "" && t.hasValue(value.Str)
		}
		return path == "" && value.Exists() && t.hasValue(value.Raw)
	}
	value.ForEach(func(key, item gjson.Result) bool {
		name := key.Str
		if key.Type == gjson.Number {
			name, found = strconv.Itoa(int(key.Num)), t.hasValueAt(item, path)
		}
		if rest, ok := strings.CutPrefix(path, name); ok && !found && path != "" && (rest == "" || rest[0] == '.') {
			found = t.hasValueAt(item, strings.TrimPrefix(rest, "."))
		}
		// With no path left, any value below will do.
		found = found || path == "" && key.Type != gjson.Number && t.hasValueAt(item, "")
		return !found
	})
	return found
}

var addedByLethe = []string{"seq", "stream_version", "recorded_at", "key_lost", "data_version"}

// hasWord searches the values that the caller gave, and not those that Lethe
// added, in which a short word would turn up by chance.
func (t *term) hasWord(value gjson.Result, isEvent bool) (found bool) {
	if value.Type != gjson.JSON {
		return t.hasValue(fold.Text(record.Text(value)))
	}
	value.ForEach(func(key, item gjson.Result) bool {
		switch {
		case !isEvent:
			found = t.hasWord(item, false)
		case key.Str == "actor":
			found = t.partyHasWord(item)
		case key.Str == "targets":
			found = slices.ContainsFunc(item.Array(), t.partyHasWord)
		case key.Str == "id":
			found = t.idHasWord(fold.Text(record.Text(item)))
		case !slices.Contains(addedByLethe, key.Str):
			found = t.hasWord(item, false)
		}
		return !found
	})
	return found
}

func (t *term) partyHasWord(party gjson.Result) (found bool) {
	party.ForEach(func(key, item gjson.Result) bool {
		if key.Str == "subject" {
			found = t.isWhole(fold.Text(item.Str))
		} else {
			found = t.hasWord(item, false)
		}
		return !found
	})
	return found
}

// idHasWord takes an id that is a ULID only whole: Lethe gives those.
func (t *term) idHasWord(folded string) bool {
	if _, err := ulid.ParseStrict(folded); err == nil {
		return t.isWhole(folded)
	}
	return t.hasValue(folded)
}

func (t *term) isWhole(folded string) bool {
	return slices.ContainsFunc(t.values, func(word pattern) bool { return word[1 : len(word)-1].matches(folded) })
}
