// Package suite holds the tests of Lethe's promises. Each runs on both SQLite and
// PostgreSQL, through the public API, and tampers by hand where it must.
//
//	scripts/with-postgres go test ./internal/suite
package suite
