package importer

import (
	"slices"
	"strings"
	"unicode"

	"github.com/lethe/lethe"
)

// safeIn returns what is safe in one record.
func (f *format) safeIn(s scope) lethe.Format {
	safe := f.safe
	var selected []string
	for i := range f.safeSometimes {
		rule := &f.safeSometimes[i]
		if !rule.when.pass(s) {
			continue
		}
		safe = safe.And(rule.fixed)
		for j := range rule.selected {
			rule.selected[j].visit(s, func(n int32) bool {
				if names := s.record.location(n); !slices.ContainsFunc(names, f.mayBeData) {
					selected = append(selected, dotted(names))
				}
				return true
			})
		}
	}
	if selected != nil {
		safe = safe.And(lethe.NewFormat("", selected...))
	}
	return safe
}

// mayBeData reports a key that must not be listed as safe: the rules do not name it, and
// it could be a person's name, or be read as notation.
func (f *format) mayBeData(key string) bool {
	isOdd := func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return strings.Contains(key, anyKey) || strings.ContainsFunc(key, isOdd) && !f.spelled[key]
}

// credentialsIn returns the members to drop from a record, in order.
func (f *format) credentialsIn(s scope) (members []int32) {
	r := s.record
	add := func(n int32) bool {
		// Flags are kept: "password": true gives nothing away.
		if n > 0 && r.kind(r.nodes[n].parent) == '{' && strings.IndexByte("tfn", r.kind(n)) < 0 {
			members = append(members, n)
		}
		return true
	}
	for i := range f.credentials {
		rule := &f.credentials[i]
		if !rule.when.pass(s) {
			continue
		}
		for n := range r.count() {
			if name := r.nodes[n].name; len(name) < len(rule.names) && containsFold(rule.names[len(name)], name) {
				add(n)
			}
		}
		for j := range rule.paths {
			rule.paths[j].visit(s, add)
		}
	}
	slices.Sort(members)
	return members
}
