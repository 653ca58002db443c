package query

import "time"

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
