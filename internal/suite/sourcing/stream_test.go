package sourcing

import (
	"errors"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func (f *fixture) appendTo(stream string, expected int64, events ...lethe.Event) lethe.Appended {
	f.t.Helper()
	return testkit.Must(f.log.AppendStream(f.ctx, stream, expected, events...))(f.t)
}

func (f *fixture) stream(name string, after int64) []lethe.StoredEvent {
	f.t.Helper()
	return testkit.Must(collect(f.log.ReadStream(f.ctx, name, after)))(f.t)
}

func versionsOf(events []lethe.StoredEvent) (versions []int64) {
	for _, event := range events {
		versions = append(versions, event.StreamVersion)
	}
	return versions
}

func span(first, last int64) (numbers []int64) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestAStreamAtAnotherVersionIsAConflictAndStoresNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		testkit.Equal(t, "the outcome", f.appendTo("cart", 0, count("a"), count("a")), lethe.Appended{Appended: 2, LastSeq: 2, StreamVersion: 2})
		for _, expected := range []int64{0, 1, 3} {
			f.changesNothing(func() {
				err := testkit.ErrOf(f.log.AppendStream(f.ctx, "cart", expected, count("a"), booked.New(Booking{Host: ana.id})))
				testkit.Equal(t, "the conflict", *errorAs[*lethe.ConflictError](t, err), lethe.ConflictError{Stream: "cart", Expected: expected, Actual: 2})
			})
		}
		testkit.Equal(t, "the next version", f.appendTo("cart", 2, count("a")).StreamVersion, 3)
		f.hasTallies("a|3")
	})
}

func TestThirtyTwoWritersWithNoExpectationAllSucceed(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		logs := []*lethe.Log{f.log, f.open(members(), tallies()).log}
		testkit.Check(t, errors.Join(together(32, func(n int) error {
			return testkit.ErrOf(logs[n%2].AppendStream(f.ctx, "cart", lethe.AnyVersion, count("a")))
		})...))
		testkit.Equal(t, "versions", versionsOf(f.stream("cart", 0)), span(1, 32))
		f.hasTallies("a|32")
		f.isSound()
	})
}

func TestOfWritersWhoExpectTheSameVersionExactlyOneSucceeds(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		logs := []*lethe.Log{f.log, f.open(members(), tallies()).log}
		conflicts := 0
		for _, err := range together(16, func(n int) error { return testkit.ErrOf(logs[n%2].AppendStream(f.ctx, "cart", 0, count("a"))) }) {
			if err != nil {
				testkit.Equal(t, "the actual version", errorAs[*lethe.ConflictError](t, err).Actual, 1)
				conflicts++
			}
		}
		testkit.Equal(t, "conflicts", conflicts, 15)
		f.hasTallies("a|1")
	})
}

func TestARetryOfAStoredAppendIsADuplicateAndNoConflict(t *testing.T) {
	eachCase(t, histories, func(t *testing.T, s *site, settle func(*fixture)) {
		f := s.open(members(), tallies())
		join, other := ana.joins(), count("a")
		join.ID, join.Time, other.ID, other.Time = "e-1", start, "e-2", start
		f.appendTo(ana.stream(), 0, join, other)
		settle(f)
		testkit.Equal(t, "the retry", f.appendTo(ana.stream(), 0, join, other), lethe.Appended{Duplicates: 2, LastSeq: f.info().Events, StreamVersion: 2})
		err := testkit.ErrOf(f.log.AppendStream(f.ctx, ana.stream(), 0, join, count("a")))
		testkit.Equal(t, "the version that a partial retry meets", errorAs[*lethe.ConflictError](t, err).Actual, 2)
		f.hasTallies("a|1")
	})
}

func TestVersionsCarryOnAfterAPruneAndReadingReachesTheArchive(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for version := int64(0); version < 4; version += 2 {
			f.appendTo("cart", version, count("a"), count("a"))
			f.append(on("other", count("b")))
			f.pruneAll()
		}
		f.reopen(members(), tallies())
		testkit.Equal(t, "the version of a pruned stream", errorAs[*lethe.ConflictError](t, testkit.ErrOf(f.log.AppendStream(f.ctx, "cart", 0, count("a")))).Actual, 4)
		f.appendTo("cart", 4, count("a"))
		for after := range int64(7) {
			testkit.Equal(t, "versions", versionsOf(f.stream("cart", after)), span(after+1, 5))
		}
		events := f.stream("cart", 3)
		testkit.Equal(t, "archived", [2]bool{events[0].Archived, events[1].Archived}, [2]bool{true, false})
		f.isSound()
	})
}

func TestStreamsAreToldApartByTheirExactNameAndTheirLog(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		names := []string{"cart", "Cart", "cart*", "cart/1", `a "b" ,c`, "é", "e\u0301"}
		for version := range int64(2) {
			for _, name := range names {
				f.appendTo(name, version, count(name))
			}
		}
		testkit.Equal(t, "the version in another log", f.in("other").appendTo("cart", 0, count("a")).StreamVersion, 1)
		for _, name := range names {
			var counters []string
			for _, event := range f.stream(name, 0) {
				counters = append(counters, testkit.Must(counted.Decode(event))(t).Value.Counter)
			}
			testkit.Equal(t, "the events of "+name, counters, []string{name, name})
		}
		testkit.Equal(t, "the events of an unknown stream", f.stream("absent\x00", 0), nil)
	})
}

func TestAnAppendToAStreamRefusesBadArguments(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for _, err := range []error{
			testkit.ErrOf(f.log.AppendStream(f.ctx, "", 0, count("a"))),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart", -2, count("a"))),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart", 0)),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart", 0, on("other", count("a")))),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart\x00", 0, count("a"))),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart\xff", 0, count("a"))),
			testkit.ErrOf(f.log.AppendStream(f.ctx, "cart/"+ana.email, 0, count("a"))),
		} {
			failsWith(t, err, lethe.ErrInvalid)
			hides(t, "the error", err.Error(), ana.email)
		}
	})
}

func TestVerifyFindsAStreamWhoseVersionWasChanged(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open()
		f.appendTo("cart", 0, count("a"), count("a"))
		f.isSound()
		for _, tampering := range []string{
			"UPDATE lethe_streams SET version = 1",
			"UPDATE lethe_streams SET version = 3",
			"UPDATE lethe_streams SET version = 2, first_seq = 2",
			"DELETE FROM lethe_streams",
		} {
			f.exec(tampering)
			testkit.Equal(t, "verification passes after "+tampering, testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{}))(t).OK, false)
		}
	})
}

func TestAStreamWithAGapIsAnErrorAndNotAShorterStream(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.appendTo("cart", 0, count("a"), count("a"))
		f.exec("UPDATE lethe_streams SET first_seq = 2")
		failsWith(t, testkit.ErrOf(collect(f.log.ReadStream(f.ctx, "cart", 0))), lethe.ErrDamaged, "version 1")
	})
}

func TestLoadStreamGivesTheStateAndTheVersionToExpect(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		var names []string
		load := func() int64 {
			return testkit.Must(f.log.LoadStream(f.ctx, ana.stream(),
				lethe.When(joined, func(e lethe.Typed[Joined]) { names = append(names, e.Value.Name) }),
				lethe.When(renamed, func(e lethe.Typed[Renamed]) { names = append(names, e.Value.Name) })))(t)
		}
		f.appendTo(ana.stream(), load(), ana.joins())
		f.pruneAll()
		f.appendTo(ana.stream(), 1, ana.becomes("Ana Roth"), count("no step takes this"))
		testkit.Equal(t, "the version", load(), 3)
		testkit.Equal(t, "the names", names, []string{ana.name, "Ana Roth"})
	})
}
