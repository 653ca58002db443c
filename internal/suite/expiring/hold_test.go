package expiring

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAnErasureWaitsForTheLastHold(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.does("member.joined"), ben.does("member.joined"))
		ofAna, ofLog := testkit.Must(f.log.PlaceHold(f.ctx, ana.who(), "the Müller case"))(t), f.hold(lethe.Who{})
		listed := testkit.Must(f.log.Holds(f.ctx))(t)
		testkit.Equal(t, "the first hold", listed[0], lethe.HoldWithReason{Hold: ofAna, Reason: "the Müller case"})
		testkit.Equal(t, "holds in the way", f.person(ben).Holds, []string{ofLog})
		hides(t, string(testdb.Dump(t, f.database)), "Müller case", "case 114")

		receipt := f.erase(ana)
		testkit.Equal(t, "the state", receipt.State, lethe.ReceiptHeld)
		testkit.Equal(t, "it says that it has erased", receipt.ErasedAt.IsZero(), true)
		size := f.info().Events
		testkit.Equal(t, "asking again", f.erase(ana), receipt)
		testkit.Equal(t, "events", f.info().Events, size)
		testkit.Equal(t, "who waits", testkit.Must(f.log.WaitingErasures(f.ctx))(t), receipt.Subjects)
		shows(t, f.findings(), "erasure_held")
		f.isSound()

		testkit.Equal(t, "after one release", f.release(ofLog)[0].State, lethe.ReceiptHeld)
		failsWith(t, testkit.ErrOf(f.log.ReleaseHold(f.ctx, ofLog)), lethe.ErrNoHold)
		shows(t, f.text(""), ana.values()...)
		testkit.Equal(t, "after the last release", f.open(members).release(ofAna.ID)[0].State, lethe.ReceiptComplete)
		hides(t, f.text("")+string(testdb.Dump(t, f.database)), append(ana.values(), "Müller")...)
		shows(t, f.text(""), ben.values()...)
		testkit.Equal(t, "who waits", testkit.Must(f.log.WaitingErasures(f.ctx))(t), nil)
		f.isSound()
	}, members)
}

func TestAHoldKeepsThoseWhoShareAValue(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(lethe.Retention{Keep: lethe.Day})
		shared, apart := ben.writes("Ben Okafor met Ana Müller"), cleo.does("member.invited")
		shared.Targets, apart.Targets = []lethe.Party{ana.party()}, []lethe.Party{ana.party()}
		f.segment(shared, apart)
		hold := f.hold(ana.who())
		found := f.person(ben)
		testkit.Equal(t, "shared", []any{found.Shared, found.SharedWith, found.Holds, found.ArchivedAsActor}, []any{int64(1), []string{f.subject(ana)}, []string{hold}, int64(1)})
		testkit.Equal(t, "someone who is only in the same event", f.erase(cleo).State, lethe.ReceiptComplete)
		testkit.Equal(t, "someone who shares a value", f.erase(ben).State, lethe.ReceiptHeld)
		shows(t, f.text(""), "Ben Okafor met Ana Müller")
		f.release(hold)
		hides(t, f.text(""), ben.values()...)
		shows(t, f.text(""), ana.name)
		f.isSound()
	})
}

func TestAHoldFollowsItsPersonToANewSource(t *testing.T) {
	f := onPostgres(t).open()
	f.append(ana.does("user.login"))
	f.hold(ana.who())
	f.append(lethe.Event{Source: "wiki", Action: "page.edited"}.By(lethe.Party{ID: "w_9", Email: ana.email}))
	subject := f.search("source:wiki")[0].Actor.Subject
	testkit.Equal(t, "the state", testkit.Must(f.log.Erase(f.ctx, lethe.Who{Names: []string{subject}}, ""))(t).State, lethe.ReceiptHeld)
}

func TestAHoldStopsExpiryAtItsPersonsFirstSegment(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		first := f.twoSegments()
		ofLog, ofCleo := f.hold(lethe.Who{}), f.hold(cleo.who())
		f.advance(100 * day)
		testkit.Equal(t, "expired under a hold on the log", f.prune().Expired, 0)
		f.release(ofLog)
		pruned := f.prune()
		testkit.Equal(t, "expired under a hold on Cleo", pruned.Expired, first)
		shows(t, pruned.Kept, "a hold")
		shows(t, f.text(""), cleo.values()...)
		f.isSound()
		f.release(ofCleo)
		f.prune()
		f.advance(100 * day)
		f.prune()
		f.isUnknown(cleo)
		f.isSound()
	})
}

func TestBadHoldsAreRefused(t *testing.T) {
	f := onPostgres(t).open()
	f.append(ana.does("user.login"))
	erased := lethe.Who{Names: f.erase(ana).Subjects}
	size := f.info().Events
	failsWith(t, testkit.ErrOf(f.log.PlaceHold(f.ctx, lethe.Who{}, " ")), lethe.ErrInvalid)
	failsWith(t, testkit.ErrOf(f.log.PlaceHold(f.ctx, lethe.Who{Source: new("wiki")}, "why")), lethe.ErrInvalid)
	failsWith(t, testkit.ErrOf(f.log.PlaceHold(f.ctx, erased, "why")), lethe.ErrInvalid)
	failsWith(t, testkit.ErrOf(f.log.PlaceHold(f.ctx, ben.who(), "why")), lethe.ErrUnknownPerson)
	failsWith(t, testkit.ErrOf(f.log.ReleaseHold(f.ctx, "first")), lethe.ErrInvalid)
	testkit.Equal(t, "events", f.info().Events, size)
}

func TestVerifyFindsAHoldOrARequestThatWasRemoved(t *testing.T) {
	process := onPostgres(t).open()
	for _, table := range []string{"lethe_holds", "lethe_waiting"} {
		f := process.in(table)
		f.append(ana.does("user.login"))
		f.hold(ana.who())
		f.erase(ana)
		f.isSound()
		f.exec("DELETE FROM " + table)
		testkit.Equal(t, "verified without "+table, f.verify().OK, false)
	}
}

func TestAnErasureThatFailsAtTheReleaseIsTriedAgain(t *testing.T) {
	var broken atomic.Bool
	var calls []bool
	fragile := members
	fragile.Teardown = func(_ context.Context, _ lethe.Transaction, _ []string, held bool) error {
		if broken.Load() {
			return errors.New("broken")
		}
		calls = append(calls, held)
		return nil
	}
	f := onPostgres(t).open(fragile)
	f.append(ana.does("member.joined"))
	hold := f.hold(ana.who())
	f.erase(ana)
	broken.Store(true)
	receipt := f.release(hold)[0]
	testkit.Equal(t, "the receipt", []any{receipt.State, receipt.ErasedAt.IsZero()}, []any{lethe.ReceiptPending, true})
	f.open() // which lacks the teardown
	testkit.Equal(t, "members", f.column(`SELECT name FROM members`), []string{ana.name})
	broken.Store(false)
	f.open(fragile)
	f.isUnknown(ana)
	testkit.Equal(t, "the teardown's calls", calls, []bool{true, false})
	f.isSound()
}

func TestAnErasureThatWaitedFollowsItsPerson(t *testing.T) {
	f := onPostgres(t).open()
	seenIn := func(source, id string) string {
		f.append(lethe.Event{Source: source, Action: "page.edited"}.By(lethe.Party{ID: id, Email: ana.email}))
		return f.search("source:" + source)[0].Actor.Subject
	}
	own, spared := seenIn("shop", "s_1"), seenIn("forum", "f_1")
	hold := f.hold(lethe.Who{})
	testkit.Must(f.log.Erase(f.ctx, lethe.Who{Names: []string{own}}, ""))(t)
	gained := seenIn("wiki", "w_9")
	seenIn("shop", "s_2")
	receipt := f.release(hold)[0]
	testkit.Equal(t, "the state", receipt.State, lethe.ReceiptComplete)
	testkit.Equal(t, "the erased", receipt.Subjects, slices.Sorted(slices.Values([]string{own, gained})))
	if len(receipt.Doubtful) != 1 || receipt.Doubtful[0] == spared {
		t.Errorf("the doubtful are %v, want the shop's other id alone", receipt.Doubtful)
	}
}

func TestAHoldWhoseRowIsRemovedStillHolds(t *testing.T) {
	f := onPostgres(t).open()
	f.append(ana.does("user.login"))
	hold := f.hold(ana.who())
	f.exec("DELETE FROM lethe_holds")
	failsWith(t, testkit.ErrOf(f.log.Erase(f.ctx, ana.who(), "")), lethe.ErrDamaged)
	failsWith(t, testkit.ErrOf(f.store.DestroyLog(f.ctx, f.log.Name())), lethe.ErrDamaged)
	testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{Repair: true}))(t)
	testkit.Equal(t, "after the repair", f.erase(ana).State, lethe.ReceiptHeld)
	testkit.Equal(t, "after the release", f.release(hold)[0].State, lethe.ReceiptComplete)
	f.isSound()
}
