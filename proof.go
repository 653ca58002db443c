package lethe

import (
	"context"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// Proofs and verification.
type (
	// InclusionProof shows that a record is in the log that a checkpoint states.
	InclusionProof = model.InclusionProof
	// ConsistencyProof shows that a log extends what it was at an earlier size.
	ConsistencyProof = model.ConsistencyProof
	// VerifyOptions adjust a verification.
	VerifyOptions = model.VerifyOptions
	// Report is the outcome of a verification.
	Report = model.Report
	// Fault names an event or a file that is not as it was stored.
	Fault = model.Fault
)

// PublicKey returns the key that verifies the log's signed notes, in the form
// that golang.org/x/mod/sumdb/note reads.
func (l *Log) PublicKey() string { return l.engine.PublicKey() }

// Checkpoint signs the log's size and root hash as a C2SP note, and puts the
// note in the archive unless the store is read-only.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) { return l.engine.Checkpoint(ctx) }

// ProveInclusion proves that an event, live or archived, is in the log now.
func (l *Log) ProveInclusion(ctx context.Context, seq int64) (InclusionProof, error) {
	return l.engine.ProveInclusion(ctx, seq)
}

// ProveConsistency proves that the log now extends what it was at oldSize events.
func (l *Log) ProveConsistency(ctx context.Context, oldSize int64) (ConsistencyProof, error) {
	return l.engine.ProveConsistency(ctx, oldSize)
}

// Verify checks the whole history, and everything derived from it, in the
// database and the archive. What is wrong is in the report; an error means that
// the check could not be made.
func (l *Log) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	return l.engine.VerifyCosigned(ctx, options)
}

// VerifyArchive checks the archived part of the log that options.PublicKey
// belongs to. It needs no database and no master key.
func VerifyArchive(ctx context.Context, files archive.Archive, options VerifyOptions) (Report, error) {
	return segment.VerifyArchive(ctx, files, options)
}
