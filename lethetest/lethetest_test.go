package lethetest_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFixture(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		var heard lethe.Typed[Signup]
		f := lethetest.New(t, lethetest.Database(database), lethetest.LogName("acme"),
			lethetest.Listeners(lethe.Listen(SignedUp, func(_ context.Context, e lethe.Typed[Signup]) { heard = e })))
		want := f.Clock.Now().Add(time.Hour)
		f.Clock.Advance(time.Hour)
		f.Append(SignedUp.New(Signup{Account: "a1", Name: "Ana Silva", Email: "ana@example.org"}))
		if heard.Log != "acme" || !heard.RecordedAt.Equal(want) {
			t.Errorf("heard an event of log %q at %v, want acme at %v", heard.Log, heard.RecordedAt, want)
		}
		if receipt := f.Erase("ana@example.org"); receipt.Subjects[0] != heard.Subject {
			t.Errorf("erased %v, want %s", receipt.Subjects, heard.Subject)
		}

		// The period that Prune would choose is the one in force.
		policy := lethe.Retention{Keep: lethe.Day}
		if err := f.Log.SetRetention(t.Context(), policy); err != nil {
			t.Fatal(err)
		}
		last := f.Append(lethe.Event{Action: "tick"}).LastSeq
		if pruned := f.Prune(); pruned.Pruned != last {
			t.Errorf("pruned %+v, want %d events", pruned, last)
		}
		if after, err := f.Log.Retention(t.Context()); err != nil || after.Keep != policy.Keep {
			t.Errorf("the policy is %+v (%v), want %+v", after, err, policy)
		}
	})
}
