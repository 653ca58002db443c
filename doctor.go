package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Health checks.
type (
	// DoctorOptions adjust a health check.
	DoctorOptions = model.DoctorOptions
	// Health is the outcome of a health check.
	Health = model.Health
	// Finding is one thing that a health check has to say, with its fix.
	Finding = model.Finding
	// Severity says how much a finding matters.
	Severity = model.Severity
)

// The severities of a finding, from the worst.
const (
	SeverityCritical = model.SeverityCritical
	SeverityWarning  = model.SeverityWarning
	SeverityInfo     = model.SeverityInfo
)

// Doctor reports the log's health: it tries every key, and compares the database
// with the archive and the projections with the events. It also works on a log that
// refuses other reads. An error means that the check could not be made.
func (l *Log) Doctor(ctx context.Context, options DoctorOptions) (Health, error) {
	health, err := l.engine.Doctor(ctx, options)
	if err == nil {
		err = l.engine.CheckWitnesses(ctx, options, &health)
	}
	for i := 0; err == nil && i < len(l.store.checks); i++ {
		// A critical fault may keep a check from working, and is the first thing to mend.
		if failure := l.store.checks[i](ctx, l, options, &health); health.OK {
			err = failure
		}
	}
	return health, err
}

// Check looks at an application's own state in a log, and reports with Health.Add.
// With options.Repair it first mends what it can, and says so in health.Repaired.
// Without, the store may be read-only.
type Check func(ctx context.Context, log *Log, options DoctorOptions, health *Health) error

// AcknowledgeLoss gives up the keys of subjects that are lost or do not unwrap, and
// records that as an event. Their values stay marked KeyLost for ever and are
// redacted in projections; appends, verification and pruning work again. It cannot
// be undone, so first try to restore the keys from a backup.
func (l *Log) AcknowledgeLoss(ctx context.Context, subjects []string, reason string) (Receipt, error) {
	return l.engine.AcknowledgeLoss(ctx, subjects, reason)
}
