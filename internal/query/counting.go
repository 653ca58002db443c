package query

import (
	"slices"
	"strings"
)

// IsByActionAndTime reports a query that an event's action and time decide.
func (q *Query) IsByActionAndTime() bool {
	return !slices.ContainsFunc(q.terms, func(t term) bool {
		return t.field != fieldAction && t.field != fieldSince && t.field != fieldUntil
	})
}

// Quote writes a value so that a term matches exactly it.
func Quote(value string) string {
	if value != "" && !strings.ContainsAny(value, `*,\`) && !strings.ContainsFunc(value, endsName) {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
