package query

import (
	"strings"
	"time"

	"github.com/lethe/lethe/internal/model"
)

// Period is [Query.Window] as a bundle states it: in UTC, and from no earlier than the year 1.
func (q *Query) Period() (since, until time.Time) {
	if since, until = q.Window(); since.Before(time.Time{}) {
		since = time.Time{}
	}
	return since.UTC(), until.UTC()
}

// ParseBound reads what may follow since or until, and names it in an error. Empty is no bound.
func ParseBound(name, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, ok := parseMoment(text, now)
	if !ok {
		return time.Time{}, model.Invalidf("%s takes a date (2026-01-01), a time (2026-01-01T09:30:00Z) or a period ago (7d)", name)
	}
	return at, nil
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
