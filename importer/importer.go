// Package importer appends audit logs from files, folders and standard input to
// a [lethe.Log].
//
// The format and the container (NDJSON, a list, a wrapper, CSV, gzip) are found from
// the content. A bad record is reported and the others are imported. Importing
// the same input again adds only what is missing.
package importer

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/lethe/lethe"
)

// Options adjust an import. The callbacks are optional. They are called in file
// order, on the caller's goroutine.
type Options struct {
	// Format is one of [Formats]. Empty finds each record's format from its fields.
	Format string
	// Rules, in place of Format, describe the caller's own records.
	Rules *Rules
	// Encoding names the character set of text that is not UTF-8 and has no byte-order
	// mark, such as "windows-1252". Messages call it --encoding.
	Encoding string
	// TimeZone is that of the times that name none, which are rejected without it.
	// Messages call it --timezone.
	TimeZone *time.Location
	// DateOrder settles dates such as 03/04/2026. Messages call it --date-order.
	DateOrder DateOrder
	// Stdin is what the path "-" reads. An import that ends early does not wait
	// for a Read that is blocked, and discards what that Read returns.
	Stdin io.Reader
	// OnReject is told of each bad record. Those of a file that one option would mend
	// are told as one, with their number.
	OnReject func(Rejection)
	// OnSkip is told of files and records that are no events, such as a CloudTrail
	// digest, once for each file and reason.
	OnSkip func(file, reason string)
	// Progress is told the input bytes read. The total is -1 when it is unknown.
	Progress func(done, total int64)
}

// Rejection says why a record, or the rest of a file, was not imported. It
// never quotes a personal value.
type Rejection struct {
	File string
	// Line is where the record starts, from 1.
	Line  int
	Cause string
}

// String returns "file:line: cause".
func (r Rejection) String() string { return fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Cause) }

// Result is the outcome of an import.
type Result struct {
	Appended   int64 `json:"appended"`
	Duplicates int64 `json:"duplicates"`
	Rejected   int64 `json:"rejected"`
	// Skipped counts the records that are no events, such as Lethe's own in an export.
	Skipped int64 `json:"skipped,omitempty"`
}

// Import appends the events in paths, in order. A path is a file, a folder or
// "-". Rejected records are counted and are not an error. With an error, the
// result counts what is durable, and another run finishes the import.
func Import(ctx context.Context, log *lethe.Log, paths []string, options Options) (Result, error) {
	settings, err := options.settings()
	if err != nil {
		return Result{}, err
	}
	batches := &batcher{bulk: log.Bulk(), own: ownEvents{log: log}, key: newFingerprintKey(), drafter: drafter{settings: settings}}
	defer batches.seen.reset()
	left, err := run(ctx, paths, options, batches)
	// The totals are only right once the batch under way has ended.
	stored, waitErr := batches.bulk.Wait(context.WithoutCancel(ctx))
	if err == nil {
		err = waitErr
	}
	return Result{
		Appended: int64(stored.Appended), Duplicates: int64(stored.Duplicates) + batches.own.found,
		Rejected: left.rejected, Skipped: left.skipped,
	}, err
}
