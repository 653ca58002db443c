package engine

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
)

// withdrawalOf returns the id that a withdrawal shares with its repeats, or "" for another event.
// The rest of its data, but for a secret that it has destroyed, is the directory's business.
func withdrawalOf(event *segment.Event) string {
	if action := event.Facts.Action; action != model.ActionAccessWithdrawn && action != model.ActionWithdrawnAgain {
		return ""
	}
	return gjson.Get(event.Facts.Data, "id").Str
}

// withdrawAgain appends, in their order, the withdrawals of access that the history has lost.
// The directory's projection applies them, in whichever process has it.
func (r *recovery) withdrawAgain(ctx context.Context, t *logTx) error {
	had := map[string]bool{}
	if err := t.eachNoticed(ctx, func(event *segment.Event) { had[withdrawalOf(event)] = true }); err != nil {
		return err
	}
	ctx = context.WithValue(ctx, callerKey{}, nil) // with a person in it, some of the data might be sealed
	var secrets []string
	for i := range r.noticed {
		event := &r.noticed[i]
		id := withdrawalOf(event)
		if id == "" {
			continue
		}
		// The backup has the secret also if the event was adopted.
		if secret := gjson.Get(event.Facts.Data, "secret").Str; secret != "" {
			secrets = append(secrets, secret)
		}
		if !had[id] {
			had[id] = true
			if _, err := t.appendOwn(ctx, ownEvent[json.RawMessage]{Action: model.ActionWithdrawnAgain, Data: []byte(event.Facts.Data)}); err != nil {
				return err
			}
		}
	}
	return t.tx.DestroyKeys(ctx, t.number, seal.PurposeSecret, secrets)
}
