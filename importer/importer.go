// Package importer appends audit logs from files, folders and standard input to
// a [lethe.Log].
//
// The format and the container (NDJSON, a list, a wrapper, gzip) are found from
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
	// Stdin is what the path "-" reads. An import that ends early does not wait
	// for a Read that is blocked, and discards what that Read returns.
	Stdin io.Reader
	// OnReject is told of each record that is not imported.
	OnReject func(Rejection)
	// OnSkip is told of each file that holds no events, such as a CloudTrail digest.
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
}

// Import appends the events in paths, in order. A path is a file, a folder or
// "-". Rejected records are counted and are not an error. With an error, the
// result counts what is durable, and another run finishes the import.
func Import(ctx context.Context, log *lethe.Log, paths []string, options Options) (Result, error) {
	batches := &batcher{bulk: log.Bulk()}
	defer batches.seen.reset()
	rejected, err := run(ctx, paths, options, batches)
	// The totals are only right once the batch under way has ended.
	stored, waitErr := batches.bulk.Wait(context.WithoutCancel(ctx))
	if err == nil {
		err = waitErr
	}
	return Result{Appended: int64(stored.Appended), Duplicates: int64(stored.Duplicates), Rejected: rejected}, err
}

// Preview is what an import would read.
type Preview struct {
	// Events counts the good records, whether or not a log already holds them.
	Events   int64 `json:"events"`
	Rejected int64 `json:"rejected"`
	// Formats counts the events of each format.
	Formats map[string]int64 `json:"formats"`
	// First and Last are the earliest and latest times of the events that have one.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// DryRun reads and checks paths as [Import] does, and stores nothing.
func DryRun(ctx context.Context, paths []string, options Options) (Preview, error) {
	preview := Preview{Formats: map[string]int64{}}
	var err error
	preview.Rejected, err = run(ctx, paths, options, &preview)
	return preview, err
}

func (p *Preview) add(_ context.Context, event *entry) error {
	p.Events++
	p.Formats[event.format]++
	if at := event.draft.Time().UTC(); !at.IsZero() {
		if p.First.IsZero() || at.Before(p.First) {
			p.First = at
		}
		if p.Last.IsZero() || at.After(p.Last) {
			p.Last = at
		}
	}
	return nil
}

func (p *Preview) flush(context.Context) error { return nil }
