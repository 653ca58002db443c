package sweep_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lethe/lethe/sweep"
)

// Sessions go 30 days after they expire or are revoked, and the check finds a table
// that was forgotten.
func Example() {
	ctx := context.Background()
	pool, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer pool.Close()
	pool.SetMaxOpenConns(1) // each connection would have its own memory
	_, err = pool.Exec(`
		CREATE TABLE teams (id integer PRIMARY KEY);
		CREATE TABLE sessions (id integer PRIMARY KEY, expires_at text, revoked_at text);
		CREATE TABLE devices (session integer REFERENCES sessions ON DELETE CASCADE);
		CREATE TABLE invitations (email text);
		INSERT INTO sessions VALUES
		  (1, datetime('now', '-40 days'), NULL),
		  (2, datetime('now', '+10 days'), datetime('now', '-35 days')),
		  (3, datetime('now', '-5 days'), NULL)`)
	check(err)

	db := &sweep.Database{DB: pool}
	registry, err := sweep.New(sweep.Options{})
	check(err)
	sessions := sweep.Rule{Table: "sessions", Class: "security", EndsAt: []string{"expires_at", "revoked_at"}}
	check(registry.Register(db.Participant(sessions), 30*sweep.Day))
	check(registry.GoesWith("devices", "sessions"))
	check(registry.Exempt("teams", "structure, never deleted by time"))

	report, err := registry.Run(ctx, sweep.RunOptions{Budget: time.Hour})
	check(err)
	fmt.Println("deleted", report.Deleted)

	coverage, err := registry.Check(ctx, db, sweep.CheckOptions{})
	check(err)
	fmt.Println(coverage.Err())
	// Output:
	// deleted 2
	// table invitations: nothing says when its rows end
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
