package model

import (
	"strings"
	"time"
)

// AliasKind says what sort of value leads to a subject.
type AliasKind string

// The kinds of alias.
const (
	AliasID      AliasKind = "id"
	AliasLogin   AliasKind = "login"
	AliasAddress AliasKind = "address"
)

// Alias leads to a subject. An id or login is scoped to its source; an address
// is shared by all sources, and is held normalised and case-folded.
type Alias struct {
	Kind   AliasKind `json:"kind"`
	Source string    `json:"source,omitempty"`
	Value  string    `json:"value"`
}

// Who names a person.
type Who struct {
	// Names are aliases (ids, logins, addresses) or subject ids. An alias stands
	// for every subject of that person; a subject id for that subject alone.
	Names []string
	// Source, if set, is the source whose ids and logins are meant. Point it at
	// "" for events that have no source.
	Source *string
}

// SubjectState is the state of a subject's key.
type SubjectState string

// The states of a subject.
const (
	SubjectLive    SubjectState = "live"
	SubjectErased  SubjectState = "erased"
	SubjectLost    SubjectState = "lost"    // the key is missing, and nobody erased it
	SubjectDamaged SubjectState = "damaged" // the key is present and does not unwrap
)

// Subject is a person as one source knows them.
type Subject struct {
	ID    string       `json:"id"`
	State SubjectState `json:"state"`
	// Reason says why the subject was found. It holds nothing personal.
	Reason  string  `json:"reason"`
	Aliases []Alias `json:"aliases,omitempty"`
}

// Person is what a log holds about someone.
type Person struct {
	Subjects []Subject `json:"subjects"`
	// Ambiguity, if set, says why the subjects may be more than one person.
	Ambiguity string `json:"ambiguity,omitempty"`
	// Events counts the events that name the person in any role, and Archived
	// those of them that are in the archive. AsActor and AsTarget overlap.
	Events   int64 `json:"events"`
	Archived int64 `json:"archived"`
	AsActor  int64 `json:"as_actor"`
	AsTarget int64 `json:"as_target"`
	// First and Last are the earliest and latest times of those events.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// ReceiptState says how far an erasure has come.
type ReceiptState string

// The states of an erasure.
const (
	// ReceiptPending means that the keys are destroyed and no interface returns
	// the person, but the archive's notice or the scrubbing of files is still to
	// do. Any process that writes to the log finishes it.
	ReceiptPending ReceiptState = "pending"
	// ReceiptComplete means that every step is done.
	ReceiptComplete ReceiptState = "complete"
)

// Receipt records an erasure. It holds nothing personal.
type Receipt struct {
	State ReceiptState `json:"state"`
	Log   string       `json:"log"`
	// Seq is the sequence number of the erasure event.
	Seq      int64     `json:"seq"`
	Subjects []string  `json:"subjects"`
	ErasedAt time.Time `json:"erased_at"`
	// LateUntil is when the log stops recognising late events about the person.
	// An old event that it never held and that arrives after this is new data.
	LateUntil time.Time `json:"late_until"`
	// Waiting says what keeps a pending erasure from completing.
	Waiting string `json:"waiting,omitempty"`
	// OutOfReach lists the copies that an erasure cannot reach.
	OutOfReach []string `json:"out_of_reach"`
}

// IsPlaceholder reports a value that systems write when they know nobody.
func IsPlaceholder(value string) bool {
	value = strings.TrimSpace(value)
	return value == "" || value == "0" || value == Redacted || strings.EqualFold(value, "unknown")
}
