// Package library is someone else's code, which knows nothing of Lethe.
package library

import (
	"crypto/rand"
	"time"
)

var entropy = rand.Reader

func NewID() (id [16]byte) {
	entropy.Read(id[:])
	return id
}

func ParseID(text string) (id [16]byte) {
	copy(id[:], text)
	return id
}

var Source = time.Now

type Box[T any] struct{ Value T }

func (Box[T]) Age(of time.Time) time.Duration { return time.Since(of) }
func (b Box[T]) Get() T                       { return b.Value }

func Label[T interface{ Label() string }](value T) string { return value.Label() }

func Call(f func() int) int { return f() }

type Dater interface{ Date() string }

type wall struct{}

func (wall) Date() string { return time.Now().String() }

func Keys[M ~map[K]V, K comparable, V any](m M) (keys []K) {
	for key := range m {
		keys = append(keys, key)
	}
	return keys
}
