package lethe

import "github.com/lethe/lethe/internal/model"

// Events and searches.
type (
	// Event is what a caller appends. Only Action is required.
	Event = model.Event
	// Party is someone or something that acts or is acted on.
	Party = model.Party
	// StoredEvent is an event as it is read back.
	StoredEvent = model.StoredEvent
	// SealedValue describes a tagged field of a typed event that was read.
	SealedValue = model.SealedValue
	// Appended is the outcome of an append.
	Appended = model.Appended
	// Query selects events.
	Query = model.Query
	// Progress receives the events done and the total, as long work advances.
	Progress = model.Progress
	// LogInfo describes a log.
	LogInfo = model.LogInfo
)

// People and erasure.
type (
	// Who names a person, by aliases or subject ids.
	Who = model.Who
	// Person is what a log holds about someone.
	Person = model.Person
	// Subject is a person as one source knows them.
	Subject = model.Subject
	// SubjectState is the state of a subject's key.
	SubjectState = model.SubjectState
	// Alias leads to a subject: an id, a login or an e-mail address.
	Alias = model.Alias
	// AliasKind says which of those an alias is.
	AliasKind = model.AliasKind
	// Receipt records an erasure. It holds nothing personal.
	Receipt = model.Receipt
	// ReceiptState says how far an erasure has come.
	ReceiptState = model.ReceiptState
)

// Retention and proof.
type (
	// Period is a length of time, such as 90 * [Day]. Zero means none.
	Period = model.Period
	// Retention is a log's policy.
	Retention = model.Retention
	// PruneOptions adjust a prune.
	PruneOptions = model.PruneOptions
	// Pruned is the outcome of a prune.
	Pruned = model.Pruned
	// InclusionProof shows that a record is in the log that a checkpoint states.
	InclusionProof = model.InclusionProof
	// ConsistencyProof shows that a log extends what it was at an earlier size.
	ConsistencyProof = model.ConsistencyProof
	// VerifyOptions adjust a verification.
	VerifyOptions = model.VerifyOptions
	// Report is the outcome of a verification.
	Report = model.Report
	// Fault names an event or a file that is not as it was stored.
	Fault = model.Fault
)

// Redacted is what an erased value reads as.
const Redacted = model.Redacted

// Sealed is what a sealed value reads as in a search with [Query.Pseudonyms].
const Sealed = model.Sealed

// OwnLogName is the name of the log for events about the whole store.
const OwnLogName = model.OwnLogName

// Units of a [Period]. A year is 365 days.
const (
	Day  = model.Day
	Year = model.Year
)

// The kinds of alias, and the states of a subject and of an erasure.
const (
	AliasID      = model.AliasID
	AliasLogin   = model.AliasLogin
	AliasAddress = model.AliasAddress
	AliasSelf    = model.AliasSelf

	SubjectLive    = model.SubjectLive
	SubjectErased  = model.SubjectErased
	SubjectLost    = model.SubjectLost
	SubjectDamaged = model.SubjectDamaged

	ReceiptPending  = model.ReceiptPending
	ReceiptHeld     = model.ReceiptHeld
	ReceiptComplete = model.ReceiptComplete
)

// Limits. Input past one is refused at once, by name.
const (
	MaxEventBytes  = model.MaxEventBytes  // one event, as compact JSON
	MaxDepth       = model.MaxDepth       // levels of nesting in an event
	MaxPeople      = model.MaxPeople      // people that one event names or mentions
	MaxBatchEvents = model.MaxBatchEvents // events in one append
	MaxBatchBytes  = model.MaxBatchBytes  // bytes in one append
)

// ParsePeriod reads "none", or a whole number with one of the units s, m
// (minutes), h, d, w and y, such as "90d".
func ParsePeriod(text string) (Period, error) { return model.ParsePeriod(text) }
