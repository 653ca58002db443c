// Package testdb gives tests an empty database of each kind, and a look at what
// it holds that does not go through Lethe.
//
// A database is named as Lethe's options name it: by a postgres:// URL or the
// path of a SQLite file.
package testdb

import (
	"database/sql"
	"testing"
)

// Each runs a test once on each kind of database, as the subtests "sqlite" and
// "postgres".
func Each(t *testing.T, run func(t *testing.T, database string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { run(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { run(t, Postgres(t)) })
}

// Open returns a plain connection, for tests that tamper by hand. It is closed
// when the test ends. Both databases take $1 as a placeholder.
func Open(t testing.TB, database string) *sql.DB {
	t.Helper()
	driver, source := "pgx", database
	if !IsPostgres(database) {
		driver, source = "sqlite", sqliteSource(database)
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatalf("open the test database: %v", err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if err := db.Ping(); err != nil {
		t.Fatalf("open the test database: %v", err)
	}
	return db
}

// Dump returns all that a database holds, to be searched with [bytes.Contains]:
// every byte of SQLite's files, or the output of pg_dump with its binary values
// decoded.
func Dump(t testing.TB, database string) []byte {
	t.Helper()
	if IsPostgres(database) {
		return dumpPostgres(t, database)
	}
	return dumpSQLite(t, database)
}
