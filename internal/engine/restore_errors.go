package engine

import "errors"

// The root package says what a caller does about each of these.
var (
	ErrRotating     = errors.New("a rotation of the master key is not finished")
	ErrUnrestorable = errors.New("the copy cannot be restored")
)

// refusal is an error that keeps its own words, and also matches a kind.
type refusal struct{ kind, cause error }

func (r refusal) Error() string   { return r.cause.Error() }
func (r refusal) Unwrap() []error { return []error{r.kind, r.cause} }

func rotating(cause error) error     { return refusal{ErrRotating, cause} }
func unrestorable(cause error) error { return refusal{ErrUnrestorable, cause} }
