package riversweep_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
	"github.com/lethe/lethe/sweep/riversweep"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnRiver(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	database := testdb.Postgres(t)
	pool, err := pgxpool.New(ctx, database)
	must(t, err)
	defer pool.Close()
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	must(t, err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	must(t, err)
	_, err = pool.Exec(ctx, `CREATE TABLE sessions AS SELECT now() - i * interval '24 hours' + interval '1 hour' AS expires_at FROM generate_series(1, 40) i`)
	must(t, err)

	registry, err := sweep.New(sweep.Options{BatchSize: 3})
	must(t, err)
	db := &sweep.Database{DB: testdb.Open(t, database)}
	must(t, registry.Register(db.Participant(sweep.Rule{Table: "sessions", Class: "security", EndsAt: []string{"expires_at"}}), 30*sweep.Day))
	must(t, registry.Register(sweep.Participant{Class: "content", Tables: []string{"files"},
		Purge: func(ctx context.Context, _ time.Time, _ int) (sweep.Purged, error) {
			if deadline, _ := ctx.Deadline(); time.Until(deadline).Round(time.Hour) != 6*time.Hour {
				t.Errorf("the deadline is %s, and not the budget's", deadline)
			}
			return sweep.Purged{}, errors.New("the file store is down")
		}}, sweep.Day))

	config := &river.Config{Logger: quiet, JobTimeout: time.Second, Queues: map[string]river.QueueConfig{"upkeep": {MaxWorkers: 2}}}
	must(t, riversweep.Add(config, registry, riversweep.Options{Interval: 6 * time.Hour, Queue: "upkeep"}))
	client, err := river.NewClient(riverpgxv5.New(pool), config)
	must(t, err)
	ended, unsubscribe := client.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed)
	defer unsubscribe()
	must(t, client.Start(t.Context()))
	defer func() { must(t, client.Stop(context.WithoutCancel(ctx))) }()

	jobs := map[string]*rivertype.JobRow{}
	for len(jobs) < 2 {
		select {
		case event := <-ended:
			jobs[event.Job.Kind] = event.Job
		case <-ctx.Done():
			t.Fatalf("only these jobs ran: %v", jobs)
		}
	}
	var output sweep.Purged
	must(t, json.Unmarshal(jobs["retention.security"].Output(), &output))
	var left int
	must(t, pool.QueryRow(ctx, `SELECT count(*) FROM sessions`).Scan(&left))
	if state := jobs["retention.security"].State; state != rivertype.JobStateCompleted || output.Deleted != 10 || left != 30 {
		t.Errorf("the job is %s with %+v, and left %d rows", state, output, left)
	}
	if job := jobs["retention.content"]; job.State != rivertype.JobStateDiscarded || job.Errors[0].Error != "sweeping files: the file store is down" {
		t.Errorf("the failing job is %s with %v", job.State, job.Errors)
	}
}

func TestWhatRiverCannotRunIsRefused(t *testing.T) {
	registry, err := sweep.New(sweep.Options{})
	must(t, err)
	must(t, registry.Register((&sweep.Database{}).Participant(sweep.Rule{Table: "t", Class: "sign ins", OrElse: "at"}), sweep.Day))
	for want, interval := range map[string]time.Duration{"minimum of 1s": 0, "cannot name a River job": time.Hour} {
		if err := riversweep.Add(&river.Config{}, registry, riversweep.Options{Interval: interval}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSweepAndAdmissionLinkOnlyTheStandardLibrary(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "..", "../../admission").Output()
	if must(t, err); len(linked) > 0 {
		t.Errorf("they link %s", linked)
	}
}
