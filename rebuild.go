package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/engine"
)

// Rebuild replaces the log's rows in projections with a replay: the newest snapshot,
// then every later event, archived or live. It replays in scratch tables while
// appends go on, and readers see the old rows until they see all the new ones. If it
// fails, the old rows stay. It calls no listener.
func (l *Log) Rebuild(ctx context.Context, options RebuildOptions) (Rebuilt, error) {
	return l.engine.Rebuild(ctx, options)
}

// AfterExpiry says where a projection's new version starts in a log whose first events have
// expired. Until it is told, it has no rows of that log and has stalled there.
type AfterExpiry = engine.AfterExpiry

// The starts after an expiry.
const (
	// FromOldSnapshot starts from the earlier version's rows in the newest snapshot, matched by
	// the names of tables and columns. New columns get their defaults.
	FromOldSnapshot = engine.FromOldSnapshot
	// FromRemaining starts from the events that remain, and gives up for good what came of the others.
	FromRemaining = engine.FromRemaining
)

// RebuildAfterExpiry is [Log.Rebuild] for a new version that has stalled because events have
// expired, which Rebuild refuses with [ErrExpired]. It refuses a projection that has not.
func (l *Log) RebuildAfterExpiry(ctx context.Context, start AfterExpiry, options RebuildOptions) (Rebuilt, error) {
	return l.engine.RebuildAfterExpiry(ctx, start, options)
}
