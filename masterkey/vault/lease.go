package vault

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lethe/lethe/masterkey"
)

// failureKept spares a server that is down one call for every event, and spares
// callers a timeout each, one after another.
const failureKept = time.Second

// lease is the server's last answer: the master key, or why there is none.
type lease struct {
	master masterkey.Key
	err    error
	ends   time.Time
}

// leasedKey works only while the server keeps giving the same master key.
type leasedKey struct {
	source *source
	id     string
	lease  atomic.Pointer[lease]
	// asking is held by the one caller that asks the server.
	asking chan struct{}
}

func (k *leasedKey) ID() string { return k.id }

func (k *leasedKey) Wrap(ctx context.Context, key, binding []byte) ([]byte, error) {
	master, err := k.current(ctx)
	if err != nil {
		return nil, err
	}
	return master.Wrap(ctx, key, binding)
}

func (k *leasedKey) Unwrap(ctx context.Context, wrapped, binding []byte) ([]byte, error) {
	master, err := k.current(ctx)
	if err != nil {
		return nil, err
	}
	return master.Unwrap(ctx, wrapped, binding)
}

func (k *leasedKey) current(ctx context.Context) (masterkey.Key, error) {
	held := k.lease.Load()
	if k.source.Now().Before(held.ends) {
		return held.master, held.err
	}
	select {
	case k.asking <- struct{}{}:
		defer func() { <-k.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if newer := k.lease.Load(); newer != held {
		return newer.master, newer.err
	}
	next := &lease{ends: k.source.Now().Add(k.source.Recheck)}
	master, err := k.source.fetch(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err() // this caller's own, and no answer for the others
	case err == nil && master.ID() != k.id:
		// With this key every stored one would look damaged, and new ones would be lost.
		err = k.source.failure("it is not the key that it was when the store was opened; restore it in Vault")
	}
	if next.master = master; err != nil {
		next = &lease{err: err, ends: k.source.Now().Add(failureKept)}
	}
	k.lease.Store(next)
	return next.master, next.err
}
