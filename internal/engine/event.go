package engine

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Event searches one place in the log.
func (l *Log) Event(ctx context.Context, seq int64, query model.Query) (event model.StoredEvent, found bool, err error) {
	query = model.Query{Text: query.Text, Pseudonyms: query.Pseudonyms, After: max(seq-1, 0), OldestFirst: true, Limit: 1}
	parsed, err := l.parseQuery(query)
	if err != nil {
		return event, false, err
	}
	var fault error
	s := l.newSearch(parsed, query, func(match model.StoredEvent, err error) bool {
		event, found, fault = match, err == nil, err
		return false
	})
	s.last = seq
	if err = s.run(ctx); err == nil {
		err = fault
	}
	return event, found, err
}
