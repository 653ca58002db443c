package engine

import (
	"cmp"
	"context"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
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
		return t.remember(ctx, request, policy)
	})
	return policy, err
}

func (t *logTx) setRetention(ctx context.Context, policy model.Retention) error {
	previous := t.next.retention()
	if t.next.setRetention(policy); policy.ContextKeep != previous.ContextKeep {
		t.next.Token = newToken() // what has been sealed for the old policy is sealed again
	}
	_, err := t.appendOwn(ctx, ownEvent[retentionData]{Action: model.ActionRetentionSet, Data: retentionData{policy, previous}})
	return err
}

// PreviewRetention is a dry run of the prune that would follow a change of policy.
func (l *Log) PreviewRetention(ctx context.Context, policy model.Retention) (model.Pruned, error) {
	if err := policy.Check(); err != nil {
		return model.Pruned{}, err
	}
	v, _, err := l.readChecked(ctx)
	if err != nil {
		return model.Pruned{}, err
	}
	changed := *v
	changed.head.setRetention(policy)
	// By then a checkpoint covers the event that records the change.
	covered := &segment.Checkpoint{Size: v.head.Size + 1}
	p := &pruning{view: &changed, DryRun: true, newest: covered, now: l.store.now()}
	for _, step := range []func(context.Context) error{p.expireDays, p.pruneOld, p.expireArchive} {
		if err := step(ctx); err != nil {
			return model.Pruned{}, err
		}
	}
	return p.result, nil
}
