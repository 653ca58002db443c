package gc_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const day = 24 * time.Hour

// app is an application whose secrets expire after a day.
type app struct {
	gc.Options[*sql.Tx]
	t     *testing.T
	db    *sql.DB
	clock clock
	dir   string
}

// clock moves only between calls.
type clock struct{ now time.Time }

func (c *clock) Now() time.Time           { return c.now }
func (c *clock) Advance(by time.Duration) { c.now = c.now.Add(by) }

func eachApp(t *testing.T, run func(*testing.T, *app)) {
	testdb.Each(t, func(t *testing.T, database string) {
		a := &app{t: t, db: testdb.Open(t, database), dir: filepath.Join(t.TempDir(), "private")}
		a.clock.now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		a.Deliveries = delivery.Options[*sql.Tx]{Tables: "app", Key: [32]byte{1}, Update: delivery.Transactions(a.db), Now: a.clock.Now}
		a.Policy = gc.Policy{Replay: 30 * day, Audit: 30 * day}
		a.Record = func(ctx context.Context, tx *sql.Tx, tombstone gc.Tombstone) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO events VALUES ($1)`, tombstone.Mutation)
			return err
		}
		a.exec(`CREATE TABLE events (mutation text)`)
		testkit.Check(t, a.deliveries().Create(t.Context()))
		run(t, a)
	})
}

func (a *app) exec(statement string) {
	a.t.Helper()
	_, err := a.db.Exec(statement)
	testkit.Check(a.t, err)
}

func (a *app) deliveries() *delivery.Deliveries[*sql.Tx] {
	deliveries, err := delivery.New(a.Deliveries)
	testkit.Check(a.t, err)
	return deliveries
}

func (a *app) issue(mutation string) (delivery.Delivery, error) {
	return a.deliveries().Issue(a.t.Context(), delivery.Request[*sql.Tx]{
		Mutation: mutation, Kind: "token", Dir: a.dir, Lifetime: day,
		Draw: func(random io.Reader) (delivery.Secret, error) {
			_, err := random.Read(make([]byte, 1))
			return delivery.Secret{Value: "secret"}, err
		},
	})
}

func (a *app) handOver(mutation string) delivery.Delivery {
	a.t.Helper()
	_, err := a.issue(mutation)
	testkit.Check(a.t, err)
	done, err := a.deliveries().Acknowledge(a.t.Context(), mutation, a.dir)
	testkit.Check(a.t, err)
	return done
}

type forbidden struct{ t *testing.T }

func (f forbidden) Read([]byte) (int, error) {
	f.t.Error("randomness was drawn")
	return 0, io.ErrUnexpectedEOF
}

func one(d delivery.Delivery) gc.Command {
	return gc.Command{Version: 1, Mutation: "gc-" + d.Mutation, One: &gc.One{Mutation: d.Mutation, Kind: d.Kind, Digest: d.Digest}}
}

func (a *app) run(command gc.Command) (gc.Report, error) {
	return gc.Run(a.t.Context(), a.Options, command, a.dir)
}

func (a *app) expect(d delivery.Delivery, want gc.Outcome) gc.Result {
	a.t.Helper()
	report, err := a.run(one(d))
	if err != nil || len(report.Results) != 1 || report.Results[0].Outcome != want {
		a.t.Fatalf("got %+v and %v, want %s", report, err, want)
	}
	return report.Results[0]
}

func (a *app) refuses(command gc.Command, cause error) {
	a.t.Helper()
	if report, err := a.run(command); !errors.Is(err, cause) {
		a.t.Fatalf("got %+v and %v, want %v", report, err, cause)
	}
}

// expectRows checks that there is an event for each tombstone.
func (a *app) expectRows(acknowledgements, tombstones int) {
	a.t.Helper()
	var got [3]int
	testkit.Check(a.t, a.db.QueryRow(`SELECT (SELECT count(*) FROM app_acknowledgements), (SELECT count(*) FROM app_tombstones),
		(SELECT count(*) FROM events)`).Scan(&got[0], &got[1], &got[2]))
	if want := [3]int{acknowledgements, tombstones, tombstones}; got != want {
		a.t.Fatalf("there are %v acknowledgements, tombstones and events, want %v", got, want)
	}
}
