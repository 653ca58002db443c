// Package stress runs the harness's load from two replicas at once, with no fault. Nothing
// may fail, and it is the load that the race detector watches.
//
//	LETHE_SOAK_SEED=7 LETHE_SOAK_STEPS=500 scripts/with-postgres go test -race ./internal/suite/stress
package stress
