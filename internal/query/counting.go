package query

import (
	"slices"
	"strings"
	"time"
)

// IsByActionAndTime reports a query that an event's action and time decide.
func (q *Query) IsByActionAndTime() bool {
	return !slices.ContainsFunc(q.terms, func(t term) bool {
		return t.field != fieldAction && t.field != fieldSince && t.field != fieldUntil
	})
}

// Window returns the times that matching events lie between, without until itself. A
// bound that the query does not set is zero.
func (q *Query) Window() (since, until time.Time) {
	for _, t := range q.terms {
		switch {
		case t.field != fieldSince && t.field != fieldUntil:
		case (t.field == fieldSince) != t.negate:
			if since.IsZero() || t.at.After(since) {
				since = t.at
			}
		case until.IsZero() || t.at.Before(until):
			until = t.at
		}
	}
	return since, until
}

// WithoutWindow returns the text of a sound query without its terms of time.
func WithoutWindow(text string) string {
	var kept []string
	for text = strings.TrimSpace(text); text != ""; {
		var t term
		rest, _ := t.read(text)
		if t.field != fieldSince && t.field != fieldUntil {
			kept = append(kept, text[:len(text)-len(rest)])
		}
		text = strings.TrimSpace(rest)
	}
	return strings.Join(kept, " ")
}

// Quote writes a value so that a term matches exactly it.
func Quote(value string) string {
	if value != "" && !strings.ContainsAny(value, `*,\`) && !strings.ContainsFunc(value, endsName) {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
