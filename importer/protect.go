package importer

import (
	"slices"
	"strings"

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
				// The record's own keys must not be read as notation.
				if names := s.record.location(n); !slices.ContainsFunc(names, isNotation) {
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

func isNotation(key string) bool { return strings.ContainsAny(key, "*\\\x00") }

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
