package engine

import (
	"cmp"
	"context"

	"github.com/lethe/lethe/internal/model"
)

// retentionData is the data of the event that records a change of policy.
type retentionData struct {
	model.Retention
	Previous model.Retention `json:"previous"`
}

// Retention returns the log's policy.
func (l *Log) Retention(ctx context.Context) (model.Retention, error) {
	v, err := l.read(ctx)
	if err != nil {
		return model.Retention{}, err
	}
	return v.head.retention(), nil
}

// UpdateRetention changes the log's policy, and records a change as an event.
func (l *Log) UpdateRetention(ctx context.Context, change func(*model.Retention)) (policy model.Retention, err error) {
	request := l.takeOnce(ctx)
	err = l.change(ctx, func(t *logTx) error {
		previous := t.head.retention()
		policy = previous
		change(&policy)
		if err := policy.Check(); err != nil {
			return err
		}
		if policy.LateWindow = cmp.Or(policy.LateWindow, model.DefaultLateWindow); policy != previous {
			if err := t.setRetention(ctx, policy); err != nil {
				return err
			}
		}
		return remember(ctx, t, request, policy)
	})
	return policy, err
}

func (t *logTx) setRetention(ctx context.Context, policy model.Retention) error {
	previous := t.next.retention()
	if t.next.setRetention(policy); policy.ContextKeep != previous.ContextKeep {
		t.next.Token = newToken() // what has been sealed for the old policy is sealed again
	}
	_, err := appendOwn(ctx, t, ownEvent[retentionData]{Action: model.ActionRetentionSet, Data: retentionData{policy, previous}})
	return err
}
