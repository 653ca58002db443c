package model

import (
	"errors"
	"fmt"
	"strings"
)

// The root package says what a caller does about each of these.
var (
	ErrInvalid           = errors.New("invalid argument")
	ErrNoStore           = errors.New("no store")
	ErrNoLog             = errors.New("no such log")
	ErrNewerStore        = errors.New("the store was written by a newer version of Lethe")
	ErrWrongMasterKey    = errors.New("wrong master key")
	ErrWrongArchive      = errors.New("wrong archive")
	ErrBehindArchive     = errors.New("the database is behind its archive")
	ErrReadOnly          = errors.New("the store is open read-only")
	ErrClosed            = errors.New("the store is closed")
	ErrKeyLost           = errors.New("a key is lost")
	ErrDamaged           = errors.New("stored data is damaged")
	ErrMissingProjection = errors.New("this program lacks the code of a projection")
	ErrExpired           = errors.New("the events have expired")
	ErrHeld              = errors.New("a hold stands")
	ErrNoHold            = errors.New("no such hold")
	ErrKeyReused         = errors.New("the idempotency key was used for another request")
	ErrNeedsUnsealing    = errors.New("a search with pseudonyms cannot test a personal value")
	ErrUnknownPerson     = errors.New("the log knows no such person")
)

type invalidError string

func (e invalidError) Error() string        { return string(e) }
func (e invalidError) Is(target error) bool { return target == ErrInvalid }

// Invalidf makes an error that matches [ErrInvalid].
func Invalidf(format string, args ...any) error {
	return invalidError(fmt.Sprintf(format, args...))
}

// EventError says why an event was refused. It never quotes a value.
type EventError struct {
	// Item is the event's place in the append, from 1, or 0 outside an append.
	Item int
	// Field is the field at fault, if it is one.
	Field   string
	Problem string
	// TooLarge reports an event, or an append, that is past the limit of its size.
	TooLarge bool
}

func (e *EventError) Error() string {
	text := e.Problem
	if e.Field != "" {
		text = e.Field + ": " + text
	}
	if e.Item != 0 {
		text = fmt.Sprintf("event %d: %s", e.Item, text)
	}
	return text
}

// Is makes the error match [ErrInvalid].
func (e *EventError) Is(target error) bool { return target == ErrInvalid }

// AmbiguousError refuses to act on subjects that may be more than one person.
// Ask again with subject ids, or with a source.
type AmbiguousError struct {
	Ambiguity string
	// Subjects are listed without their aliases.
	Subjects []Subject
}

func (e *AmbiguousError) Error() string {
	var text strings.Builder
	text.WriteString("this may be more than one person: " + e.Ambiguity)
	for _, subject := range e.Subjects {
		fmt.Fprintf(&text, "\n  %s  %s", subject.ID, subject.Reason)
	}
	return text.String()
}

// ConflictError refuses an append to a stream that is not at the version expected.
// Read the stream again, decide again, and append again.
type ConflictError struct {
	Stream           string
	Expected, Actual int64
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("stream %q is at version %d, not %d", e.Stream, e.Actual, e.Expected)
}

// ProjectionError reports a projection that failed on an event.
type ProjectionError struct {
	Projection string
	// Seq is the event's sequence number, or the one that it would have had.
	Seq int64
	Err error
}

func (e *ProjectionError) Error() string {
	return fmt.Sprintf("projection %q failed on event %d: %v", e.Projection, e.Seq, e.Err)
}

func (e *ProjectionError) Unwrap() error { return e.Err }

// UnknownCommitError reports an append that may or may not have been stored.
// Append the same events again with these ids: any that were stored count as
// duplicates.
type UnknownCommitError struct {
	IDs []string
	Err error
}

func (e *UnknownCommitError) Error() string {
	return "the outcome of the commit is unknown: " + e.Err.Error()
}

func (e *UnknownCommitError) Unwrap() error { return e.Err }
