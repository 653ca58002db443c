package model

import "time"

// DefaultHistogramReads is how many events a histogram reads unless told otherwise.
const DefaultHistogramReads = 10_000

// HistogramOptions adjust a histogram.
type HistogramOptions struct {
	// Offset is how far the reader's zone is ahead of UTC, so that days start at their midnight.
	Offset time.Duration
	// Reads is the most events to read. Live events need no reading if the query has only
	// action, since and until: the index counts at least 200 of them for the cost of one.
	Reads int64
}

// Histogram counts the events that match a query, by time and by action.
type Histogram struct {
	// Counts are of up to 96 periods of equal length, the first of which begins at Start.
	Counts  []int64   `json:"counts"`
	Start   time.Time `json:"start,omitzero"`
	Seconds int64     `json:"seconds"`
	Total   int64     `json:"total"`
	// Actions are the 100 most frequent, in that order.
	Actions []ActionCount `json:"actions"`
	// Uncounted, if set, says that the work was bounded, and that the events up to this
	// sequence number were not looked at.
	Uncounted int64 `json:"uncounted,omitempty"`
	// Damaged counts the events that could not be read, and so were not counted.
	Damaged int64 `json:"damaged,omitempty"`
}

// ActionCount is the number of events with one action.
type ActionCount struct {
	Action string `json:"action"`
	Count  int64  `json:"count"`
}
