package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Legal holds.
type (
	// Hold keeps a person, or a whole log, from erasure and expiry.
	Hold = model.Hold
	// HoldWithReason is a hold as it is listed.
	HoldWithReason = model.HoldWithReason
	// Released is the outcome of releasing a hold.
	Released = model.Released
)

// PlaceHold holds a person or, if who has no names, the whole log. An erasure then waits,
// as does that of anyone who shares a sealed value with the person, and the events
// concerned do not expire. The reason is required, and is sealed.
func (l *Log) PlaceHold(ctx context.Context, who Who, reason string) (Hold, error) {
	return l.engine.PlaceHold(ctx, who, reason)
}

// Holds lists the holds that stand, oldest first.
func (l *Log) Holds(ctx context.Context) ([]HoldWithReason, error) { return l.engine.Holds(ctx) }

// ReleaseHold releases a hold, or fails with [ErrNoHold]. It runs the erasures that were
// waiting for nothing else, which cannot be undone.
func (l *Log) ReleaseHold(ctx context.Context, id string) (Released, error) {
	return l.engine.ReleaseHold(ctx, id)
}
