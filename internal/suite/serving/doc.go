// Package serving holds the tests of the server. Most run it in the test's own process,
// with a clock that the test moves; the others run the built command. All of them call it
// over loopback, on both databases where it matters.
//
//	scripts/with-postgres go test ./internal/suite/serving
package serving
