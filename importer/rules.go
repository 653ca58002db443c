package importer

import (
	"regexp"

	"github.com/lethe/lethe"
)

// Rules say how one system's records become events. The built-in formats are
// written in the same YAML that [ParseRules] reads.
type Rules struct{ format *format }

// format holds a system's rules. docs/import-rules.md describes each under its key in
// YAML; draft.go and parties.go apply them.
type format struct {
	name string
	// A record, or a CSV header, is of this format if it has all the fields of one set.
	marks, columns [][]path
	// lists are the fields under which a file lists its records.
	lists []string
	// embedded holds the record, as JSON or as a string of it, and base is where paths
	// start. Each is used where present.
	embedded, base []path
	// split is a list in which each item is an event.
	split []path
	skip  choice

	// These stay in the clear.
	id, time, account, action, outcome choice
	timeOptional                       bool
	// inUTC is set if a time with no zone is known to be in UTC.
	inUTC bool

	// actor's first rule that applies is used, and targets' rules are all used.
	actor, targets []party
	placeholders   []string

	// safe holds for every record, and safeSometimes depends on the record.
	safe          lethe.Format
	safeSometimes []safeRule
	credentials   []credentialRule

	// spelled holds each name in the rules, and spellings finds one by its folded form.
	spelled   map[string]bool
	spellings map[string]string
}

type safeRule struct {
	when  tests
	fixed lethe.Format
	// selected are the paths that have to be followed in each record.
	selected []path
}

type credentialRule struct {
	when tests
	// names are dropped at any depth and in any letter case. They are kept by length.
	names [][]string
	paths []path
}

// party finds someone or something in a record.
type party struct {
	// each, if set, applies the rule to every value at these paths.
	each []path
	// find, if set, applies it to the first group of every match in a value's text,
	// or in the text that within gives.
	find   *regexp.Regexp
	within choice
	when   tests

	kind                   string
	id, login, name, email choice
	// aliases are all used.
	aliases choice
	owns    []path
}

const person = "user"
