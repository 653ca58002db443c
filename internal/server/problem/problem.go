// Package problem turns errors into RFC 9457 answers that quote nothing personal.
package problem

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/admission"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/forward"
)

// MediaType is that of every problem.
const MediaType = "application/problem+json"

// Problem is the body of every error.
type Problem struct {
	Type   string `json:"type" doc:"Always about:blank. Scripts go by the code."`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code" doc:"Names the kind of problem, and does not change."`
	Detail string `json:"detail" doc:"Says what is wrong, without quoting a value."`
	Item   int    `json:"item,omitempty" doc:"The refused event's place in the request, from 1."`
	Field  string `json:"field,omitempty" doc:"The field at fault."`
	// Subjects are those of an ambiguous name.
	Subjects []lethe.Subject `json:"subjects,omitempty" doc:"The subjects that an ambiguous name leads to."`

	retryAfter time.Duration
	cause      error
}

// New makes a problem.
func New(status int, code, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

// Invalid is the caller's mistake.
func Invalid(detail string) *Problem { return New(http.StatusBadRequest, "invalid", detail) }

// NotFound is the one answer for whatever does not exist or is not the caller's to know of.
func NotFound() *Problem {
	return New(http.StatusNotFound, "not_found", "there is no such thing, or this key cannot reach it")
}

// TooLarge refuses a request past a limit.
func TooLarge(detail string) *Problem {
	return New(http.StatusRequestEntityTooLarge, "too_large", detail)
}

// Overloaded asks the caller to come back.
func Overloaded() *Problem {
	return New(http.StatusServiceUnavailable, "overloaded", "the server has all the work that it can take").After(time.Second)
}

// Internal is a fault in Lethe itself.
func Internal(cause error) *Problem {
	p := New(http.StatusInternalServerError, "internal", "the server failed; its log has the cause")
	p.cause = cause
	return p
}

// After adds when to try again.
func (p *Problem) After(wait time.Duration) *Problem {
	p.retryAfter = max(wait, time.Second)
	return p
}

func (p *Problem) Error() string { return p.Detail }

// Cause is a failure of the server's own, for its log, or nil.
func (p *Problem) Cause() error { return p.cause }

// SetHeaders sets those that go with the problem, apart from its type.
func (p *Problem) SetHeaders(header http.Header) {
	if p.retryAfter > 0 {
		header.Set("Retry-After", strconv.FormatInt(int64((p.retryAfter+time.Second-1)/time.Second), 10))
	}
	if p.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Bearer realm="lethe"`)
	}
}

// Write answers a request with the problem.
func (p *Problem) Write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", MediaType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the caller has gone
}

// StatusGone is what the log and the metrics show for a caller who left before the answer.
const StatusGone = 499

// told are the errors whose own text is for the caller.
var told = []struct {
	cause  error
	status int
	code   string
}{
	{account.ErrBadKey, http.StatusUnauthorized, "unauthorized"},
	{lethe.ErrNeedsUnsealing, http.StatusForbidden, "forbidden"},
	{lethe.ErrKeyReused, http.StatusUnprocessableEntity, "idempotency_key_reused"},
	{lethe.ErrMissingProjection, http.StatusConflict, "missing_projection"},
	{directory.ErrTaken, http.StatusConflict, "taken"},
	{forward.ErrTaken, http.StatusConflict, "taken"},
	{directory.ErrDeleted, http.StatusConflict, "deleted"},
	{directory.ErrRefused, http.StatusForbidden, "sign_in_refused"},
	{lethe.ErrHeld, http.StatusConflict, "held"},
	{lethe.ErrRotating, http.StatusConflict, "rotating"},
	{lethe.ErrUnrestorable, http.StatusUnprocessableEntity, "unrestorable"},
	{lethe.ErrExpired, http.StatusGone, "expired"},
	{lethe.ErrInvalid, http.StatusBadRequest, "invalid"},
	{lethe.ErrKeyLost, http.StatusInternalServerError, "key_lost"},
	{lethe.ErrDamaged, http.StatusInternalServerError, "damaged"},
	{lethe.ErrBehindArchive, http.StatusServiceUnavailable, "behind_archive"},
}

// Of returns the problem that an error is to a caller.
func Of(err error) *Problem {
	if p := ofCaller(err); p != nil {
		return p
	}
	p := ofServer(err)
	if p.Status == http.StatusServiceUnavailable {
		p.retryAfter = time.Second
	}
	if p.Status >= http.StatusInternalServerError {
		p.cause = err
	}
	return p
}

func ofCaller(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refused, ok := errors.AsType[*lethe.EventError](err); ok {
		p := Invalid(refused.Error())
		if refused.TooLarge {
			p = TooLarge(refused.Error())
		}
		p.Item, p.Field = refused.Item, refused.Field
		return p
	}
	if ambiguous, ok := errors.AsType[*lethe.AmbiguousError](err); ok {
		p := New(http.StatusConflict, "ambiguous", "this may be more than one person: "+ambiguous.Ambiguity+"; give subject ids, or a source")
		p.Subjects = ambiguous.Subjects
		return p
	}
	if refused, ok := errors.AsType[*admission.RefusedError](err); ok {
		return New(http.StatusTooManyRequests, "budget_spent", "no more accounts for now: "+refused.Error()).After(refused.RetryAfter)
	}
	if errors.Is(err, lethe.ErrNoLog) || errors.Is(err, lethe.ErrUnknownPerson) || errors.Is(err, lethe.ErrNoHold) || errors.Is(err, account.ErrNoAccount) {
		return NotFound()
	}
	if errors.Is(err, directory.ErrNoUser) || errors.Is(err, directory.ErrNoGroup) || errors.Is(err, directory.ErrNoProvider) || errors.Is(err, forward.ErrNoDestination) {
		return NotFound()
	}
	return nil
}

func ofServer(err error) *Problem {
	if _, ok := errors.AsType[*lethe.UnknownCommitError](err); ok {
		return New(http.StatusServiceUnavailable, "unknown_outcome", "the write may or may not be stored; repeat it with the same Idempotency-Key, or the same event ids")
	}
	for _, known := range told {
		if errors.Is(err, known.cause) {
			return New(known.status, known.code, err.Error())
		}
	}
	if failed, ok := errors.AsType[*lethe.ProjectionError](err); ok {
		return New(http.StatusInternalServerError, "projection_failed", "projection "+strconv.Quote(failed.Projection)+" failed, and nothing was stored")
	}
	switch {
	case errors.Is(err, context.Canceled):
		return New(StatusGone, "cancelled", "the request was cancelled")
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return New(http.StatusServiceUnavailable, "timeout", "the request took too long")
	}
	// What is left is the database, the archive or the master key, whose messages name
	// hosts and paths.
	return New(http.StatusServiceUnavailable, "unavailable", "the store is not available; the server's log has the cause")
}
