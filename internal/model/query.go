package model

// Query selects events.
type Query struct {
	// Text is a query such as "actor:ana@example.org action:member.*". Empty
	// matches every event.
	Text string
	// OldestFirst reverses the order, which is by sequence number, newest first.
	OldestFirst bool
	// Limit ends the search after so many events. Zero means all.
	Limit int
	// Cursor is the Cursor of the last event already seen.
	Cursor string
	// After leaves out the events up to this sequence number.
	After int64
	// Pseudonyms opens nothing that is sealed. Such a value reads [Sealed] and matches
	// nothing, and people are named by their subject ids alone, so that the search
	// cannot confirm a guess.
	Pseudonyms bool
	// Follow waits for new events after the last one, until the context ends.
	// It implies OldestFirst.
	Follow bool
	// Progress, if set, is told how much of the log has been covered.
	Progress Progress
}

// QuerySummary is what may be recorded of a query: nothing that was typed as a value.
type QuerySummary struct {
	// Fields are those of its terms, with "word" for a bare word.
	Fields []string `json:"fields"`
	// Subjects are those that its names lead to.
	Subjects []string `json:"subjects"`
	// TestsSealed reports a term whose answer may depend on a sealed value.
	TestsSealed bool `json:"-"`
}
