// Package sourcing holds the tests of typed events, streams, transactions,
// projections, snapshots and the doctor. Each runs on both SQLite and PostgreSQL,
// through the public API, and tampers by hand where it must.
//
//	scripts/with-postgres go test ./internal/suite/sourcing
package sourcing
