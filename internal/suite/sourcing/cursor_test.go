package sourcing

import (
	"context"
	"slices"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAProcessWithoutTheCodeAppendsVerifiesAndRedactsButDoesNotPrune(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana, ben)
		bare := f.open()
		bare.append(cleo.joins(), count("a"))
		bare.erase(ana, cleo)
		f.hasMembers(ana.erased(), ben)
		f.storeHides(ana.values()...)
		testkit.Equal(t, "verification passes", testkit.Must(bare.log.Verify(f.ctx, lethe.VerifyOptions{}))(t).OK, true)
		last := bare.age()
		f.changesNothing(func() {
			failsWith(t, bare.tryPrune(), lethe.ErrMissingProjection, "members")
			failsWith(t, bare.tryRebuild(), lethe.ErrMissingProjection, "members")
		})
		bare.in("other").pruneAll()

		testkit.Check(t, f.tryPrune())
		testkit.Equal(t, "pruned events", f.info().Pruned, last)
		f.hasMembers(ana.erased(), ben, cleo.erased())
		f.hasTallies("a|1")
		f.rebuildsTheSame()
	})
}

func TestAProjectionThatIsBehindIsCriticalUntilItCatchesUp(t *testing.T) {
	eachCase(t, map[string]func(*fixture){
		"CatchUp":   func(f *fixture) { testkit.Check(f.t, f.log.CatchUp(f.ctx)) },
		"an append": func(f *fixture) { f.join(ana) },
		"an update": func(f *fixture) { testkit.Check(f.t, register(f.ctx, f.log, ana)) },
		"a repair":  func(f *fixture) { f.repair() },
		"a rebuild": func(f *fixture) { f.rebuild() },
	}, func(t *testing.T, s *site, catchUp func(*fixture)) {
		f := s.open(members(), tallies())
		f.append(count("a"))
		s.open().append(count("a"), count("a"))
		f.hasTallies("a|1")
		testkit.Contains(t, f.diagnoses(lethe.SeverityCritical, "projection_behind").Message, "1 of 3")
		catchUp(f)
		f.hasTallies("a|3")
		f.isSound()
	})
}

func TestAProjectionThatIsFarBehindGetsEachEventOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.open().append(slices.Repeat([]lethe.Event{count("a")}, 4200)...) // more than one transaction applies
		f.append(count("a"))
		testkit.Check(t, f.log.CatchUp(f.ctx))
		f.hasTallies("a|4201")
	})
}

func TestAQueuedEventIsAlwaysAppendedAndAProjectionThatFailsStopsAtItsCursor(t *testing.T) {
	eachCase(t, map[string]func(*fixture){
		"CatchUp":   func(f *fixture) { testkit.Check(f.t, f.log.CatchUp(f.ctx)) },
		"a repair":  func(f *fixture) { f.repair() },
		"a rebuild": func(f *fixture) { f.rebuild("tallies") },
	}, func(t *testing.T, s *site, resume func(*fixture)) {
		broken, mend := brittle()
		f := s.open(members(), broken)
		f.enqueue(count("a"), ana.joins(), count(poison), count("a"), ben.joins())
		testkit.Equal(t, "events", len(f.search("")), 5)
		f.append(count("a"), cleo.joins())
		f.erase(ana)
		f.hasTallies("a|1")
		f.hasMembers(ana.erased(), ben, cleo)
		testkit.Contains(t, f.diagnoses(lethe.SeverityCritical, "projection_stalled").Message, "tallies", "event 2")

		failsOn(t, f.log.CatchUp(f.ctx), "tallies", 3)
		failsOn(t, f.log.Update(f.ctx, func(context.Context, *lethe.Tx) error { return nil }), "tallies", 3)
		f.age()
		failsOn(t, f.tryPrune(), "tallies", 3)
		testkit.Equal(t, "pruned events", f.info().Pruned, 0)

		mend()
		resume(f)
		f.hasTallies("a|3", "poison|1")
		f.isSound()
		f.pruneAll()
	})
}

func TestAFailedStatementStallsItsProjectionAndThoseThatNeedIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(members(), tallies(), badges())
		s.open().append(ana.joins(), ana.earns("tin"), ana.joins(), ana.earns("gold"), count("a"))
		err := f.log.CatchUp(f.ctx)
		failsOn(t, err, "members", 3)
		hides(t, "the error", err.Error(), ana.values()...)
		f.hasMembers(ana)
		f.selects("SELECT badge FROM badges", "tin")
		f.hasTallies("a|1")
		f.erase(ana)
		f.hasMembers(ana.erased())
	})
}

func TestAProjectionThatCatchesUpWhileAKeyIsAwayHasThePersonOnceItIsBack(t *testing.T) {
	eachCase(t, keyFaults, func(t *testing.T, s *site, fault keyFault) {
		f, bare := s.open(members()), s.open()
		bare.join(ana)
		restore := f.backUp("lethe_keys")
		fault.spoil(s, bare.subject(ana))
		f.append(count("a"))
		restore()
		testkit.Check(t, f.log.CatchUp(f.ctx))
		f.hasMembers(ana)
		f.isSound()
	})
}
