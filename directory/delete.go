package directory

import (
	"context"
	"errors"

	"github.com/lethe/lethe"
)

// DeleteUser erases a user, and the subjects that are certainly theirs. It cannot be undone.
// If any step fails, nothing has changed. Deleting again returns the same receipt.
//
// While a hold is in the way, access ends and the account is absent, and the rest waits.
func (d *Directory) DeleteUser(ctx context.Context, id, reason string) (lethe.Receipt, error) {
	user, err := d.User(ctx, id)
	if err != nil {
		return lethe.Receipt{}, err
	}
	return d.log.Erase(ctx, lethe.Who{Names: []string{user.ID}}, reason)
}

// condition says whether the reason for a deletion still stands.
type condition func(context.Context, reader) (bool, error)

type conditionKey struct{}

var errOvertaken = errors.New("the user has changed meanwhile")

// deleteIf checks under the erasure's own lock, and fails with errOvertaken.
func (d *Directory) deleteIf(ctx context.Context, id, reason string, stands condition) error {
	_, err := d.DeleteUser(context.WithValue(ctx, conditionKey{}, stands), id, reason)
	return err
}

// tearDown runs inside every erasure, while the keys are still there.
func tearDown(ctx context.Context, tx lethe.Transaction, subjects []string, _ bool) error {
	w := writerOf(nil, tx.(*lethe.Tx))
	if stands, _ := ctx.Value(conditionKey{}).(condition); stands != nil {
		if ok, err := stands(ctx, w.reader); err != nil {
			return err
		} else if !ok {
			return errOvertaken
		}
	}
	for _, subject := range subjects {
		user, err := w.liveUser(ctx, subject)
		if errors.Is(err, ErrNoUser) || errors.Is(err, ErrDeleted) {
			continue
		} else if err == nil {
			err = w.markDeleted(ctx, user.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// markDeleted sets the account absent first. No listener hears either event.
func (w writer) markDeleted(ctx context.Context, id string) error {
	if err := w.setAbsent(ctx, id); err != nil {
		return err
	}
	return w.append(ctx, userDeleted.New(userData{id}))
}
