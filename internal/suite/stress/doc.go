// Package stress runs every kind of work at once, from two stores on one log, and
// then checks that nothing was lost, repeated or left readable.
//
// The seed fixes what each worker does, but not how the workers interleave.
//
//	scripts/with-postgres go test -race ./internal/suite/stress -seed 7 -steps 500
package stress
