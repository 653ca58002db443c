// Package masterkeytest checks that a back end keeps the contracts of
// [masterkey.Source] and [masterkey.Key].
package masterkeytest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/lethe/lethe/masterkey"
)

var bare, binding = []byte("the key to wrap"), []byte("binding")

// Run runs the suite. Each call of newSource returns the source of another key.
func Run(t *testing.T, newSource func(t *testing.T) masterkey.Source) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"a key unwraps", suite.unwraps},
		{"another process has the same key", suite.reopened},
		{"another master key", suite.anotherKey},
		{"other bytes or another binding", suite.changed},
		{"many callers", suite.concurrent},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := suite{T: t, newSource: newSource, source: newSource(t)}
			s.master = s.open(s.source, true)
			test.run(s)
		})
	}
}

type suite struct {
	*testing.T
	newSource func(*testing.T) masterkey.Source
	source    masterkey.Source
	master    masterkey.Key
}

func (s suite) open(source masterkey.Source, newStore bool) masterkey.Key {
	s.Helper()
	key, err := source.Open(s.Context(), newStore)
	if err != nil {
		s.Fatalf("Open: %v", err)
	}
	return key
}

func (s suite) wrap() []byte {
	s.Helper()
	wrapped, err := s.master.Wrap(s.Context(), bare, binding)
	if err != nil || bytes.Contains(wrapped, bare) {
		s.Errorf("Wrap = %q, %v", wrapped, err)
	}
	return wrapped
}

func (s suite) wantUnwrapped(master masterkey.Key, wrapped []byte) {
	s.Helper()
	if got, err := master.Unwrap(s.Context(), wrapped, binding); err != nil || !bytes.Equal(got, bare) {
		s.Errorf("Unwrap = %q, %v", got, err)
	}
}

func (s suite) wantRefused(what string, master masterkey.Key, wrapped, binding []byte) {
	s.Helper()
	if _, err := master.Unwrap(s.Context(), wrapped, binding); !errors.Is(err, masterkey.ErrUnwrap) {
		s.Errorf("%s gives %v, want ErrUnwrap", what, err)
	}
}

func (s suite) unwraps() {
	wrapped := s.wrap()
	s.wantUnwrapped(s.master, wrapped)
	if bytes.Equal(s.wrap(), wrapped) {
		s.Error("two wraps have the same nonce")
	}
}

func (s suite) reopened() {
	for _, newStore := range []bool{false, true} {
		again := s.open(s.source, newStore)
		if id := again.ID(); id != s.master.ID() || id == "" || len(id) > 255 {
			s.Errorf("the ids are %q and %q", s.master.ID(), id)
		}
		s.wantUnwrapped(again, s.wrap())
	}
}

func (s suite) anotherKey() {
	other := s.open(s.newSource(s.T), true)
	if other.ID() == s.master.ID() {
		s.Errorf("two keys have the id %q", other.ID())
	}
	s.wantRefused("another master key", other, s.wrap(), binding)
}

func (s suite) changed() {
	wrapped := s.wrap()
	s.wantRefused("another binding", s.master, wrapped, []byte("bindinG"))
	for i := range wrapped {
		changed := slices.Clone(wrapped)
		changed[i] ^= 1
		s.wantRefused("a changed byte", s.master, changed, binding)
		s.wantRefused("a cut end", s.master, wrapped[:i], binding)
	}
}

func (s suite) concurrent() {
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { s.wantUnwrapped(s.master, s.wrap()) })
	}
	callers.Wait()
}
