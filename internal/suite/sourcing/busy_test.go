package sourcing

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// A writer that has had a log to itself for a while stops asking what it expects to know.
// These tests let it get there, and then make it wrong.

// warmUp is more commits, and more new people, than that takes.
const warmUp = 40

func visit(visitor string, second int) lethe.Event {
	event := count("visits")
	event.ID, event.Time = fmt.Sprint("visit-", second), start.Add(time.Duration(second-10_000)*time.Second)
	event.Actor = &lethe.Party{ID: visitor}
	return event
}

func (f *fixture) getBusy() {
	f.t.Helper()
	for n := range warmUp {
		f.append(visit(fmt.Sprint("visitor-", n), 2*n))
	}
}

// countOvertakings has PostgreSQL count the transactions that it fails for a wrong expectation.
func (f *fixture) countOvertakings() (were func(want string)) {
	if !f.isPostgres() {
		return func(string) {}
	}
	f.exec(`CREATE SEQUENCE overtakings;
		CREATE OR REPLACE FUNCTION lethe_overtaken() RETURNS void LANGUAGE plpgsql AS $$
		BEGIN PERFORM nextval('overtakings'); RAISE SQLSTATE 'LE001'; END $$`)
	return func(want string) {
		f.t.Helper()
		f.selects("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM overtakings", want)
	}
}

func TestABusyWriterThatExpectsWronglyTriesAgain(t *testing.T) {
	type surprise struct {
		// before runs ahead of the busy spell, and after behind it.
		before, after func(f *fixture)
		overtakings   string
	}
	eachCase(t, map[string]surprise{
		"nothing": {overtakings: "0", after: func(f *fixture) {
			testkit.Equal(f.t, "an event that is a little late", f.append(visit("visitor-1", 3)).Appended, 1)
			f.hasTallies(fmt.Sprint("visits|", warmUp+1))
		}},
		"its own event again": {overtakings: "1", after: func(f *fixture) {
			testkit.Equal(f.t, "duplicates", f.append(visit("visitor-1", 2)).Duplicates, 1)
			f.hasTallies(fmt.Sprint("visits|", warmUp))
		}},
		"its own event, which it no longer remembers": {overtakings: "1", after: func(f *fixture) {
			var more []lethe.Event
			for n := range 800 {
				more = append(more, visit("visitor-1", 100+n))
			}
			f.append(more...)
			testkit.Equal(f.t, "duplicates", f.append(visit("visitor-1", 2)).Duplicates, 1)
		}},
		"an event from before it began": {
			overtakings: "1",
			before:      func(f *fixture) { f.open(members(), tallies()).append(visit("visitor-1", 3)) },
			after:       func(f *fixture) { testkit.Equal(f.t, "duplicates", f.append(visit("visitor-1", 3)).Duplicates, 1) },
		},
		"another writer's event": {overtakings: "1", after: func(f *fixture) {
			f.open(members(), tallies()).append(visit("visitor-1", 3))
			testkit.Equal(f.t, "the append", f.append(visit("visitor-1", 3), visit("visitor-1", 5)), lethe.Appended{Appended: 1, Duplicates: 1, LastSeq: warmUp + 2})
			f.hasTallies(fmt.Sprint("visits|", warmUp+2))
		}},
		"someone who is no stranger": {
			overtakings: "1",
			before:      func(f *fixture) { f.open(members(), tallies()).append(visit("regular", -1)) },
			after: func(f *fixture) {
				last := f.append(visit("regular", 1000)).LastSeq
				testkit.Equal(f.t, "the subject", f.event(last).Actor.Subject, f.event(1).Actor.Subject)
			},
		},
		"a stream that has events": {
			overtakings: "1",
			before:      func(f *fixture) { f.join(ana) },
			after: func(f *fixture) {
				testkit.Equal(f.t, "the version", f.append(ana.becomes("Ana Roth")).StreamVersion, 2)
			},
		},
		"an erasure elsewhere": {overtakings: "1", after: func(f *fixture) {
			f.open(members(), tallies()).erase(person{id: "visitor-1"})
			testkit.Equal(f.t, "the late event's actor", f.event(f.append(visit("visitor-1", 3)).LastSeq).Actor.ID, lethe.Redacted)
		}},
		"a newer version of a projection": {overtakings: "1", after: func(f *fixture) {
			newer := f.open(members(), atVersion(2, talliesBy(10)))
			f.append(visit("visitor-1", 1000))
			testkit.Check(f.t, newer.log.CatchUp(f.ctx))
			f.hasTallies(fmt.Sprint("visits|", 10*(warmUp+1)))
			*f = *newer
		}},
	}, func(t *testing.T, s *site, c surprise) {
		f := s.open(members(), tallies())
		overtakingsWere := f.countOvertakings()
		if c.before != nil {
			c.before(f)
		}
		f.getBusy()
		c.after(f)
		overtakingsWere(c.overtakings)
		f.isSound()
	})
}

func TestABusyWriterDoesNotTakeSomeoneWhoSharedAnAddressForTheErased(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		atDesk := func(visitor string, second int) lethe.Event {
			event := visit(visitor, second)
			event.Actor.Email = "desk@example.org"
			return event
		}
		f.append(atDesk("leaver", -3), atDesk("stayer", -2))
		f.erase(person{id: f.event(1).Actor.Subject})
		f.getBusy()
		testkit.Equal(t, "the actor", f.event(f.append(atDesk("stayer", -1)).LastSeq).Actor.ID, "stayer")
	})
}

func TestAHandlerThatFailsOnWhatWasExpectedRefusesNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(withHandler(members(), lethe.On(renamed, func(_ lethe.Tables, e lethe.Typed[Renamed]) error {
			if e.StreamVersion == 1 {
				return errors.New("renamed before joining")
			}
			return nil
		})))
		f.join(ana)
		f.getBusy()
		f.append(ana.becomes("Ana Roth"))
		f.hasMembers(ana.called("Ana Roth"))
	})
}

func TestABusyWriterDoesNotBuildOnAChangedHead(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.getBusy()
		f.exec("UPDATE lethe_heads SET keep_seconds = 1")
		failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, visit("visitor-1", 1000))), lethe.ErrDamaged, "changed outside Lethe")
	})
}

func TestAppendTxTakesNobodyWhoseKeyIsLostForAStranger(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.open(members(), tallies()).append(visit("regular", -1))
		f.exec("DELETE FROM lethe_keys WHERE purpose = 'subject'")
		f.getBusy()
		tx := testkit.Must(f.store.DB().BeginTx(f.ctx, nil))(t)
		failsWith(t, f.log.AppendTx(f.ctx, tx, visit("regular", 1000)), lethe.ErrKeyLost)
		testkit.Check(t, tx.Rollback())
		failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, visit("regular", 1000))), lethe.ErrKeyLost)
	})
}
