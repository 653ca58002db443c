package seal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/masterkey"
)

const wrapVersion = 1

// Purpose says what a key is for.
type Purpose string

// The purposes of keys.
const (
	// PurposeStore is the store's key. Secrets are derived from it, and it proves the
	// master key to be the right one.
	PurposeStore Purpose = "store"
	// PurposeInbox is a process's own, and is stored in each row that it seals.
	PurposeInbox   Purpose = "inbox"
	PurposeSubject Purpose = "subject"
	PurposeSigning Purpose = "signing"
	PurposeHead    Purpose = "head"
	PurposeAlias   Purpose = "alias"
	PurposeLate    Purpose = "late"
	// PurposeValues seals the values that belong to nobody.
	PurposeValues Purpose = "values"
	// PurposeSecret is not a key of Lethe's, but a secret that a feature must read back.
	PurposeSecret Purpose = "secret"
)

// Slot is the one place in which a wrapped key unwraps.
type Slot struct {
	// LogID is the store's id for a key of the store.
	LogID   string
	Purpose Purpose
	Subject string
}

func (s Slot) binding() []byte {
	return AppendField(AppendField(AppendField(AppendField(nil, "lethe key v1"), s.LogID), string(s.Purpose)), s.Subject)
}

// Wrap returns a key as it is stored.
func Wrap(ctx context.Context, master masterkey.Key, slot Slot, key *Key) ([]byte, error) {
	return WrapBytes(ctx, master, slot, key[:])
}

// WrapBytes is [Wrap] for a secret of any length.
func WrapBytes(ctx context.Context, master masterkey.Key, slot Slot, secret []byte) ([]byte, error) {
	id := master.ID()
	if len(id) > 255 {
		return nil, errors.New("the master key's id is over 255 bytes")
	}
	wrapped, err := master.Wrap(ctx, secret, slot.binding())
	if err != nil {
		return nil, fmt.Errorf("wrapping a key: %w", err)
	}
	return slices.Concat([]byte{wrapVersion, byte(len(id))}, []byte(id), wrapped), nil
}

// MasterID returns the id of the master key that a stored key names.
func MasterID(stored []byte) (id string, ok bool) {
	if len(stored) < 2 || stored[0] != wrapVersion || len(stored) < 2+int(stored[1]) {
		return "", false
	}
	return string(stored[2 : 2+int(stored[1])]), true
}

// Unwrap fails with [masterkey.ErrUnwrap] for a stored key that is damaged, is
// from another slot, or is under another master key.
func Unwrap(ctx context.Context, master masterkey.Key, slot Slot, stored []byte) (*Key, error) {
	return AsKey(UnwrapBytes(ctx, master, slot, stored))
}

// AsKey takes what [UnwrapBytes] returns for a key.
func AsKey(key []byte, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	if len(key) != KeySize {
		return nil, masterkey.ErrUnwrap
	}
	return (*Key)(key), nil
}

// UnwrapBytes is [Unwrap] for a secret of any length.
func UnwrapBytes(ctx context.Context, master masterkey.Key, slot Slot, stored []byte) ([]byte, error) {
	id, ok := MasterID(stored)
	if !ok || id != master.ID() {
		return nil, masterkey.ErrUnwrap
	}
	return master.Unwrap(ctx, stored[2+len(id):], slot.binding())
}

// Destroyed reports a stored key that was overwritten with zeros.
func Destroyed(stored []byte) bool {
	return !slices.ContainsFunc(stored, func(b byte) bool { return b != 0 })
}
