package lethe

import (
	"context"
	"iter"
	"slices"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
)

// AnyVersion appends to a stream whatever its version is. A stream that has no
// events is at version 0.
const AnyVersion = model.AnyVersion

// AppendStream is [Log.Append] for events on one stream, which must be at the
// expected version or else the error is a [*ConflictError]. A retry whose events
// are all duplicates succeeds whatever the version.
func (l *Log) AppendStream(ctx context.Context, stream string, expected int64, events ...Event) (Appended, error) {
	drafts, err := draftStream(stream, expected, events)
	if err != nil {
		return Appended{}, err
	}
	return l.engine.Append(ctx, drafts, engine.Expectation{Stream: stream, Version: expected})
}

func draftStream(stream string, expected int64, events []Event) ([]*draft.Draft, error) {
	if stream == "" || expected < AnyVersion || len(events) == 0 {
		return nil, model.Invalidf("an append to a stream needs its name, a version from 0 or AnyVersion, and an event")
	}
	events = slices.Clone(events)
	for i := range events {
		if events[i].Stream != "" && events[i].Stream != stream {
			return nil, &EventError{Item: i + 1, Field: "stream", Problem: "is not the stream appended to"}
		}
		events[i].Stream = stream
	}
	return draftEvents(events)
}

// ReadStream yields a stream's events after a version, in order, from the archive
// and the database. It ends after the first error.
func (l *Log) ReadStream(ctx context.Context, stream string, after int64) iter.Seq2[StoredEvent, error] {
	return l.engine.ReadStream(ctx, stream, after)
}

// Step takes one type of a stream's events into the caller's state. [When] makes one.
type Step func(StoredEvent) error

// When returns the step for one type of event.
func When[T any](eventType *Type[T], apply func(event Typed[T])) Step {
	return func(event StoredEvent) error {
		if !eventType.Is(event) {
			return nil
		}
		decoded, err := eventType.Decode(event)
		if err == nil {
			apply(decoded)
		}
		return err
	}
}

// LoadStream gives each of a stream's events to the steps, in order, and returns the
// stream's version, to be expected by the append that follows.
func (l *Log) LoadStream(ctx context.Context, stream string, steps ...Step) (version int64, err error) {
	for event, err := range l.ReadStream(ctx, stream, 0) {
		for i := 0; err == nil && i < len(steps); i++ {
			err = steps[i](event)
		}
		if err != nil {
			return 0, err
		}
		version = event.StreamVersion
	}
	return version, nil
}

// Subscribe gives handle the events that match a query, in order, and then waits
// for more. It starts after the last event that a subscription of this name has
// handled, in any process, and returns when handle fails or the context ends.
//
// Each event is delivered at least once: a crash repeats the last few. While one
// process has the subscription, another that asks for it waits.
func (l *Log) Subscribe(ctx context.Context, name, query string, handle func(ctx context.Context, event StoredEvent) error) error {
	return l.engine.Subscribe(ctx, name, query, handle)
}
