package query

import (
	"time"

	"github.com/lethe/lethe/internal/model"
)

// Period returns the query's bounds on time, each of which may be zero.
func (q *Query) Period() (since, until time.Time) {
	for _, t := range q.terms {
		switch {
		case t.field != fieldSince && t.field != fieldUntil:
		case (t.field == fieldSince) != t.negate:
			if t.at.After(since) {
				since = t.at.UTC()
			}
		case until.IsZero() || t.at.Before(until):
			until = t.at.UTC()
		}
	}
	return since, until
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
