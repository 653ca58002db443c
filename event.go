package lethe

import "github.com/lethe/lethe/internal/model"

// Events.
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
)

// Redacted is what an erased value reads as.
const Redacted = model.Redacted

// Limits. Input past one is refused at once, by name.
const (
	MaxEventBytes  = model.MaxEventBytes  // one event, as compact JSON
	MaxDepth       = model.MaxDepth       // levels of nesting in an event
	MaxPeople      = model.MaxPeople      // people that one event names or mentions
	MaxBatchEvents = model.MaxBatchEvents // events in one append
	MaxBatchBytes  = model.MaxBatchBytes  // bytes in one append
)
