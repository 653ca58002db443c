package importer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// A preview's memory is bounded by these.
const (
	maxPreviewAliases = 100_000
	maxPreviewFields  = 1000
)

// Preview is what an import would read.
type Preview struct {
	// Events counts the good events, whether or not a log already holds them.
	Events   int64 `json:"events"`
	Rejected int64 `json:"rejected"`
	Skipped  int64 `json:"skipped,omitempty"`
	// Formats counts the events of each format.
	Formats map[string]int64 `json:"formats"`
	// First and Last are the earliest and latest times of the events that have one.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// People are those with the most events first.
	People []Person `json:"people"`
	// Fields are those of each format.
	Fields map[string]Fields `json:"fields"`
	// Partial reports that there were too many people or fields to list them all.
	Partial bool `json:"partial,omitempty"`
}

// Person is someone whom the records name. Any of the aliases erases them.
type Person struct {
	Aliases []lethe.Alias `json:"aliases"`
	Events  int64         `json:"events"`
}

// Fields lists the paths of the values in a format's events, in which "*" is any list
// item or a sealed key. A path is both clear and sealed if that depends on the event.
type Fields struct {
	Clear  []string `json:"clear"`
	Sealed []string `json:"sealed"`
	// Dropped are the names of the credentials.
	Dropped []string `json:"dropped,omitempty"`
}

// DryRun reads and checks paths as [Import] does, and stores nothing.
func DryRun(ctx context.Context, paths []string, options Options) (Preview, error) {
	s := &survey{Formats: map[string]int64{}, byAlias: map[lethe.Alias]*found{}, fields: map[string]*fieldSets{}}
	left, err := run(ctx, paths, options, s)
	s.Rejected, s.Skipped, s.People, s.Fields = left.rejected, left.skipped, []Person{}, map[string]Fields{}
	for _, p := range s.people {
		if p.Aliases != nil {
			s.People = append(s.People, p.Person)
		}
	}
	slices.SortStableFunc(s.People, func(a, b Person) int { return cmp.Compare(b.Events, a.Events) })
	for format, sets := range s.fields {
		s.Fields[format] = Fields{sorted(sets.clear), sorted(sets.sealed), sorted(sets.dropped)}
	}
	return s.Preview, err
}

func sorted(set map[string]bool) []string {
	return append([]string{}, slices.Sorted(maps.Keys(set))...)
}

// survey makes a preview.
type survey struct {
	Preview
	people  []*found
	byAlias map[lethe.Alias]*found
	fields  map[string]*fieldSets
	record  record
	path    []byte
}

type found struct {
	Person
	lastEvent int64
}

type fieldSets struct{ clear, sealed, dropped map[string]bool }

// mask stands for what is sealed. No event holds it in the clear.
const mask = "[sealed:"

func (s *survey) add(_ context.Context, _ *file, e *event) error {
	s.Events++
	if at := e.draft.Time().UTC(); !at.IsZero() {
		if s.First.IsZero() || at.Before(s.First) {
			s.First = at
		}
		if s.Last.IsZero() || at.After(s.Last) {
			s.Last = at
		}
	}
	for _, aliases := range e.draft.People() {
		s.addPerson(aliases)
	}
	sets := s.fields[e.format]
	if sets == nil {
		if len(s.fields) == maxPreviewFields { // an export may name any format
			s.Partial = true
			return nil
		}
		sets = &fieldSets{map[string]bool{}, map[string]bool{}, map[string]bool{}}
		s.fields[e.format] = sets
	}
	s.Formats[e.format]++
	for _, name := range e.dropped {
		s.addField(sets.dropped, []byte(name))
	}
	// The masks may make it too large to parse, and then it adds no fields.
	if s.record.parse([]byte(e.draft.Masked(mask))) == nil {
		s.addFields(sets, 0)
	}
	return nil
}

func (s *survey) flush(context.Context) error { return nil }

// addPerson counts as one person those who share an alias.
func (s *survey) addPerson(aliases []lethe.Alias) {
	var person *found
	for _, alias := range aliases {
		if known := s.byAlias[alias]; person == nil {
			person = known
		} else if known != nil && known != person {
			person = s.join(person, known)
		}
	}
	for _, alias := range aliases {
		if s.byAlias[alias] != nil {
			continue
		}
		if len(s.byAlias) == maxPreviewAliases {
			s.Partial = true
			break
		}
		if person == nil {
			person = &found{}
			s.people = append(s.people, person)
		}
		// These are parts of the event's text, which must not be kept.
		alias.Source, alias.Value = strings.Clone(alias.Source), strings.Clone(alias.Value)
		s.byAlias[alias], person.Aliases = person, append(person.Aliases, alias)
	}
	if person != nil && person.lastEvent != s.Events {
		person.Events, person.lastEvent = person.Events+1, s.Events
	}
}

func (s *survey) join(a, b *found) *found {
	if len(a.Aliases) < len(b.Aliases) {
		a, b = b, a
	}
	for _, alias := range b.Aliases {
		s.byAlias[alias] = a
	}
	a.Aliases, a.Events, b.Aliases = append(a.Aliases, b.Aliases...), a.Events+b.Events, nil
	return a
}

func (s *survey) addFields(sets *fieldSets, n int32) {
	r := &s.record
	switch kind := r.kind(n); {
	case r.raw(n) == `"`+mask+`"`:
		s.addField(sets.sealed, s.path[1:])
	case kind != '{' && kind != '[' && kind != 'n':
		s.addField(sets.clear, s.path[1:])
	}
	above := len(s.path)
	for child := n + 1; child < r.nodes[n].next; child = r.nodes[child].next {
		name := r.nodes[child].name
		if name == mask || r.kind(n) == '[' {
			name = anyKey
		}
		s.path = append(append(s.path[:above], '.'), name...)
		s.addFields(sets, child)
	}
	s.path = s.path[:above]
}

func (s *survey) addField(set map[string]bool, path []byte) {
	const longest = 256
	switch {
	case set[string(path)]:
	case len(set) == maxPreviewFields || len(path) > longest:
		s.Partial = true
	default:
		set[string(path)] = true
	}
}
