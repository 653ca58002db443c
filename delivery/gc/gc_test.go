//go:build unix

package gc_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/testkit"
)

func TestATombstoneAnswersARetryAsTheAcknowledgementDid(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		d := a.handOver("m")
		a.Policy.Audit = 40 * day
		a.clock.Advance(41 * day)
		want := gc.Tombstone{
			Version: 1, Mutation: "m", OwnMutation: "gc-m", Kind: "token", ReplaySeconds: 30 * 86400, AuditSeconds: 40 * 86400,
			AcknowledgedAt: d.AcknowledgedAt, Digest: d.Digest,
		}
		var stat syscall.Stat_t
		testkit.Check(t, syscall.Stat(a.dir, &stat))
		testkit.Check(t, json.Unmarshal(fmt.Appendf(nil, `{"device":%d,"inode":%d,"kind":"token","mutation":"m","scanned_at":"2026-02-11T00:00:00Z"}`, stat.Dev, stat.Ino), &want.Evidence))
		testkit.Check(t, a.db.QueryRow(`SELECT meaning FROM app_acknowledgements`).Scan(&want.Meaning))
		a.expect(d, gc.Collected)

		var got gc.Tombstone
		var evidence []byte
		var at int64
		testkit.Check(t, a.db.QueryRow(`SELECT version, mutation, own_mutation, kind, evidence, replay_seconds, audit_seconds, acknowledged_at, digest, meaning
			FROM app_tombstones`).Scan(&got.Version, &got.Mutation, &got.OwnMutation, &got.Kind, &evidence, &got.ReplaySeconds, &got.AuditSeconds, &at, &got.Digest, &got.Meaning))
		testkit.Check(t, json.Unmarshal(evidence, &got.Evidence))
		if got.AcknowledgedAt = time.UnixMicro(at).UTC(); got != want {
			t.Fatalf("the tombstone is\n%+v, want\n%+v", got, want)
		}

		a.Deliveries.Random = forbidden{t}
		a.clock.Advance(50 * 365 * day)
		if again := a.handOver("m"); again != d {
			t.Fatalf("a retry gave %+v after %+v", again, d)
		}
		a.expect(d, gc.AlreadyCollected)
		a.expectRows(0, 1)
		testkit.Check(t, os.Remove(a.dir)) // it is empty
	})
}

func TestItWaitsPastTheEndTheReplayPeriodAndTheAuditPeriod(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		// All in days. The acknowledgement is on day 1.
		for i, test := range []struct{ replay, audit, end, event, due time.Duration }{
			{replay: 50, audit: 30, end: 2, due: 51},
			{replay: 30, audit: 60, end: 2, due: 61},
			{replay: 30, audit: 30, end: 2, event: 20, due: 50},
			{replay: 30, audit: 30, end: 90, due: 90},
		} {
			start := a.clock.Now()
			a.Policy = gc.Policy{Replay: test.replay * day, Audit: test.audit * day}
			a.End = func(context.Context, *sql.Tx, delivery.Delivery) (delivery.End, error) {
				return delivery.End{At: start.Add(test.end * day), LastEvent: start.Add(test.event * day)}, nil
			}
			d, err := a.issue(fmt.Sprint("m", i))
			testkit.Check(t, err)
			a.clock.Advance(day)
			a.expect(d, gc.Unacknowledged)
			a.handOver(d.Mutation)
			a.expect(d, gc.Alive)
			a.clock.Advance((test.due - 1) * day)
			if result := a.expect(d, gc.Waiting); !result.Until.Equal(a.clock.Now()) {
				t.Fatalf("%+v waits until %v", test, result.Until)
			}
			a.expectRows(1, i)
			a.clock.Advance(time.Microsecond)
			a.expect(d, gc.Collected)
		}
		d := a.handOver("endless")
		a.End = func(context.Context, *sql.Tx, delivery.Delivery) (delivery.End, error) { return delivery.End{}, nil }
		a.clock.Advance(100 * 365 * day)
		a.expect(d, gc.Alive)
	})
}

func TestAPeriodIsFrom30DaysTo10Years(t *testing.T) {
	for period, ok := range map[time.Duration]bool{0: false, 30*day - 1: false, 30 * day: true, 3650 * day: true, 3650*day + 1: false} {
		for _, policy := range []gc.Policy{{Replay: period, Audit: 90 * day}, {Replay: 90 * day, Audit: period}} {
			if err := policy.Check(); (err == nil) != ok {
				t.Errorf("%+v gave %v", policy, err)
			}
		}
	}
}

func TestItLooksForTheFilesItself(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		d := a.handOver("m")
		a.clock.Advance(31 * day)
		for _, name := range []string{"m.pending.json", "m.ready.json", "m.acknowledged.json"} {
			testkit.Check(t, os.Symlink("nowhere", filepath.Join(a.dir, name)))
			a.expect(d, gc.FilesRemain)
			testkit.Check(t, os.Remove(filepath.Join(a.dir, name)))
		}
		own := a.dir
		a.dir = filepath.Join(t.TempDir(), "other")
		a.refuses(one(d), fs.ErrNotExist)
		testkit.Check(t, os.Mkdir(a.dir, 0o700))
		a.expect(d, gc.OtherDirectory)
		testkit.Check(t, os.Chmod(a.dir, 0o755))
		a.refuses(one(d), delivery.ErrUnsafe)
		a.dir = own
		for i := range 65 {
			testkit.Check(t, os.WriteFile(filepath.Join(a.dir, fmt.Sprint(i)), nil, 0o600))
		}
		if _, err := a.run(one(d)); err == nil || !strings.Contains(err.Error(), "more than 64 entries") {
			t.Fatalf("65 entries gave %v", err)
		}
		a.expectRows(1, 0)
		testkit.Check(t, os.Remove(filepath.Join(a.dir, "0")))
		a.expect(d, gc.Collected)
	})
}

func TestACommandMustNameWhatIsThereAndKeepToItsID(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		first, second := a.handOver("first"), a.handOver("second")
		a.clock.Advance(31 * day)
		a.expect(first, gc.Collected)
		for _, change := range []func(*gc.Command){
			func(c *gc.Command) { c.One.Kind = "code" },
			func(c *gc.Command) { c.One.Digest = first.Digest },
			func(c *gc.Command) { c.Mutation = "gc-first" },
			func(c *gc.Command) { c.Mutation = "first" },
		} {
			command := one(second)
			change(&command)
			a.refuses(command, delivery.ErrConflict)
		}
		second.Mutation = "third"
		a.refuses(one(second), delivery.ErrUnknown)
		a.refuses(gc.Command{Version: 1, Mutation: "gc", Page: &gc.Page{Limit: 65}}, gc.ErrBadCommand)
		a.Policy.Audit++
		a.refuses(one(first), delivery.ErrConflict)
		a.expectRows(1, 1)
	})
}

func TestAFailedChangeIsWholeOrAbsent(t *testing.T) {
	crash := errors.New("crash")
	eachApp(t, func(t *testing.T, a *app) {
		d := a.handOver("m")
		a.clock.Advance(31 * day)
		sound := a.Options
		a.Record = func(context.Context, *sql.Tx, gc.Tombstone) error { return crash }
		a.refuses(one(d), crash)
		a.expectRows(1, 0)
		for stored := range 2 {
			a.Options = sound
			calls := 0
			a.Deliveries.Update = func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
				calls++
				failAt := func(moment int, err error) error {
					if calls == 2 && moment == stored {
						return errors.Join(err, crash)
					}
					return err
				}
				return failAt(1, sound.Deliveries.Update(ctx, func(ctx context.Context, tx *sql.Tx) error { return failAt(0, work(ctx, tx)) }))
			}
			a.refuses(one(d), crash)
			a.expectRows(1-stored, stored)
		}
		a.Options = sound
		a.expect(d, gc.AlreadyCollected)
	})
}

func TestOfRunsAtOnceOneWins(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		d := a.handOver("m")
		a.clock.Advance(31 * day)
		// A run that has just scanned loses its directory, so that only the database's
		// lock is between the runs, as it is on two machines.
		const runs = 4
		var scanned, done sync.WaitGroup
		scanned.Add(runs)
		outcomes := make([]gc.Outcome, runs)
		for i := range runs {
			options, command, replaced := a.Options, one(d), make(chan struct{})
			command.Mutation = fmt.Sprint("gc-", i)
			replace := sync.OnceFunc(func() {
				if err := errors.Join(os.Remove(a.dir), os.Mkdir(a.dir, 0o700)); err != nil {
					t.Error(err)
				}
				close(replaced)
				scanned.Done()
				scanned.Wait()
			})
			options.Deliveries.Now = func() time.Time {
				replace()
				return a.clock.Now()
			}
			done.Go(func() {
				report, err := gc.Run(t.Context(), options, command, a.dir)
				if replace(); err != nil {
					t.Error(err)
					return
				}
				outcomes[i] = report.Results[0].Outcome
			})
			<-replaced
		}
		done.Wait()
		if slices.Sort(outcomes); !slices.Equal(outcomes, []gc.Outcome{gc.AlreadyCollected, gc.AlreadyCollected, gc.AlreadyCollected, gc.Collected}) {
			t.Fatalf("the outcomes are %v", outcomes)
		}
		a.expectRows(0, 1)
	})
}

func TestItDecidesUnderTheWriteLock(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		d := a.handOver("m")
		a.clock.Advance(31 * day)
		write := `PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; COMMIT`
		if strings.HasSuffix(t.Name(), "postgres") {
			write = `DO $$ BEGIN LOCK TABLE app_acknowledgements IN ROW EXCLUSIVE MODE NOWAIT; END $$`
		}
		a.End = func(context.Context, *sql.Tx, delivery.Delivery) (delivery.End, error) {
			if _, err := a.db.Exec(write); err == nil {
				t.Error("another writer got in")
			}
			return delivery.End{At: d.ExpiresAt}, nil
		}
		a.expect(d, gc.Collected)
		a.exec(write)
	})
}

func TestPagesGoPastWhatIsKeptOrDamaged(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		for _, mutation := range []string{"b", "c", "d"} {
			a.handOver(mutation)
		}
		a.clock.Advance(31 * day)
		a.handOver("a")
		a.exec(`UPDATE app_acknowledgements SET acknowledged_at = 1 WHERE mutation = 'b'`)
		report, err := a.run(gc.Command{Version: 1, Mutation: "gc-1", Page: &gc.Page{Limit: 3}})
		want := []gc.Result{{Mutation: "a", Outcome: gc.Alive}, {Mutation: "b", Outcome: gc.Failed}, {Mutation: "c", Outcome: gc.Collected}}
		if !errors.Is(err, delivery.ErrDamaged) || !slices.Equal(report.Results, want) || report.Next != "c" {
			t.Fatalf("got %+v and %v", report, err)
		}
		report, err = a.run(gc.Command{Version: 1, Mutation: "gc-2", Page: &gc.Page{After: report.Next, Limit: 1}})
		if err != nil || !slices.Equal(report.Results, []gc.Result{{Mutation: "d", Outcome: gc.Collected}}) || report.Next != "" {
			t.Fatalf("got %+v and %v", report, err)
		}
		a.expectRows(2, 2)
	})
}

func TestARetryRefusesATombstoneThatItCannotDeriveAgain(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		for i, test := range [][2]string{
			{"differs", `UPDATE app_tombstones SET meaning = digest`},
			{"differs", `UPDATE app_tombstones SET digest = meaning`},
			{"differs", `UPDATE app_tombstones SET kind = 'code'`},
			{"differs", `UPDATE app_tombstones SET acknowledged_at = acknowledged_at + 1`},
			{"differs", `UPDATE app_sources SET expires_at = 0`},
			{"differs", `UPDATE app_sources SET secret_id = 'other'`},
			{"version 2", `UPDATE app_tombstones SET version = 2`},
			{"source is missing", `DELETE FROM app_sources`},
			{"both", `INSERT INTO app_acknowledgements SELECT mutation, kind, digest, meaning, acknowledged_at FROM app_tombstones`},
		} {
			a.Deliveries.Random = nil
			d := a.handOver(fmt.Sprint("m", i))
			a.clock.Advance(31 * day)
			a.expect(d, gc.Collected)
			a.exec(test[1] + ` WHERE mutation = '` + d.Mutation + `'`)
			a.Deliveries.Random = forbidden{t}
			_, issuing := a.issue(d.Mutation)
			_, acknowledging := a.deliveries().Acknowledge(t.Context(), d.Mutation, a.dir)
			_, collecting := a.run(one(d))
			for _, err := range []error{issuing, acknowledging, collecting} {
				if !errors.Is(err, delivery.ErrDamaged) || !strings.Contains(err.Error(), test[0]) {
					t.Errorf("after %s: got %v, want %q", test[1], err, test[0])
				}
			}
		}
		testkit.Check(t, os.Remove(a.dir)) // it is empty
	})
}
