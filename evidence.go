package lethe

import (
	"context"
	"io"
	"iter"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/evidence"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// Evidence that is checked with no store.
type (
	// BundleOptions say what a bundle holds.
	BundleOptions = model.BundleOptions
	// Selection says how a bundle's events were chosen.
	Selection = model.Selection
	// BundleScope is what a log states of a bundle that it made.
	BundleScope = model.BundleScope
	// ProvedBundle is what a bundle has proved.
	ProvedBundle = model.ProvedBundle
	// ProvedReceipt is what a signed receipt has proved.
	ProvedReceipt = model.ProvedReceipt
)

// The selections of a bundle.
const (
	SelectionRange  = model.SelectionRange  // every event between two sequence numbers
	SelectionPeriod = model.SelectionPeriod // a query of since and until alone
	SelectionFilter = model.SelectionFilter // any other query
)

// WriteBundle writes events with their proofs and a checkpoint, in flat memory, and counts
// them. What it has written before an error does not verify.
func (l *Log) WriteBundle(ctx context.Context, w io.Writer, options BundleOptions) (int64, error) {
	return l.engine.WriteBundle(ctx, w, options)
}

// VerifyBundle checks a bundle, with any public key that its log has had until then.
// Report.Bundle says what it proved.
func VerifyBundle(ctx context.Context, bundle io.Reader, options VerifyOptions) (Report, error) {
	return evidence.VerifyBundle(ctx, bundle, options)
}

// ReadBundle yields a bundle's events once all of it has been checked, or else the fault.
// A value that was not disclosed reads [Sealed].
func ReadBundle(ctx context.Context, bundle io.ReadSeeker, options VerifyOptions) iter.Seq2[StoredEvent, error] {
	return evidence.ReadBundle(ctx, bundle, options)
}

// VerifyReceipt checks Receipt.Signed. Report.Receipt says what it proved.
func VerifyReceipt(signed []byte, options VerifyOptions) (Report, error) {
	return evidence.VerifyReceipt(signed, options)
}

// ReadArchive yields the archived events that have not expired, in order, with no database
// and no master key. Sealed values read [Sealed]. It checks what [VerifyArchive] does, each
// segment before its events, and ends with the first fault.
func ReadArchive(ctx context.Context, files archive.Archive, options VerifyOptions) iter.Seq2[StoredEvent, error] {
	return segment.ReadArchive(ctx, files, options)
}
