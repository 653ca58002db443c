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
	return l.engine.Doctor(ctx, options)
}

// AcknowledgeLoss gives up the keys of subjects that are lost or do not unwrap, and
// records that as an event. Their values stay marked KeyLost for ever and are
// redacted in projections; appends, verification and pruning work again. It cannot
// be undone, so first try to restore the keys from a backup.
func (l *Log) AcknowledgeLoss(ctx context.Context, subjects []string, reason string) (Receipt, error) {
	return l.engine.AcknowledgeLoss(ctx, subjects, reason)
}
