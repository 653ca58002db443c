package forward

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe"
)

// oldKeyPeriod is how long a webhook's old key signs beside the new one.
const oldKeyPeriod = 24 * time.Hour

// Create adds a destination to a log. If it makes a webhook's key, it returns that, this once.
// Inside [lethe.Log.Once], the answer is the Destination.
func (f *Forwarder) Create(ctx context.Context, log *lethe.Log, spec Spec) (_ Destination, madeSecret string, err error) {
	if err := spec.Check(); err != nil {
		return Destination{}, "", err
	}
	if spec.Kind == Webhook && spec.Secret == "" {
		madeSecret = newKey()
		spec.Secret = madeSecret
	}
	info, err := log.Info(ctx)
	if err != nil {
		return Destination{}, "", err
	}
	id := ulid.MustNew(ulid.Timestamp(f.store.Now()), rand.Reader).String()
	r := row{
		ID: id, Name: spec.Name, Kind: spec.Kind, Origin: spec.origin(), Settings: spec.Settings, State: Active,
		Sent: info.Events, confirmed: info.Events,
	}
	if err := r.moveCursor(spec.After, info); err != nil {
		return Destination{}, "", err
	}
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		switch others, err := rowsOf(ctx, tx, info.ID); {
		case err != nil:
			return err
		case slices.ContainsFunc(others, func(other row) bool { return other.Name == r.Name }):
			return ErrTaken
		case len(others) >= MaxDestinations:
			return invalid(fmt.Sprintf("a log can have up to %d destinations", MaxDestinations))
		}
		if err := f.save(ctx, tx, &r, info.ID, wrapped{URL: spec.URL, Secret: spec.Secret}); err != nil {
			return err
		}
		return r.recordChange(ctx, tx, "created", info, nil)
	})
	if err != nil {
		return Destination{}, "", err
	}
	return r.Destination, madeSecret, nil
}

func (r *row) moveCursor(after *int64, info lethe.LogInfo) error {
	if after == nil {
		return nil
	}
	if *after < 0 || *after > info.Events {
		return invalid(fmt.Sprintf("the event to start after must be from 0 to the log's last, which is %d", info.Events))
	}
	r.Sent = max(*after, info.Expired)
	return nil
}

const progressChanged = "the destination's cursor or state was changed outside Lethe; give it the event to start after, and then resume it"

// errOvertaken means that what was read is out of date, and must be read again.
var errOvertaken = errors.New("overtaken by a change")

// Change changes a destination, and has a failing one tried again at once. A request that is
// under way may still arrive; no other is made with the old settings. If it makes a webhook's
// key, it returns that, this once. Inside [lethe.Log.Once], the answer is the Destination.
func (f *Forwarder) Change(ctx context.Context, log *lethe.Log, name string, change Change) (d Destination, madeSecret string, err error) {
	for err = errOvertaken; errors.Is(err, errOvertaken); {
		d, madeSecret, err = f.change(ctx, log, name, change)
	}
	if err != nil {
		return Destination{}, "", err
	}
	attest(ctx, log)
	return d, madeSecret, nil
}

func (f *Forwarder) change(ctx context.Context, log *lethe.Log, name string, change Change) (_ Destination, madeSecret string, err error) {
	info, read, w, err := f.open(ctx, log, name)
	if err != nil {
		return Destination{}, "", err
	}
	spec := read.spec(w)
	changed := change.apply(&spec)
	if len(changed) == 0 && change.Paused == nil && change.After == nil {
		return read.at(info), "", nil
	}
	if spec.Kind == Splunk && spec.origin() != read.Origin && change.Secret == nil {
		return Destination{}, "", invalid("give the token again with a new host, which would otherwise be sent the old one's")
	}
	if err := spec.Check(); err != nil {
		return Destination{}, "", err
	}
	if spec.Kind == Webhook && spec.Secret != w.Secret {
		if w.OldSecret, w.OldUntil = w.Secret, f.store.Now().Add(oldKeyPeriod); spec.Secret == "" {
			madeSecret = newKey()
			spec.Secret = madeSecret
		}
	}
	w.URL, w.Secret = spec.URL, spec.Secret
	var r row
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		// Read again for the cursor, which has moved meanwhile.
		if r, err = find(ctx, tx, info.ID, name); err != nil {
			return err
		} else if r.secret != read.secret {
			return errOvertaken
		} else if !f.isAsSaved(r) && change.After == nil {
			return fmt.Errorf("%w: %s", lethe.ErrDamaged, progressChanged)
		} else if !f.isAsSaved(r) {
			// Only what an admin says now is vouched for.
			r.Destination = Destination{ID: r.ID, Name: r.Name, Kind: r.Kind, State: Paused}
			r.confirmed = info.Events
		}
		r.Origin, r.Settings = spec.origin(), spec.Settings
		if change.Paused != nil && *change.Paused {
			r.State = Paused
		} else if change.Paused != nil {
			r.State, r.confirmed = Active, info.Events
		}
		if err := r.moveCursor(change.After, info); err != nil {
			return err
		}
		if err := tx.DestroySecret(ctx, r.secret); err != nil {
			return err
		}
		if err := f.save(ctx, tx, &r, info.ID, w); err != nil {
			return err
		}
		return r.recordChange(ctx, tx, "changed", info, change.withCursorFields(changed))
	})
	return r.Destination, madeSecret, err
}

// apply returns the names of the settings that it gave another value.
func (c Change) apply(spec *Spec) (changed []string) {
	note := func(name string, differs bool) {
		if differs {
			changed = append(changed, name)
		}
	}
	note("url", set(&spec.URL, c.URL))
	note("secret", set(&spec.Secret, c.Secret))
	note("personal", set(&spec.Personal, c.Personal))
	note("ca", set(&spec.CA, c.CA))
	note("index", set(&spec.Index, c.Index))
	if c.Actions != nil {
		note("actions", !slices.Equal(spec.Actions, *c.Actions))
		spec.Actions = *c.Actions
	}
	return changed
}

func set[T comparable](field, value *T) (differs bool) {
	if differs = value != nil && *value != *field; differs {
		*field = *value
	}
	return differs
}

func (c Change) withCursorFields(changed []string) []string {
	if c.Paused != nil {
		changed = append(changed, "paused")
	}
	if c.After != nil {
		changed = append(changed, "after")
	}
	return changed
}

// Delete removes a destination and destroys its secret. A request that is under way may still arrive.
func (f *Forwarder) Delete(ctx context.Context, log *lethe.Log, name string) (Destination, error) {
	info, err := log.Info(ctx)
	if err != nil {
		return Destination{}, err
	}
	var r row
	err = log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
		if r, err = find(ctx, tx, info.ID, name); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM lethe_destinations WHERE id = $1`, r.ID); err != nil {
			return err
		}
		if err := tx.DestroySecret(ctx, r.secret); err != nil {
			return err
		}
		return r.recordChange(ctx, tx, "deleted", info, nil)
	})
	if err != nil {
		return Destination{}, err
	}
	attest(ctx, log)
	return r.Destination, nil
}

// attest has the archive refuse a backup from before a change, so that a restore cannot undo
// it unseen. If that fails, the store's own next checkpoint does it.
func attest(ctx context.Context, log *lethe.Log) { _, _ = log.Checkpoint(ctx) }

func (r *row) recordChange(ctx context.Context, tx *lethe.Tx, deed string, info lethe.LogInfo, changed []string) error {
	err := record(ctx, tx, deed, r.Destination, struct {
		Kind     Kind     `json:"kind"`
		Origin   string   `json:"origin"`
		Personal bool     `json:"personal"`
		Actions  []string `json:"actions,omitempty"`
		State    State    `json:"state"`
		After    int64    `json:"after"`
		Changed  []string `json:"changed,omitempty"`
	}{r.Kind, r.Origin, r.Personal, r.Actions, r.State, r.Sent, changed})
	if err != nil {
		return err
	}
	info.Events++
	r.Destination = r.at(info)
	answer, err := json.Marshal(r.Destination)
	if err != nil {
		return err
	}
	return tx.SetAnswer(ctx, answer)
}
