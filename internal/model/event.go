// Package model holds the types that the root package re-exports.
package model

import (
	"encoding/json"
	"time"
)

// Redacted is what an erased value reads as.
const Redacted = "[redacted]"

// Sealed is what a sealed value reads as in a search with pseudonyms.
const Sealed = "[sealed]"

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
	// Stream, if set, puts the event on a stream, which numbers its events from 1.
	// The name is stored in the clear, and must not hold an e-mail address.
	Stream string
	// Payload is a typed event's value, in place of Data. A registered type's New
	// sets it.
	Payload Payload
}

// By returns the event with an actor.
func (e Event) By(actor Party) Event {
	e.Actor = &actor
	return e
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
	// Log is the name of the event's log.
	Log        string
	Seq        int64
	RecordedAt time.Time
	// StreamVersion is the event's number on its stream, if it is on one.
	StreamVersion int64
	// DataVersion is the version of a typed event's type, and Sealed lists its
	// tagged fields. Both are zero for any other event.
	DataVersion int
	Sealed      []SealedValue
	// Format names the system that an imported event came from.
	Format string
	// Erased reports that a value reads [Redacted] because its owner was erased.
	Erased bool
	// KeyLost reports that a value reads [Redacted] because a key is missing
	// although nobody erased it. That is a fault.
	KeyLost bool
	// Owners has, for each set of sealed values, the subjects whose erasure hides it.
	Owners [][]string
	// Unsealed reports that the event shows a value that is stored sealed.
	Unsealed bool
	// Archived reports that the event was read from a segment.
	Archived bool
	// Cursor continues a search after this event. It stays valid for ever.
	Cursor string
	// JSON is the whole event on one line, with every value as it was given,
	// plus "seq", "recorded_at", "subject" on each person and, where they
	// apply, "stream_version" and "key_lost".
	JSON json.RawMessage
}

// When is the event's time, or else its recording time.
func (e *StoredEvent) When() time.Time {
	if e.Time.IsZero() {
		return e.RecordedAt
	}
	return e.Time
}

// MarshalJSON returns e.JSON.
func (e StoredEvent) MarshalJSON() ([]byte, error) { return e.JSON.MarshalJSON() }

// Appended is the outcome of an append.
type Appended struct {
	Appended   int `json:"appended"`
	Duplicates int `json:"duplicates"`
	// LastSeq is the log's size just after the append.
	LastSeq int64 `json:"last_seq"`
	// StreamVersion is the version of the last event's stream just after the
	// append, if that event is on one.
	StreamVersion int64 `json:"stream_version,omitempty"`
}

// AnyVersion appends to a stream whatever its version is.
const AnyVersion = -1
