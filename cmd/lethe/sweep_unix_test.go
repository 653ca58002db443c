//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// A second run gets the connections that the first has used.
func TestSweepThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	db := testdb.Open(t, server.Database(server.Address()))
	_, err := db.Exec(`CREATE TABLE sessions (id int PRIMARY KEY, ended timestamptz)`)
	testkit.Check(t, err)
	d := &deployment{T: t, dir: t.TempDir(), env: []string{}}
	rules := "database: " + server.Database(server.PgBouncer(t, server.Address(), "transaction")) +
		"\nclasses: {security: 30d}\ntables: {sessions: {class: security, ends_at: [ended]}}\n"
	testkit.Check(t, os.WriteFile(filepath.Join(d.dir, "sweep.yaml"), []byte(rules), 0o600))
	for range 2 {
		_, err := db.Exec(`INSERT INTO sessions VALUES (1, '2020-01-01')`)
		testkit.Check(t, err)
		d.want(0, `"deleted":1`, "sweep", "--rules", "sweep.yaml", "--yes", "--json")
	}
}
