package model

import "time"

// OwnLogName is the name of the log for events about the whole store.
const OwnLogName = "lethe"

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

// Progress receives the events done and the total, as long work advances.
type Progress func(done, total int64)

// Report calls p, if there is one.
func (p Progress) Report(done, total int64) {
	if p != nil {
		p(done, total)
	}
}
