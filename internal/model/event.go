// Package model holds the types that the root package re-exports.
package model

import (
	"encoding/json"
	"strings"
	"time"
)

// Redacted is what an erased value reads as.
const Redacted = "[redacted]"

// Sealed is what a sealed value reads as in a search with pseudonyms.
const Sealed = "[sealed]"

// OwnLogName is the name of the log for events about the whole store.
const OwnLogName = "lethe"

// OwnPrefix starts the actions of Lethe's own events. Callers cannot use it.
const OwnPrefix = "lethe."

// The actions of Lethe's own events.
const (
	ActionErased           = OwnPrefix + "erased"
	ActionPruned           = OwnPrefix + "pruned"
	ActionRetentionSet     = OwnPrefix + "retention_set"
	ActionLossAcknowledged = OwnPrefix + "loss_acknowledged"
	// ActionErasureRequested is an erasure that has to wait.
	ActionErasureRequested = OwnPrefix + "erasure_requested"
	ActionHoldPlaced       = OwnPrefix + "hold_placed"
	ActionHoldReleased     = OwnPrefix + "hold_released"
	// ActionExpired ends a start of the archive, and ActionKeysExpired keys that nothing needs.
	ActionExpired     = OwnPrefix + "expired"
	ActionKeysExpired = OwnPrefix + "keys_expired"
	// Each of these two is the first event of an epoch.
	ActionRecovered  = OwnPrefix + "recovered"
	ActionKeyChanged = OwnPrefix + "signing_key_changed"
	// ActionDestroyed ends a log, and ActionRowsRemoved lets its rows pass the prune guard.
	ActionDestroyed   = OwnPrefix + "destroyed"
	ActionRowsRemoved = OwnPrefix + "rows_removed"
	// These two are activities of the package account.
	ActionAccountRevoked = OwnPrefix + "account.revoked"
	ActionAccountDeleted = OwnPrefix + "account.deleted"
	// ActionAccessWithdrawn is an activity of the package directory. A recovery that has lost
	// one appends its data as ActionWithdrawnAgain.
	ActionAccessWithdrawn = OwnPrefix + "access.withdrawn"
	ActionWithdrawnAgain  = OwnPrefix + "withdrawn_again"
)

// IsNoticed reports an action whose record is copied to the archive at once, because a
// restore must not undo it.
func IsNoticed(action string) bool {
	switch action {
	case ActionRetentionSet, ActionErasureRequested, ActionHoldPlaced, ActionHoldReleased, ActionExpired, ActionDestroyed,
		ActionAccountRevoked, ActionAccountDeleted, ActionAccessWithdrawn, ActionWithdrawnAgain:
		return true
	}
	return false
}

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

// Payload is the value of a typed event.
type Payload interface {
	// Encode returns the value as it is appended to a stream, or to none.
	Encode(stream string) (*EncodedPayload, error)
}

// EncodedPayload is a typed event's data, with what is personal in it.
type EncodedPayload struct {
	// Data is compact JSON.
	Data    string
	Version int
	// Owners become the event's first targets.
	Owners []PayloadOwner
	Values []PayloadValue
}

// PayloadOwner is a person who owns values of a typed event.
type PayloadOwner struct {
	ID        string
	Addresses []string
}

// PayloadValue is a span of the data, sealed under one of the owners.
type PayloadValue struct{ Start, End, Owner int }

// SealedValue describes a tagged field of a typed event that was read.
type SealedValue struct {
	// Path leads to it from the data, by JSON keys and list indexes, with dots between.
	Path string
	// Subject is its owner, or empty if the event arrived after their erasure.
	Subject string
	// Redacted reports that the value is not readable.
	Redacted bool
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

// Activity is something that was done to Lethe itself, such as a read of personal values.
type Activity struct {
	// Name is words of lower-case letters and underscores with dots between, at least
	// two: "account.created". The event's action is "lethe." and the name.
	Name    string
	Targets []Party
	Data    json.RawMessage
}

// OnceKey identifies a request that may be repeated. Both parts are stored for a day,
// so derive them with a secret that the store does not have.
type OnceKey struct {
	// Key names the request, and Digest stands for its content.
	Key, Digest [32]byte
}

// OncePeriod is how long an answer is kept for a repeated request.
const OncePeriod = 24 * time.Hour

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
	// Expired counts the first of those, which can no longer be read.
	Expired int64 `json:"expired,omitempty"`
	// Queued counts the committed calls of AppendTx whose events are not in the log yet.
	Queued int64 `json:"queued,omitempty"`
}

// When is the event's time, or else its recording time.
func (e *StoredEvent) When() time.Time {
	if e.Time.IsZero() {
		return e.RecordedAt
	}
	return e.Time
}

// MatchesAction reports whether a handler's or listener's pattern takes an action.
func MatchesAction(pattern, action string) bool {
	if start, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
		return strings.HasPrefix(action, start)
	}
	return pattern == action
}
