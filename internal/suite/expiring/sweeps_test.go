package expiring

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/sweep"
)

func TestTheServerCoversEveryTable(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		sweeper, covered := f.serve().server, map[string]bool{}
		coverage := testkit.Must(sweeper.Coverage(f.ctx))(t)
		testkit.Check(t, coverage.Err())
		for _, finding := range coverage {
			covered[finding.Table] = true
		}
		for _, table := range testkit.Must(f.store.Tables(f.ctx))(t) {
			testkit.Equal(t, table.Name+" is covered", covered[table.Name], table.Projection == "")
		}
		f.exec(`CREATE TABLE lethe_forgotten (id integer)`)
		shows(t, fmt.Sprint(testkit.Must(sweeper.Coverage(f.ctx))(t).Err()), "lethe_forgotten")
	}, members)
}

// A job fills a table, and returns the work that should delete from it.
type job func(f *fixture, sweeper *server.Server) (work func())

// afterYears is a job that the server's round does.
func afterYears(fill func(*fixture)) job {
	return func(f *fixture, sweeper *server.Server) func() {
		fill(f)
		return func() {
			f.advance(2 * 365 * day)
			sweeper.Round(f.ctx)
		}
	}
}

func (f *fixture) newAccount() account.Account {
	made, _, err := testkit.Must(account.New(f.store, account.Options{}))(f.t).Create(f.ctx, f.log, account.Spec{Name: "a", Role: account.Reader})
	testkit.Check(f.t, err)
	return made
}

func fillAndKeepADay(count int) func(*fixture) {
	return func(f *fixture) {
		events := make([]lethe.Event, count)
		for i := range events {
			events[i].Action = "tick"
		}
		f.append(events...)
		f.keep(lethe.Retention{Keep: lethe.Day})
	}
}

func heldErasure(f *fixture, _ *server.Server) func() {
	f.append(ana.does("user.login"))
	hold := f.hold(ana.who())
	f.erase(ana)
	return func() { f.release(hold) }
}

var jobs = map[string]job{
	"lethe_events":  afterYears(fillAndKeepADay(10)),
	"lethe_blocks":  afterYears(fillAndKeepADay(8192)),
	"lethe_aliases": heldErasure, "lethe_waiting": heldErasure, "lethe_holds": heldErasure,
	"lethe_sign_ins": afterYears(func(f *fixture) { f.signIn(ana) }),
	"lethe_keys": afterYears(func(f *fixture) {
		f.keep(lethe.Retention{ContextKeep: lethe.Day})
		f.append(ana.does("user.login"))
	}),
	"lethe_late": afterYears(func(f *fixture) {
		f.append(ana.does("user.login"))
		f.erase(ana)
	}),
	"lethe_answers": afterYears(func(f *fixture) {
		f.serve().as(account.Writer, f.log).call(200, "POST events", `{"action":"tick"}`, "Idempotency-Key", "1")
	}),
	"lethe_accounts": afterYears(func(f *fixture) {
		testkit.Must(testkit.Must(account.New(f.store, account.Options{}))(f.t).Revoke(f.ctx, f.log, f.newAccount().ID))(f.t)
	}),
	"lethe_doubts": afterYears(func(f *fixture) {
		user, _ := f.signIn(ana)
		f.append(ana.does("user.login"), lethe.Event{Action: "user.login"}.By(lethe.Party{ID: "u_other", Email: ana.email}))
		testkit.Must(directory.Of(f.log).DeleteUser(f.ctx, user, ""))(f.t)
	}),
	"lethe_destinations": afterYears(func(f *fixture) {
		f.exec(`INSERT INTO lethe_destinations (id, log, name, kind, origin, settings, secret, state, sent, confirmed)
			VALUES ('d', $1, 'd', 'webhook', '', '{}', '', 'paused', 0, 0)`, f.info().ID)
		testkit.Must(f.store.DestroyLog(f.ctx, logName))(f.t)
	}),
	"lethe_unsent": afterYears(func(f *fixture) {
		f.archive.failFrom(1, false)
		f.hold(lethe.Who{})
		f.archive.mend()
	}),
	"lethe_admissions": func(f *fixture, _ *server.Server) func() {
		f.newAccount()
		f.newAccount()
		f.advance(day)
		return func() { f.newAccount() }
	},
	"lethe_inbox": func(f *fixture, _ *server.Server) func() {
		stopped, tx := f.open(), testkit.Must(testdb.Open(f.t, f.database).BeginTx(f.ctx, nil))(f.t)
		testkit.Check(f.t, stopped.log.AppendTx(f.ctx, tx, ana.does("user.login")))
		testkit.Check(f.t, stopped.store.Close())
		testkit.Check(f.t, tx.Commit())
		return func() { f.search("") }
	},
	"lethe_delivery_acknowledgements": collectedSecret,
}

func collectedSecret(f *fixture, _ *server.Server) func() {
	t, dir := f.t, filepath.Join(f.t.TempDir(), "private")
	credential := testkit.Must(owner.New(f.store, testkit.Must(f.store.OwnLog(f.ctx))(t), rand.Reader))(t)
	testkit.Must(credential.Provision(f.ctx, testkit.Must(account.New(f.store, account.Options{}))(t), owner.Request{Mutation: "first", Dir: dir, Lifetime: day}))(t)
	testkit.Must(credential.Acknowledge(f.ctx, "first", dir))(t)
	return func() {
		f.advance(365 * day)
		options := gc.Options[*lethe.Tx]{Deliveries: credential.Options, Policy: gc.Policy{Replay: gc.MinPeriod, Audit: gc.MinPeriod}, End: credential.End,
			Record: func(ctx context.Context, tx *lethe.Tx, _ gc.Tombstone) error {
				return tx.RecordActivity(ctx, lethe.Activity{Name: "delivery.collected"})
			}}
		testkit.Must(gc.Run(f.ctx, options, gc.Command{Version: 1, Mutation: "gc", Page: &gc.Page{Limit: 10}}, dir))(t)
	}
}

// rowsIn leaves out the keys that are zeros.
func (f *fixture) rowsIn(table string) (rows int) {
	if table != "lethe_keys" {
		return len(f.column("SELECT 1 FROM " + table))
	}
	for _, key := range f.column("SELECT wrapped FROM lethe_keys") {
		rows += min(len(strings.Trim(key, "\x00")), 1)
	}
	return rows
}

func TestEachJobOfTheSweepsDeletes(t *testing.T) {
	f := onPostgres(t).open()
	for _, finding := range testkit.Must(f.serve().server.Coverage(f.ctx))(t) {
		if finding.Fate == sweep.Exempt {
			continue
		}
		t.Run(finding.Table, func(t *testing.T) {
			if jobs[finding.Table] == nil {
				t.Fatal("no test shows that anything deletes from it")
			}
			site := onPostgres(t)
			f := site.openWith(directory.With(site.options()))
			work := jobs[finding.Table](f, f.serve().server)
			before := f.rowsIn(finding.Table)
			work()
			if after := f.rowsIn(finding.Table); after >= before {
				t.Errorf("it had %d rows, and has %d", before, after)
			}
		})
	}
}
