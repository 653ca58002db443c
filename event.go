package lethe

import "context"

// Event returns the event with a sequence number, if the log still has it and it matches the
// query's Text. Of the rest of the query, only Pseudonyms applies.
func (l *Log) Event(ctx context.Context, seq int64, query Query) (event StoredEvent, found bool, err error) {
	return l.engine.Event(ctx, seq, query)
}
