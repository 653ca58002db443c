package engine

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

// keyring is the master keys that a process has. There are two once it has lived through
// a rotation.
type keyring struct {
	store  *Store
	source masterkey.Source
	find   func(location string) (masterkey.Source, error)

	mu   sync.RWMutex
	keys map[string]masterkey.Key
	// newest is the one to wrap with. If the process lacks it, unreachable says why.
	newest      string
	unreachable error
}

func (k *keyring) add(key masterkey.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.keys[key.ID()] = key
}

func (k *keyring) get(id string) masterkey.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.keys[id]
}

// wrapping returns the newest key. What is wrapped with it may be stored only under a head
// lock whose scope is no older than the last refresh.
func (k *keyring) wrapping() (masterkey.Key, error) {
	newest := k.newestID()
	if key := k.get(newest); key != nil {
		return key, nil
	}
	return nil, k.lacks(newest)
}

func (k *keyring) newestID() string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.newest
}

func (k *keyring) lacks(id string) error {
	k.mu.RLock()
	defer k.mu.RUnlock()
	why := cmp.Or(k.unreachable, errors.New("a later rotation is under way"))
	return fmt.Errorf("%w: the store has been rotated to the key %q, and this process cannot get it (%w); restart it with the store's newest key", model.ErrWrongMasterKey, id, why)
}

func (k *keyring) wrap(ctx context.Context, slot seal.Slot, secret []byte) ([]byte, error) {
	key, err := k.wrapping()
	if err != nil {
		return nil, err
	}
	return seal.WrapBytes(ctx, key, slot, secret)
}

// unwrapBytes fails with [masterkey.ErrUnwrap] only for what no key of the store could open.
func (k *keyring) unwrapBytes(ctx context.Context, q sqlstore.Queries, slot seal.Slot, stored []byte) ([]byte, error) {
	id := masterOf(stored)
	if k.get(id) == nil {
		row, err := k.refresh(ctx, q)
		if err != nil {
			return nil, err
		}
		// A key of the store that the process lacks says nothing about what it wraps.
		if k.get(id) == nil && (id == masterOf(row.KeyCheck) || id == masterOf(newestCheck(row))) {
			return nil, k.lacks(id)
		}
	}
	if key := k.get(id); key != nil {
		return seal.UnwrapBytes(ctx, key, slot, stored)
	}
	return nil, masterkey.ErrUnwrap
}

func (k *keyring) unwrap(ctx context.Context, q sqlstore.Queries, slot seal.Slot, stored []byte) (*seal.Key, error) {
	return seal.AsKey(k.unwrapBytes(ctx, q, slot, stored))
}

// masterOf names the master key that wrapped a key, or is "" for what is no wrapped key.
func masterOf(wrapped []byte) string {
	id, _ := seal.MasterID(wrapped)
	return id
}

func newestCheck(row *sqlstore.Store) []byte {
	if row.NextCheck != nil {
		return row.NextCheck
	}
	return row.KeyCheck
}

var errNoStoreRow = model.EventFault(0, "the store's own row is missing")

// refresh learns of a rotation, and returns the store's row.
func (k *keyring) refresh(ctx context.Context, q sqlstore.Queries) (*sqlstore.Store, error) {
	for {
		before := k.newestID()
		row, err := q.Store(ctx)
		if row == nil {
			return nil, cmp.Or[error](err, errNoStoreRow)
		}
		newest := masterOf(newestCheck(row))
		var unreachable error
		if k.get(newest) == nil {
			unreachable = k.fetch(ctx, row)
		}
		k.mu.Lock()
		// If another refresh came between, either may have read the older row.
		settled := k.newest == before || k.newest == newest
		if settled && (newest == k.newest || !q.IsSnapshot()) {
			k.newest, k.unreachable = newest, unreachable
		}
		k.mu.Unlock()
		if settled {
			return row, nil
		}
	}
}

// fetch looks for the newest key where the process's own is, and where the rotation said.
func (k *keyring) fetch(ctx context.Context, row *sqlstore.Store) error {
	try := func(source masterkey.Source) error {
		key, err := source.Open(ctx, false)
		if err != nil {
			return err
		}
		if check, err := seal.Unwrap(ctx, key, storeSlot(row.ID), newestCheck(row)); err != nil || *check != *k.store.key {
			return errors.Join(errors.New("another key is in its place"), err)
		}
		k.add(key)
		return nil
	}
	if try(k.source) == nil {
		return nil
	}
	// Unchecked, a location could lead a process, with its token, to anyone's server.
	location := locationOf(row)
	if location == "" || !hmac.Equal([]byte(row.KeyLocation), []byte(k.store.signLocation(location))) {
		return errors.New("the rotation did not say where it is")
	}
	source, err := k.find(location)
	if err != nil {
		return err
	}
	return try(source)
}

func locationOf(row *sqlstore.Store) string {
	_, location, _ := strings.Cut(row.KeyLocation, " ")
	return location
}

func (s *Store) signLocation(location string) string {
	key := s.DeriveKey("master key location")
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(location))
	return fmt.Sprintf("%x %s", mac.Sum(nil), location)
}
