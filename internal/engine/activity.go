package engine

import (
	"context"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

type callerKey struct{}

// WithCaller makes a party the actor of Lethe's own events.
func WithCaller(ctx context.Context, caller model.Party) context.Context {
	return context.WithValue(ctx, callerKey{}, &caller)
}

// CallerOf returns a copy of the party given to WithCaller, or nil.
func CallerOf(ctx context.Context) *model.Party {
	if caller := callerOf(ctx); caller != nil {
		return new(*caller)
	}
	return nil
}

func callerOf(ctx context.Context) *model.Party {
	caller, _ := ctx.Value(callerKey{}).(*model.Party)
	return caller
}

func (l *Log) draftActivity(ctx context.Context, activity model.Activity) ([]*draft.Draft, error) {
	d, err := draft.FromActivity(activity, callerOf(ctx), l.store.now().UTC())
	return []*draft.Draft{d}, err
}

// RecordActivity appends an activity, in a commit that it shares with other appends.
func (l *Log) RecordActivity(ctx context.Context, activity model.Activity) error {
	drafts, err := l.draftActivity(ctx, activity)
	if err != nil {
		return err
	}
	r, err := l.newRequest(ctx, drafts)
	if err == nil {
		r.batch.isOwn = true
		_, err = r.commit(ctx)
	}
	return err
}

// RecordActivity appends an activity as part of the transaction.
func (u *Update) RecordActivity(ctx context.Context, activity model.Activity) error {
	drafts, err := u.t.draftActivity(ctx, activity)
	if err == nil {
		_, err = u.append(ctx, drafts, NoExpectation, true)
	}
	return err
}

// checkOpen refuses a caller's events where only Lethe's own go.
func (l *Log) checkOpen() error {
	if l.name == model.OwnLogName {
		return errReservedLog
	}
	return nil
}
