package importer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/lethe/lethe"
)

var (
	causeTooMany  = fmt.Sprintf("the request is over the limit of %d events", lethe.MaxBatchEvents)
	causeTooHeavy = fmt.Sprintf("the request is over the limit of %d MiB", lethe.MaxBatchBytes>>20)
)

// Decode reads one request's body whole, all or nothing: the first bad record is
// the error, a [*lethe.EventError] whose Item counts from 1 and which quotes no
// value. It stops at [lethe.MaxBatchEvents] and [lethe.MaxBatchBytes]. format is one
// of [Formats]. An error of body's own is returned as it is. A body with no
// records, such as an empty list, gives no drafts and no error.
//
// Unlike [Import], it derives no ids. Two requests that look alike may be two real
// events, so a record with no id of its own is left without one, and is stored each
// time. To make a retry safe, give it one with [lethe.Draft.WithID].
func Decode(ctx context.Context, body io.Reader, format string) ([]lethe.Draft, error) {
	forced, err := formatNamed(format)
	if err != nil {
		return nil, err
	}
	r := &request{drafter: drafter{forced: forced}}
	text, _, err := new(decoder).open(readerFunc(func(p []byte) (int, error) {
		if r.fail(ctx.Err()); r.err != nil {
			return 0, r.err
		}
		n, err := body.Read(p)
		if !errors.Is(err, io.EOF) {
			r.fail(err)
		}
		return n, err
	}))
	if err != nil {
		r.take(piece{cause: err.Error()})
		return nil, r.err
	}
	split := splitter{emit: r.take}
	split.reset(r.bounded(text), false, true)
	if split.split(); r.err != nil {
		return nil, r.err
	}
	return r.drafts, nil
}

// request collects the drafts of one body, up to its first fault.
type request struct {
	drafter drafter
	drafts  []lethe.Draft
	records int
	err     error
}

func (r *request) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// bounded ends the text at the first fault, and at the limit however far it expands.
func (r *request) bounded(text io.Reader) io.Reader {
	total := 0
	return readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if total += n; total > lethe.MaxBatchBytes {
			r.fail(&lethe.EventError{Item: r.records + 1, Problem: causeTooHeavy})
		}
		if r.err != nil {
			return 0, r.err
		}
		return n, err
	})
}

func (r *request) take(p piece) {
	if r.err != nil {
		return
	}
	e := entry{cause: p.cause}
	if r.records++; r.records > lethe.MaxBatchEvents {
		e.cause = causeTooMany
	} else if e.cause == "" {
		r.drafter.draft(p.text, &e)
	}
	switch {
	case e.cause != "":
		r.fail(&lethe.EventError{Item: r.records, Problem: e.cause})
	case e.skip == "":
		r.drafts = append(r.drafts, e.draft)
	}
}
