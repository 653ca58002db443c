package importer

import (
	"regexp"
	"sync"
)

// format is the table of rules for one system's records. It holds data only;
// draft.go and parties.go apply it. The notation for fields, templates and
// tests is in path.go and template.go.
type format struct {
	name string
	// marks are top-level fields that no other format's records have.
	marks []string
	// wrappers are the fields under which a file lists its records.
	wrappers []string
	// embedded is a field that, where present, holds the record as a JSON string.
	embedded path
	// noEvents describes the documents that lie among the records and are none.
	noEvents choice

	// Only id and outcome may be missing. Except for time, these stay in the
	// clear, so they read safe fields alone.
	id, time, source, action, outcome choice

	// actor's first rule that applies is used.
	actor []party
	// targets' rules are all used. A person is listed once.
	targets []party
	// placeholders stand where a person is not known, and are never aliases.
	placeholders []string

	// safe lists what stays readable after an erasure. It has at most 64 rules.
	safe []fields
	// credentials are dropped, at any depth and in any letter case.
	credentials []fields

	// variants caches a lethe.Format for each set of safe rules that hold.
	variants sync.Map
}

// fields lists names for the records that pass every test.
type fields struct {
	when  tests
	names []string
}

// party finds someone or something in a record.
type party struct {
	// each, if set, applies the rule to every value at these paths. Paths that
	// start with a dot are then relative to that value.
	each []path
	// find, if set, applies the rule to every match in those values. "{.}" is
	// then the text of the match's first group.
	find *regexp.Regexp
	when tests

	// kind is the party's type. All but a person stay in the clear, so they read
	// safe fields alone.
	kind            string
	id, login, name choice
	// owns lists a person's own fields. One that several claim is shared by
	// everyone in the event.
	owns []path
}

const person = "user"
