package lethe

import (
	"context"
	"iter"

	"github.com/lethe/lethe/internal/model"
)

// Searches.
type (
	// Query selects events.
	Query = model.Query
	// QuerySummary is what may be recorded of a query.
	QuerySummary = model.QuerySummary
)

// Sealed is what a sealed value reads as in a search with Query.Pseudonyms.
const Sealed = model.Sealed

// Search yields the events that match, from the database and the archive.
//
// An event that is damaged is yielded as an error that matches [ErrDamaged],
// with its Seq and Cursor set, and the search goes on if the loop does. Any
// other error comes with a zero event and ends the search.
func (l *Log) Search(ctx context.Context, query Query) iter.Seq2[StoredEvent, error] {
	return l.engine.Search(ctx, query)
}

// Event returns the event with a sequence number, if the log still has it and it matches the
// query's Text. Of the rest of the query, only Pseudonyms applies.
func (l *Log) Event(ctx context.Context, seq int64, query Query) (event StoredEvent, found bool, err error) {
	return l.engine.Event(ctx, seq, query)
}

// SummarizeQuery refuses a query that [Log.Search] would, and otherwise describes it.
func (l *Log) SummarizeQuery(ctx context.Context, query Query) (QuerySummary, error) {
	return l.engine.SummarizeQuery(ctx, query)
}
