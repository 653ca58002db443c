package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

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
//
// A draft can take far more memory than its text. If reserve is not nil, it is told of
// each one's [lethe.Draft.Weight], and its error ends the reading.
func Decode(ctx context.Context, body io.Reader, format string, reserve func(bytes int) error) ([]lethe.Draft, error) {
	settings, err := Options{Format: format}.settings()
	if err != nil {
		return nil, err
	}
	buffers := requestBuffers.Get().(*buffers)
	defer buffers.release()
	r := &request{drafter: drafter{settings: settings, order: func() DateOrder { return "" }}, reserve: reserve}
	text, _, err := buffers.decoder.open(readerFunc(func(p []byte) (int, error) {
		if r.fail(ctx.Err()); r.err != nil {
			return 0, r.err
		}
		n, err := body.Read(p)
		if !errors.Is(err, io.EOF) {
			r.fail(err)
		}
		return n, err
	}), nil)
	if err != nil {
		r.take(piece{cause: err.Error()})
		return nil, r.err
	}
	split := splitter{space: buffers.space, settings: settings, emit: r.take}
	split.reset(r.bounded(text), false, true)
	if !split.split(false) {
		r.take(piece{cause: causeNotJSON})
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.drafts, nil
}

// buffers are far larger than a usual request.
type buffers struct {
	decoder decoder
	space   []byte
}

var requestBuffers = sync.Pool{New: func() any { return &buffers{space: make([]byte, 16*minRead)} }}

func (b *buffers) release() {
	b.decoder.raw.Reader = nil
	requestBuffers.Put(b)
}

// request collects the drafts of one body, up to its first fault.
type request struct {
	drafter drafter
	reserve func(bytes int) error
	drafts  []lethe.Draft
	records int
	bytes   int // of the drafts
	// unended is at most the compact size of what has been read since the last record.
	unended int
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
		if r.unended > lethe.MaxEventBytes+minRead {
			r.fail(tooLarge(r.records+1, causeTooLarge))
			return 0, r.err
		}
		n, err := text.Read(p)
		if total += n; total > lethe.MaxBatchBytes {
			r.fail(tooLarge(r.records+1, causeTooHeavy))
		}
		r.unended += n - 5*bytes.Count(p[:n], []byte{'\\'})
		for _, space := range []byte(" \t\r\n") {
			r.unended -= bytes.Count(p[:n], []byte{space})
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
	var events []event
	var err error
	if r.records, r.unended = r.records+1, 0; p.cause != "" {
		err = &lethe.EventError{Problem: p.cause, TooLarge: p.cause == causeTooLarge}
	} else {
		events, err = r.drafter.draft(nil, p.text, p.format)
	}
	for _, e := range events {
		r.drafts = append(r.drafts, e.draft)
		if r.bytes += len(e.draft.JSON()); r.reserve != nil {
			r.fail(r.reserve(e.draft.Weight()))
		}
	}
	_, skipped := errors.AsType[skipError](err)
	switch refused, isRefusal := errors.AsType[*lethe.EventError](err); {
	case isRefusal:
		refused.Item = r.records
		r.fail(refused)
	case err != nil && !skipped:
		r.fail(&lethe.EventError{Item: r.records, Problem: err.Error()})
	case len(r.drafts) > lethe.MaxBatchEvents:
		r.fail(tooLarge(r.records, causeTooMany))
	case r.bytes > lethe.MaxBatchBytes:
		r.fail(tooLarge(r.records, causeTooHeavy))
	}
}

func tooLarge(item int, cause string) error {
	return &lethe.EventError{Item: item, Problem: cause, TooLarge: true}
}
