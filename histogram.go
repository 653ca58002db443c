package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Counting events.
type (
	// Histogram counts the events that match a query, by time and by action.
	Histogram = model.Histogram
	// HistogramOptions adjust a histogram.
	HistogramOptions = model.HistogramOptions
	// ActionCount is the number of events with one action.
	ActionCount = model.ActionCount
)

// Histogram counts the events that [Log.Search] would find for the query's Text and
// Pseudonyms. It goes from the newest back, and estimates nothing: if it reaches its bound,
// it says which events it has not counted.
func (l *Log) Histogram(ctx context.Context, query Query, options HistogramOptions) (Histogram, error) {
	return l.engine.Histogram(ctx, query, options)
}
