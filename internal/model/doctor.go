package model

import (
	"slices"
	"time"
)

// Severity says how much a finding matters.
type Severity string

// The severities, from the worst.
const (
	// SeverityCritical is a fault. One about keys or a projection stops pruning.
	SeverityCritical Severity = "critical"
	SeverityWarning  Severity = "warning"
	SeverityInfo     Severity = "info"
)

// Finding is one thing that a health check has to say. It holds nothing personal.
type Finding struct {
	Severity Severity `json:"severity"`
	// Code names the kind of finding, for scripts.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Fix is the command, or the step, that mends it.
	Fix string `json:"fix"`
	// Subjects are the first 100 of those concerned.
	Subjects []string `json:"subjects,omitempty"`
}

// DoctorOptions adjust a health check.
type DoctorOptions struct {
	// Repair first destroys keys that have come back, finishes pending erasures,
	// drains the inbox, catches projections up, and lets each [Check] mend what it can, as
	// by deleting a key account whose row was changed. Without it nothing is changed.
	Repair bool
}

// Health is the outcome of a health check. Times that do not apply are zero.
type Health struct {
	// OK is false if any finding is critical.
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
	// Repaired says what a repair did.
	Repaired []string `json:"repaired,omitempty"`

	Log       string    `json:"log"`
	CheckedAt time.Time `json:"checked_at"`
	Events    int64     `json:"events"`
	// OldestLive is the time from which the age of the oldest live event runs.
	OldestLive time.Time `json:"oldest_live,omitzero"`
	Keep       Period    `json:"keep"`
	// Pruned is the last event that a prune took, at PrunedAt.
	Pruned   int64     `json:"pruned"`
	PrunedAt time.Time `json:"pruned_at,omitzero"`
	// Expired is the last event that has left the archive too.
	Expired int64 `json:"expired,omitempty"`
	// Checkpoint is the size that the archive's newest checkpoint states. The
	// archive took it at CheckpointAt.
	Checkpoint   int64     `json:"checkpoint"`
	CheckpointAt time.Time `json:"checkpoint_at,omitzero"`
	// Verified is the last event that background work has found sound. It last looked
	// at VerifiedAt.
	Verified   int64     `json:"verified"`
	VerifiedAt time.Time `json:"verified_at,omitzero"`
}

// Add adds findings, and keeps them in order, the worst first.
func (h *Health) Add(findings ...Finding) {
	rank := map[Severity]int{SeverityCritical: 0, SeverityWarning: 1, SeverityInfo: 2}
	h.Findings = slices.CompactFunc(append(h.Findings, findings...), func(a, b Finding) bool { return a.Message == b.Message })
	slices.SortStableFunc(h.Findings, func(a, b Finding) int { return rank[a.Severity] - rank[b.Severity] })
	h.OK = len(h.Findings) == 0 || h.Findings[0].Severity != SeverityCritical
}
