package model

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// BundleOptions say what a bundle holds. The zero value is every event, with nothing disclosed.
type BundleOptions struct {
	// Query selects events, as in a search.
	Query string
	// First and Last bound the events by sequence number. Zero is no bound.
	First, Last int64
	// Disclose adds the key of each envelope that can be opened, so that whoever has the
	// bundle can read its personal values. A later erasure cannot reach them.
	Disclose bool
	// Extends is the size of a checkpoint that the reader has kept, so that the bundle can
	// be checked against it whichever events it holds.
	Extends  int64
	Progress Progress
}

// Selection says how a bundle's events were chosen.
type Selection string

// The selections.
const (
	// SelectionRange is every event between two sequence numbers.
	SelectionRange Selection = "range"
	// SelectionPeriod is a query of since and until alone.
	SelectionPeriod Selection = "period"
	// SelectionFilter is any other query.
	SelectionFilter Selection = "filter"
)

// BundleScope is what a log states of a bundle that it made.
type BundleScope struct {
	Log       string    `json:"log"`
	CreatedAt time.Time `json:"created_at"`
	Selection Selection `json:"selection"`
	// First and Last bound the events that were considered.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Fields are those that the query tested. Its values are left out: they may be personal.
	Fields []string `json:"fields,omitempty"`
	// Since and Until are the query's bounds on time, if it has them.
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Disclosed bool      `json:"disclosed"`
}

// ProvedBundle is what a bundle has proved.
type ProvedBundle struct {
	BundleScope
	// Checkpoint is the signed note that holds its events, in a log of Size events.
	Checkpoint string `json:"checkpoint"`
	Size       int64  `json:"size"`
	// FirstHeld and LastHeld are its first and last event, or zero.
	FirstHeld int64 `json:"first_held"`
	LastHeld  int64 `json:"last_held"`
	// Complete reports that no event from FirstHeld to LastHeld is left out. It is never
	// set for a filter. For a period, events before and after those may lie in it too.
	Complete bool `json:"complete"`
	// Extends is the size of the checkpoint given, if there was one.
	Extends *int64 `json:"extends,omitempty"`
}

// ProvedReceipt is what a signed receipt has proved.
type ProvedReceipt struct {
	Receipt
	// Cause is "erasure", "request" for one that waits, "loss" or "expiry".
	Cause string `json:"cause"`
	// Checkpoint is the signed note of the log as it ended with the event.
	Checkpoint string `json:"checkpoint"`
	// RecordExpired is set if only the event's hash was left to prove.
	RecordExpired bool `json:"record_expired,omitempty"`
}

// Witness cosigns checkpoints that extend all that it has cosigned before, as in
// c2sp.org/tlog-witness. It is used by several goroutines at once.
type Witness interface {
	// Key returns the verifier key of its cosignatures.
	Key() string
	// Cosign returns its signature lines for a checkpoint, given the proof that this extends
	// the one of oldSize events. It gives up when ctx ends. If oldSize is not the size that it
	// last cosigned, the error is a [*WitnessSizeError]. A refusal matches [ErrWitnessFork]
	// or [ErrWitnessRefused]. Any other error means that it is down.
	Cosign(ctx context.Context, oldSize int64, proof [][]byte, checkpoint []byte) ([]byte, error)
}

// The refusals of a witness.
var (
	ErrWitnessFork    = errors.New("it has cosigned another history of this log")
	ErrWitnessRefused = errors.New("it refuses the log")
)

// WitnessSizeError gives the size that a witness last cosigned.
type WitnessSizeError struct{ Size int64 }

func (e *WitnessSizeError) Error() string { return fmt.Sprintf("it last cosigned %d events", e.Size) }

// Cosigned says that a witness had seen a log's first Events by the time At, on its own clock.
type Cosigned struct {
	Witness string    `json:"witness"`
	Events  int64     `json:"events"`
	At      time.Time `json:"at"`
}
