package sourcing

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// histories say how much of what a test has appended is in the archive.
var histories = map[string]func(*fixture){
	"live":   func(*fixture) {},
	"pruned": func(f *fixture) { f.pruneAll() },
}

func TestWithKeysIntactARebuildGivesTheSameRows(t *testing.T) {
	eachCase(t, histories, func(t *testing.T, s *site, settle func(*fixture)) {
		f := s.open(members(), tallies(), badges())
		f.join(ana, ben)
		f.append(count("a"), count("a"), ana.earns("gold"))
		settle(f)
		f.append(ana.becomes("Ana Roth"), count("a"), count("b"), ben.earns("tin"))
		f.hasMembers(ana.called("Ana Roth"), ben)
		f.hasTallies("a|3", "b|1")
		live := f.projected()

		f.exec("DELETE FROM badges; UPDATE members SET plan = 'damaged'; INSERT INTO tallies VALUES ('stray', 1)")
		rebuilt, info := f.rebuild(), f.info()
		testkit.Equal(t, "the tables", f.projected(), live)
		testkit.Equal(t, "the outcome", rebuilt, lethe.Rebuilt{Projections: []string{"members", "tallies", "badges"}, Snapshot: info.Pruned, Events: info.Events - info.Pruned})
		f.rebuildsTheSame()
		f.isSound()
	})
}

func TestTwoErasedPeopleWhoseLifetimesOverlappedRebuildAsRedacted(t *testing.T) {
	eachCase(t, histories, func(_ *testing.T, s *site, settle func(*fixture)) {
		f := s.open(members())
		f.join(ana, ben, cleo)
		f.append(ana.becomes("Ana Roth"), ben.becomes("Ben Adeyemi"))
		f.erase(ana)
		f.append(ben.becomes("Benedict Adeyemi"))
		settle(f)
		f.erase(ben)
		f.hasMembers(ana.erased(), ben.erased(), cleo)
		f.rebuildsTheSame()
		f.isSound()
	})
}

func TestAKeyThatDoesNotUnwrapStopsARebuildAndTheOldTablesStay(t *testing.T) {
	eachCase(t, histories, func(t *testing.T, s *site, settle func(*fixture)) {
		f := s.open(members())
		f.join(ana, ben)
		settle(f)
		f.corruptKey(f.subject(ben))
		f.changesNothing(func() { failsWith(t, f.tryRebuild(), lethe.ErrDamaged) })
		f.hasMembers(ana, ben)
	})
}

func TestWithEveryKeyRemovedARebuildFinishesWithEveryoneRedacted(t *testing.T) {
	eachCase(t, histories, func(t *testing.T, s *site, settle func(*fixture)) {
		f := s.open(members())
		f.join(ana, ben)
		settle(f)
		f.exec("DELETE FROM lethe_keys WHERE purpose = 'subject'")
		f.rebuild()
		f.hasMembers(ana.erased(), ben.erased())
		testkit.Equal(t, "lost subjects", len(f.diagnoses(lethe.SeverityCritical, "key_lost").Subjects), 2)
	})
}

func TestAHandlerThatFailsStopsARebuildAndTheOldTablesStay(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(count("a"), count(poison), count("a"))
		broken, _ := brittle()
		f.reopen(members(), broken)
		f.changesNothing(func() { failsOn(t, f.tryRebuild(), "tallies", 2) })
	})
}

func TestOnlyARebuildFromTheArchiveTakesAMendedHandlerToPrunedEvents(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(talliesBy(100))
		f.append(count("a"), count("a"))
		f.pruneAll()
		f.append(count("a"))
		f.reopen(tallies())
		f.rebuild()
		f.hasTallies("a|201")
		rebuilt := f.rebuildFromArchive()
		f.hasTallies("a|3")
		testkit.Equal(t, "the snapshot used and the events replayed", [2]int64{rebuilt.Snapshot, rebuilt.Events}, [2]int64{0, f.info().Events})
	})
}

// Otherwise the bug would be in every later snapshot, and come back with any rebuild.
func TestWhatARebuildFromTheArchiveMendedStaysMended(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		f := s.open(talliesBy(100))
		f.append(count("a"))
		f.pruneAll()
		f.reopen(tallies())
		f.rebuildFromArchive()
		f.append(count("a"))
		f.pruneAll()
		f.rebuild()
		f.hasTallies("a|2")
	})
}

func TestARebuildOfOneProjectionTakesAlongThoseThatAForeignKeyWouldEmpty(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(members(), tallies(), badges())
		f.append(ana.joins(), ana.earns("gold"), count("a"))
		f.exec("UPDATE tallies SET total = 99")
		rebuilt := f.rebuild("members")
		testkit.Equal(t, "rebuilt", rebuilt.Projections, []string{"members", "badges"})
		testkit.Equal(t, "dependents", rebuilt.Dependents, []string{"badges"})
		f.selects("SELECT * FROM badges", "m1|gold")
		f.hasTallies("a|99")

		f.exec("UPDATE members SET plan = 'damaged'; DELETE FROM badges")
		testkit.Equal(t, "rebuilt", f.rebuild("badges").Projections, []string{"badges"})
		f.selects("SELECT badge, plan FROM badges, members", "gold|damaged")
	})
}

func TestNoProjectionIsEmptiedWhileTheApplicationsTablePointsToIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		f.exec("CREATE TABLE invoices (member TEXT REFERENCES members (id) ON DELETE CASCADE); INSERT INTO invoices VALUES ('m1')")
		failsSaying(t, f.tryRebuild(), "invoices", "foreign key")
		failsSaying(t, f.refusalOf(atVersion(2, members())), "invoices")
		failsSaying(t, f.open().store.DropProjection(f.ctx, "members"), "invoices")
		f.rebuild("tallies")
		f.erase(ana)
		f.selects("SELECT * FROM invoices", "m1")
		f.hasMembers(ana.erased())
	})
}

func TestARebuildRefusesAnUnknownProjectionAndAReadOnlyStore(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		failsWith(t, testkit.ErrOf(f.log.Rebuild(f.ctx, lethe.RebuildOptions{Projections: []string{"absent"}})), lethe.ErrInvalid, "absent")
		failsWith(t, f.openReadOnly(members(), tallies()).tryRebuild(), lethe.ErrReadOnly)
	})
}

// rebuildAround does work once the replay has begun, and before the rows are swapped.
func (f *fixture) rebuildAround(work func() error) {
	f.t.Helper()
	outcome := errors.New("the rebuild reported no progress")
	var once sync.Once
	testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{Progress: func(_, _ int64) { once.Do(func() { outcome = work() }) }}))(f.t)
	testkit.Check(f.t, outcome)
}

func TestWhatHappensDuringARebuildIsInItsResult(t *testing.T) {
	eachCase(t, histories, func(_ *testing.T, s *site, settle func(*fixture)) {
		f, other := s.open(members(), tallies()), s.open(members(), tallies())
		f.append(ana.joins(), ben.joins(), count("a"))
		settle(f)
		f.rebuildAround(func() error {
			other.append(cleo.joins(), count("a"))
			other.erase(ana)
			other.pruneAll()
			other.append(count("a"))
			return nil
		})
		f.hasMembers(ana.erased(), ben, cleo)
		f.hasTallies("a|3")
		f.storeHides(ana.values()...)
		f.isSound()
	})
}

func TestALongRebuildGoesOnWhenAPruneTakesTheEventsAheadOfIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const events = 4200 // more pages than are read ahead
		f.append(slices.Repeat([]lethe.Event{count("a")}, events)...)
		last := f.age()
		f.rebuildAround(f.tryPrune)
		testkit.Equal(t, "pruned events", f.info().Pruned, last)
		f.hasTallies(fmt.Sprintf("a|%d", events))
	})
}

func TestReadersSeeAllTheOldRowsOrAllTheNewDuringARebuild(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for n := range 4 {
			f.append(count(fmt.Sprint(n)), person{fmt.Sprint("m", n), "Someone", fmt.Sprintf("m%d@example.org", n), 20}.joins())
		}
		done := make(chan error, 1)
		go func() { done <- errors.Join(f.tryRebuild(), f.tryRebuild(), f.tryRebuild()) }()
		for len(done) == 0 && !t.Failed() {
			f.selects("SELECT (SELECT count(*) FROM members), (SELECT sum(total) FROM tallies)", "4|4")
		}
		testkit.Check(t, <-done)
	})
}

func TestRebuildsAndAppendsAtTheSameMomentCountEachEventOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		testkit.Check(t, errors.Join(together(6, func(n int) (err error) {
			for range 5 {
				if n < 2 {
					err = errors.Join(err, f.tryRebuild())
				} else {
					err = errors.Join(err, testkit.ErrOf(f.log.Append(f.ctx, count("a"))))
				}
			}
			return err
		})...))
		f.hasTallies("a|20")
	})
}
