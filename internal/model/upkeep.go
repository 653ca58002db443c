package model

import "time"

// Upkept is what one round of upkeep did to a log.
type Upkept struct {
	// Skipped says why nothing was done, if that is so.
	Skipped string
	// Verified counts the events checked.
	Verified int64
	Pruned   Pruned
}

// Status is the store's health in a few numbers that cost little to read.
type Status struct {
	PendingErasures int64
	// FailedVerifications counts the logs in which the last upkeep found a fault.
	FailedVerifications int64
	// PruneLag is how long the oldest event that upkeep may prune has been old.
	PruneLag time.Duration
	// CheckpointAge is the age of this process's oldest write that no checkpoint covers.
	CheckpointAge time.Duration
}
