// Package masterkey says where a store's master key lives. The master key wraps
// every other key, and is never in the database. Losing it loses every personal
// value.
package masterkey

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Key wraps and unwraps other keys. It is safe for concurrent use.
type Key interface {
	// ID names the key in at most 255 bytes, and reveals nothing about it.
	ID() string
	// Wrap encrypts a key so that it unwraps only with the same binding.
	Wrap(ctx context.Context, key, binding []byte) ([]byte, error)
	// Unwrap fails with [ErrUnwrap] when the bytes or the binding are not what
	// Wrap was given. Any other error, such as an outage, says nothing about them.
	Unwrap(ctx context.Context, wrapped, binding []byte) ([]byte, error)
}

// Source is a place that holds a master key.
type Source interface {
	// Open returns the key, or fails with [ErrMissing]. It may make one only when
	// newStore is true, and that key must be durable before Open returns.
	Open(ctx context.Context, newStore bool) (Key, error)
}

var (
	// ErrMissing means that a source holds no key.
	ErrMissing = errors.New("the master key is missing")
	// ErrUnwrap means that wrapped bytes are damaged, or are for something else.
	ErrUnwrap = errors.New("the key does not unwrap")
)

// Parse returns the source at a location: a path, or env:NAME. Package vault has
// the source for Vault, so that only its users link HTTP code.
func Parse(location string) (Source, error) {
	// Taken as a name, a key would end up in messages and as a file's name.
	name := strings.TrimPrefix(location, "env:")
	if _, err := decode(name); err == nil && (strings.HasSuffix(name, "=") || !strings.Contains(name, "/")) {
		return nil, errors.New("the master key's location looks like a key: put the key in a file or a variable, and give the path or env:NAME")
	}
	if name != location {
		if name == "" {
			return nil, errors.New("the master key's location env: names no variable")
		}
		return Env(name), nil
	}
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("unknown master key back end %q: give a path or env:NAME", scheme)
	}
	if location == "" {
		return nil, errors.New("the master key's location is empty: give a path or env:NAME")
	}
	return File(location), nil
}
