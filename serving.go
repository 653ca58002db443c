package lethe

import (
	"context"
	"encoding/json"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
)

// What a program needs that serves a store to others.
type (
	// Activity is something that was done to Lethe itself.
	Activity = model.Activity
	// OnceKey identifies a request that may be repeated.
	OnceKey = model.OnceKey
)

// OncePeriod is how long [Log.Once] keeps an answer.
const OncePeriod = model.OncePeriod

// WithCaller returns a context in which Lethe's own events, such as an erasure or a
// change of policy, have that actor. A prune has none.
func WithCaller(ctx context.Context, caller Party) context.Context {
	return engine.WithCaller(ctx, caller)
}

// CallerOf returns the party given to [WithCaller], or nil, for the Actor of an event.
func CallerOf(ctx context.Context) *Party { return engine.CallerOf(ctx) }

// RecordActivity appends an activity as one of Lethe's own events, which never hold back a prune.
// It is sealed as any event is.
func (l *Log) RecordActivity(ctx context.Context, activity Activity) error {
	return l.engine.RecordActivity(ctx, activity)
}

// RecordActivity is [Log.RecordActivity], as part of the transaction.
func (t *Tx) RecordActivity(ctx context.Context, activity Activity) error {
	return t.engine.RecordActivity(ctx, activity)
}

// Once runs work, unless a call with the same key has succeeded on this log within
// [OncePeriod], in any process. Then it returns that call's answer, or [ErrKeyReused]
// if the digests differ. The answer is stored as JSON and in the clear.
//
// work should make one write. If that is an append, an erasure or a change of policy,
// work must return its result, which is then stored in the same transaction; so is what
// an [Log.Update] gives to [Tx.SetAnswer]. Any other work may run twice.
func (l *Log) Once[Answer any](ctx context.Context, key OnceKey, work func(context.Context) (Answer, error)) (answer Answer, repeated bool, err error) {
	text, repeated, err := l.engine.Once(ctx, key, func(ctx context.Context) (_ string, err error) {
		if answer, err = work(ctx); err != nil {
			return "", err
		}
		text, err := json.Marshal(answer)
		return string(text), err
	})
	if repeated {
		answer = *new(Answer)
		err = json.Unmarshal([]byte(text), &answer)
	}
	return answer, repeated, err
}

// SetAnswer stores the answer of the [Log.Once] that the transaction is the work of, along
// with it. Outside Once it does nothing.
func (t *Tx) SetAnswer(ctx context.Context, answer json.RawMessage) error {
	return t.engine.SetAnswer(ctx, answer)
}
