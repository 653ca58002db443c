package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Retention.
type (
	// Period is a length of time, such as 90 * [Day]. Zero means none.
	Period = model.Period
	// Retention is a log's policy.
	Retention = model.Retention
	// PruneOptions adjust a prune.
	PruneOptions = model.PruneOptions
	// Pruned is the outcome of a prune.
	Pruned = model.Pruned
)

// Units of a [Period]. A year is 365 days.
const (
	Day  = model.Day
	Year = model.Year
)

// ParsePeriod reads "none", or a whole number with one of the units s, m
// (minutes), h, d, w and y, such as "90d".
func ParsePeriod(text string) (Period, error) { return model.ParsePeriod(text) }

// Retention returns the log's policy.
func (l *Log) Retention(ctx context.Context) (Retention, error) { return l.engine.Retention(ctx) }

// SetRetention replaces the log's policy, and records a change as an event. A
// period under one day is refused.
func (l *Log) SetRetention(ctx context.Context, policy Retention) error {
	_, err := l.UpdateRetention(ctx, func(current *Retention) { *current = policy })
	return err
}

// UpdateRetention is [Log.SetRetention] for a part of the policy, and returns the whole.
// change runs under the log's lock, so that two changes at once both take effect.
func (l *Log) UpdateRetention(ctx context.Context, change func(*Retention)) (Retention, error) {
	return l.engine.UpdateRetention(ctx, change)
}

// Prune moves old events from the database to signed segments in the archive,
// where searches and proofs still reach them. It never takes the last event of
// the archive's newest checkpoint or anything after it. If another process is
// pruning the log, it returns at once and says so in the Reason.
//
// It then destroys what is past Retention.ArchiveKeep or Retention.ContextKeep, unless
// a hold keeps it.
func (l *Log) Prune(ctx context.Context, options PruneOptions) (Pruned, error) {
	return l.engine.Prune(ctx, options)
}

// PreviewRetention counts what a prune would archive and destroy now, if the log had another
// policy. It plans as [Log.Prune] does, so it reads the events that would move, and it changes nothing.
func (l *Log) PreviewRetention(ctx context.Context, policy Retention) (Pruned, error) {
	return l.engine.PreviewRetention(ctx, policy)
}
