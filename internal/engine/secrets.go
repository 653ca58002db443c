package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

const maxSecretBytes = 16 << 10

func (l *Log) secretSlot(id string) seal.Slot {
	return seal.Slot{LogID: l.id, Purpose: seal.PurposeSecret, Subject: id}
}

// PutSecret wraps a secret as a key is, and returns its id.
func (u *Update) PutSecret(ctx context.Context, secret []byte) (string, error) {
	if err := u.ready(); err != nil {
		return "", err
	}
	if len(secret) == 0 || len(secret) > maxSecretBytes {
		return "", model.Invalidf("a secret is from 1 byte to 16 KiB")
	}
	t, id := u.t, u.t.store.newID()
	wrapped, err := t.store.masters.wrap(ctx, t.secretSlot(id), secret)
	if err != nil {
		return "", err
	}
	u.broken = t.tx.InsertKeys(ctx, t.number, []sqlstore.Key{{Purpose: seal.PurposeSecret, Subject: id, Wrapped: wrapped}})
	return id, u.broken
}

// DestroySecret writes zeros over a secret.
func (u *Update) DestroySecret(ctx context.Context, id string) error {
	if err := u.ready(); err != nil {
		return err
	}
	u.broken = u.t.tx.DestroyKeys(ctx, u.t.number, seal.PurposeSecret, []string{id})
	return u.broken
}

// ReadSecret returns a secret.
func (l *Log) ReadSecret(ctx context.Context, id string) ([]byte, error) {
	stored, err := l.store.db.NamedKey(ctx, l.number, seal.PurposeSecret, id)
	if err != nil {
		return nil, err
	}
	if stored == nil || seal.Destroyed(stored.Wrapped) {
		return nil, fmt.Errorf("%w: secret %s is missing or destroyed", model.ErrKeyLost, id)
	}
	secret, err := l.store.masters.unwrapBytes(ctx, l.store.db.Queries, l.secretSlot(id), stored.Wrapped)
	if errors.Is(err, masterkey.ErrUnwrap) {
		return nil, model.EventFault(0, "secret %s does not unwrap", id)
	}
	return secret, err
}
