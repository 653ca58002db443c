package testkit

import (
	"errors"
	"testing"
)

// ErrOf drops the value of a call that should fail.
func ErrOf[T any](_ T, err error) error { return err }

// Fails fails the test unless an error is, or wraps, the one wanted.
func Fails(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}
