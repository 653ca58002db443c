package sweep

import (
	"strings"
	"time"
)

// conditions returns those of a row that is due, and of one whose end is unknown.
func (t *target) conditions(cutoff time.Time, withText bool) (due, unreadable string) {
	cutoff = cutoff.UTC().Truncate(time.Microsecond)
	var unset, before, unknown []string
	for _, read := range t.ends {
		end := read(cutoff, withText)
		unset, before, unknown = append(unset, end.unset), append(before, end.before), append(unknown, end.unreadable)
	}
	due = anyOf(before...)
	if len(t.ends) > 1 {
		due = allOf(due, not(anyOf(unknown...)))
	}
	for _, read := range t.orElse {
		fallback := read(cutoff, withText)
		due = anyOf(due, allOf(allOf(unset...), fallback.before))
		unknown = append(unknown, allOf(allOf(unset...), fallback.unreadable))
	}
	// On SQLite the plus keeps other indexes out of the plan, so that a statement
	// reads its span and no more.
	plus := t.choose("", "+")
	return plus + allOf(t.eligible, due), plus + allOf(t.eligible, anyOf(unknown...))
}

func allOf(conditions ...string) string { return joined(conditions, " AND ", always) }
func anyOf(conditions ...string) string { return joined(conditions, " OR ", never) }

// not holds also where the condition is NULL.
func not(condition string) string { return "NOT coalesce(" + condition + ", " + never + ")" }

func joined(conditions []string, operator, empty string) string {
	if len(conditions) == 0 {
		return "(" + empty + ")"
	}
	return "(" + strings.Join(conditions, operator) + ")"
}

// On SQLite, true and false would name a column that is called so.
const always, never = "1 = 1", "1 = 0"
