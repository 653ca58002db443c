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

// SetRetention replaces the log's policy, and records a change as an event.
func (l *Log) SetRetention(ctx context.Context, policy model.Retention) error {
	if err := policy.Check(); err != nil {
		return err
	}
	policy.LateWindow = cmp.Or(policy.LateWindow, model.DefaultLateWindow)
	return l.change(ctx, func(t *logTx) error {
		previous := t.head.retention()
		if policy == previous {
			return nil
		}
		t.next.setRetention(policy)
		_, err := appendOwn(ctx, t, ownEvent[retentionData]{Action: model.ActionRetentionSet, Data: retentionData{policy, previous}})
		return err
	})
}
