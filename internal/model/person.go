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
	// AliasSelf is the id of a subject that an application made for one of its users.
	AliasSelf AliasKind = "self"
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
	// for every subject of that person, and a subject id for that subject alone. The
	// id of a subject from NewSubject also stands for those that are certainly theirs.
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
	// Doubtful are subjects that share an address with a user's, and may be someone else's.
	Doubtful []string `json:"doubtful,omitempty"`
	// Holds are those that an erasure would wait for.
	Holds []string `json:"holds,omitempty"`
	// Shared counts the events in which a sealed value is also someone else's, and would
	// be hidden from them too.
	Shared int64 `json:"shared"`
	// SharedWith are the first 100 of those others' subjects.
	SharedWith []string `json:"shared_with,omitempty"`
	// Events counts the events that name the person in any role, and Archived
	// those of them that are in the archive. AsActor and AsTarget overlap, and
	// Mentioned counts the rest.
	Events    int64 `json:"events"`
	Archived  int64 `json:"archived"`
	AsActor   int64 `json:"as_actor"`
	AsTarget  int64 `json:"as_target"`
	Mentioned int64 `json:"mentioned"`
	// These three count the archived events alone.
	ArchivedAsActor   int64 `json:"archived_as_actor"`
	ArchivedAsTarget  int64 `json:"archived_as_target"`
	ArchivedMentioned int64 `json:"archived_mentioned"`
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
	// do. Any process that writes to the log finishes it. If ErasedAt is zero, nothing
	// is destroyed yet: the erasure waits for a process that has a projection's teardown.
	ReceiptPending ReceiptState = "pending"
	// ReceiptHeld means that the erasure runs when the last hold in its way is released.
	ReceiptHeld ReceiptState = "held"
	// ReceiptComplete means that every step is done.
	ReceiptComplete ReceiptState = "complete"
)

// Receipt records an erasure. It holds nothing personal.
type Receipt struct {
	State ReceiptState `json:"state"`
	Log   string       `json:"log"`
	// Seq is the sequence number of the erasure event, or of the request for one that waits.
	Seq      int64     `json:"seq"`
	Subjects []string  `json:"subjects"`
	ErasedAt time.Time `json:"erased_at,omitzero"`
	// LateUntil is when the log stops recognising late events about the person.
	// An old event that it never held and that arrives after this is new data.
	LateUntil time.Time `json:"late_until,omitzero"`
	// Doubtful are subjects that were left, because they may be someone else's.
	Doubtful []string `json:"doubtful,omitempty"`
	// Waiting says what keeps the erasure from completing.
	Waiting string `json:"waiting,omitempty"`
	// OutOfReach lists the copies that an erasure cannot reach.
	OutOfReach []string `json:"out_of_reach"`
	// Signed is the receipt as a signed note, with the event and its proof, to be checked
	// offline. If the proof could not be read it is empty, and Unsigned says why.
	Signed   string `json:"signed,omitempty"`
	Unsigned string `json:"unsigned,omitempty"`
}

// Hold keeps a person, or a whole log, from erasure and expiry.
type Hold struct {
	ID string `json:"id"`
	// Seq is the event that placed it.
	Seq      int64     `json:"seq"`
	PlacedAt time.Time `json:"placed_at"`
	// Subjects is empty for a hold on the log.
	Subjects []string `json:"subjects,omitempty"`
}

// HoldWithReason is a hold as it is listed. The reason may be personal.
type HoldWithReason struct {
	Hold
	Reason string `json:"reason"`
}

// Released is the outcome of releasing a hold.
type Released struct {
	Hold
	// Erasures are the receipts of those that were waiting, also if another hold still stands.
	Erasures []Receipt `json:"erasures"`
}

// IsPlaceholder reports a value that systems write when they know nobody.
func IsPlaceholder(value string) bool {
	value = strings.TrimSpace(value)
	return value == "" || value == "0" || value == Redacted || strings.EqualFold(value, "unknown")
}
