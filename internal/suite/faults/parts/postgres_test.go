//go:build linux

package parts

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// commitCutter cuts every few commits while it is on, by turns before and after the server has them.
type commitCutter struct {
	on            atomic.Bool
	commits, cuts atomic.Int64
}

func (c *commitCutter) decide() testserver.Verdict {
	if !c.on.Load() || c.commits.Add(1)%3 != 0 {
		return testserver.Pass
	}
	return []testserver.Verdict{testserver.CutBefore, testserver.CutAfter}[c.cuts.Add(1)%2]
}

func TestPostgresFailsUnderLoad(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"direct", "through PgBouncer"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			server, cutter := testserver.StartPostgres(t), &commitCutter{}
			front := testserver.StartPostgresRelay(t, server.Database(server.Address()))
			front.OnCommit(cutter.decide)
			address := front.Address
			if way != "direct" {
				address = server.PgBouncer(t, address, "transaction")
			}
			run := harness.New(t, harness.Config{Seed: harness.Seed(t), Store: lethe.Options{Database: server.Database(address)}})
			if way != "direct" {
				testkit.Check(t, errors.Join(underLoad(t, run, func() {})...)) // by itself, a pooler fails nothing
			}
			failures := underLoad(t, run, func() {
				cutter.on.Store(true)
				defer cutter.on.Store(false)
				awaitCount(t, &cutter.cuts, 24)
			})
			// A caller's own transaction is as durable as the caller makes it, and here the default is not.
			durable := slices.DeleteFunc(slices.Clone(harness.Ops), func(op harness.Op) bool { return op == harness.AppendTx })
			underLoad(t, run, func() {
				for _, stop := range []func(){server.Crash, server.Shutdown} {
					awaitWork(t, run)
					stop()
					server.Start(t)
					front.Move(server.Address())
				}
				awaitWork(t, run)
			}, append(durable, harness.Append, harness.Append, harness.Append)...)
			unknown := 0
			for _, failure := range failures {
				if errors.As(failure, new(*lethe.UnknownCommitError)) {
					unknown++
				}
			}
			if t.Logf("%d commits cut, %d restarts, %d unknown outcomes", cutter.cuts.Load(), 2*rounds(t), unknown); unknown == 0 {
				t.Error("no append was left in doubt")
			}
		})
	}
}

// actorsByID returns what each event says of its actor.
func actorsByID(t *testing.T, log *lethe.Log) map[string]string {
	found := map[string]string{}
	for event, err := range log.Search(t.Context(), lethe.Query{Text: "action:" + harness.VisitAction}) {
		testkit.Check(t, err)
		found[event.ID] = event.Actor.Email
	}
	return found
}

// A standby that is behind does lose acknowledged events, which the model allows no fault to.
// So the recovered store is compared with what the primary said before it was lost.
func TestPromotingAStandbyThatFellBehindUnderLoad(t *testing.T) {
	t.Parallel()
	c, ctx := newCluster(t), t.Context()
	run := harness.New(t, harness.Config{Seed: harness.Seed(t), Store: lethe.Options{Database: c.primary.Database(c.front.Address)}})
	replica := run.MustOpen()
	work := func(mix ...harness.Op) {
		testkit.Check(t, errors.Join(run.Load(ctx, harness.Load{Workers: 3, Steps: 10 * rounds(t), Mix: mix}, replica)...))
	}
	work()
	testkit.Check(t, run.Do(ctx, replica, harness.Append, harness.Search))
	replicated := actorsByID(t, replica.Log)
	c.fallBehind(t)
	for _, address := range replicated {
		if address != lethe.Redacted {
			testkit.Must(replica.Log.Erase(ctx, lethe.Who{Names: []string{address}}, ""))(t)
			break
		}
	}
	work(harness.Append, harness.AppendStream, harness.Update, harness.Erase, harness.Hold, harness.Prune, harness.Expire, harness.Rebuild)
	last := actorsByID(t, replica.Log)
	c.failOver(t)

	for _, op := range []harness.Op{harness.Search, harness.Append, harness.Update, harness.Erase, harness.Prune, harness.Rebuild} {
		awaitRefusal(t, string(op), func() error { return run.Do(ctx, replica, op) })
	}
	testkit.Must(replica.Store.Recover(ctx, lethe.RecoverOptions{}))(t)
	recovered := actorsByID(t, replica.Log)
	for id, address := range last {
		if _, kept := replicated[id]; kept && recovered[id] != address || address == lethe.Redacted && recovered[id] != "" && recovered[id] != address {
			t.Errorf("event %s had the actor %q, and now has %q", id, address, recovered[id])
		}
	}
	testkit.Must(replica.Log.Append(ctx, by("ana@example.org")))(t)
	report, health := testkit.Must(replica.Log.Verify(ctx, lethe.VerifyOptions{}))(t), testkit.Must(replica.Log.Doctor(ctx, lethe.DoctorOptions{}))(t)
	if !report.OK || !health.OK {
		t.Errorf("verify finds %+v, and doctor %+v", report.Faults, health.Findings)
	}
	t.Logf("the primary had %d events, the standby %d, and the recovery %d", len(last), len(replicated), len(recovered))
}
