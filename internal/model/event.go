// Package model holds the types that the root package re-exports.
package model

import (
	"encoding/json"
	"time"
)

// Redacted is what an erased value reads as.
const Redacted = "[redacted]"

// OwnPrefix starts the actions of Lethe's own events. Callers cannot use it.
const OwnPrefix = "lethe."

// The actions of Lethe's own events.
const (
	ActionErased       = OwnPrefix + "erased"
	ActionPruned       = OwnPrefix + "pruned"
	ActionRetentionSet = OwnPrefix + "retention_set"
)

// Limits. Input past one is refused at once, by name.
const (
	MaxEventBytes  = 1 << 20  // one event, as compact JSON
	MaxDepth       = 64       // levels of nesting in an event
	MaxPeople      = 1000     // people that one event names or mentions
	MaxNameBytes   = 1024     // an action, a source or an alias
	MaxBatchEvents = 10_000   // events in one append
	MaxBatchBytes  = 32 << 20 // bytes in one append
)

// Event is what a caller appends. Only Action is required.
type Event struct {
	// ID, with Source, Time and the content, makes a retry recognisable as a
	// duplicate. An event without one is given a ULID.
	ID string
	// Source names the system that the event comes from. Ids and logins of
	// people are scoped to it.
	Source string
	Action string
	// Time is when it happened. It is optional: an event without one is dated
	// by its recording time.
	Time    time.Time
	Actor   *Party
	Targets []Party
	// Context is JSON that belongs to the actor, such as an IP address. It is
	// always sealed.
	Context json.RawMessage
	Outcome string
	// Data is any JSON. Strings and keys in it that mention a person are sealed.
	Data json.RawMessage
}

// Party is someone or something that acts or is acted on. It is a person when
// Type is "user" or empty, or when it has Email or Personal. A person's ID,
// Login, Name, Email and Personal are sealed under that person's key.
type Party struct {
	Type     string
	ID       string
	Login    string
	Name     string
	Email    string
	Personal json.RawMessage
	// Subject is the person's pseudonym. Lethe sets it; an append ignores it.
	Subject string
}

// StoredEvent is an event as it is read back.
type StoredEvent struct {
	Event
	Seq        int64
	RecordedAt time.Time
	// Format names the system that an imported event came from.
	Format string
	// Erased reports that a value reads [Redacted] because its owner was erased.
	Erased bool
	// KeyLost reports that a value reads [Redacted] because a key is missing
	// although nobody erased it. That is a fault.
	KeyLost bool
	// Archived reports that the event was read from a segment.
	Archived bool
	// Cursor continues a search after this event. It stays valid for ever.
	Cursor string
	// JSON is the whole event on one line, with every value as it was given,
	// plus "seq", "recorded_at", "subject" on each person and, where it
	// applies, "key_lost".
	JSON json.RawMessage
}

// MarshalJSON returns e.JSON.
func (e StoredEvent) MarshalJSON() ([]byte, error) { return e.JSON.MarshalJSON() }

// Appended is the outcome of an append.
type Appended struct {
	Appended   int `json:"appended"`
	Duplicates int `json:"duplicates"`
	// LastSeq is the log's size just after the append.
	LastSeq int64 `json:"last_seq"`
}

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
	// Follow waits for new events after the last one, until the context ends.
	// It implies OldestFirst.
	Follow bool
	// Progress, if set, is told how much of the log has been covered.
	Progress Progress
}

// Progress receives the events done and the total, as long work advances.
type Progress func(done, total int64)

// Report calls p, if there is one.
func (p Progress) Report(done, total int64) {
	if p != nil {
		p(done, total)
	}
}

// LogInfo describes a log.
type LogInfo struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// Events counts the whole history, of which Pruned are in the archive.
	Events int64 `json:"events"`
	Pruned int64 `json:"pruned"`
}
