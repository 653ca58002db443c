package suite

import (
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAPeriodUnderOneDayIsRefused(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.changesNothing(func() {
			short := lethe.Day - lethe.Period(time.Second)
			for _, policy := range []lethe.Retention{{Keep: short}, {Keep: -lethe.Day}, {Keep: 90}, {LateWindow: short}} {
				failsWith(t, f.log.SetRetention(f.ctx, policy), lethe.ErrInvalid, "1d", "slip")
			}
		})
		f.keep(lethe.Day)
		testkit.Equal(t, "the period", testkit.Must(f.log.Retention(f.ctx))(t).Keep, lethe.Day)
	})
}

func TestAChangeOfPolicyIsAnEvent(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		testkit.Equal(t, "the default", testkit.Must(f.log.Retention(f.ctx))(t), lethe.Retention{LateWindow: 30 * lethe.Day})
		f.keep(90 * lethe.Day)
		f.changesNothing(func() { f.keep(90 * lethe.Day) })
		f.keep(0)
		f.finds("action:"+actionRetentionSet, 1, 2)
		f.finds("data.keep:90d", 1)
		f.finds("data.keep:none data.previous.keep:90d", 2)
	})
}

func TestLethesOwnEventsDoNotHoldBackOldOnesAfterThem(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(90 * lethe.Day)
		f.fill(3)
		f.erase(ana.ID)
		f.fill(3)
		f.append(by(admin))
		f.checkpoint()
		testkit.Equal(t, "the prune", f.prune(), lethe.Pruned{Pruned: 8, Segments: 1})
		f.verifies()
	})
}

func TestAPruneWithNothingToDoWritesNoFileAndNoEvent(t *testing.T) {
	type idle struct {
		setUp  func(f *fixture)
		reason string
	}
	eachCase(t, map[string]idle{
		"no period":     {func(f *fixture) { f.checkpoint() }, "no retention period"},
		"nothing old":   {func(f *fixture) { f.keep(lethe.Year); f.checkpoint() }, "older than 1y"},
		"no checkpoint": {func(*fixture) {}, "no checkpoint"},
	}, func(t *testing.T, f *fixture, c idle) {
		f.fill(5)
		c.setUp(f)
		f.changesNothing(func() {
			pruned := f.prune()
			testkit.Equal(t, "pruned", pruned.Pruned, 0)
			testkit.Contains(t, pruned.Reason, c.reason)
		})
	})
}

func TestADryRunReportsThePruneAndChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(5)
		want := lethe.Pruned{Pruned: 5, Segments: 1}
		f.changesNothing(func() {
			testkit.Equal(t, "the dry run", testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{DryRun: true}))(t), want)
		})
		testkit.Equal(t, "the prune", f.prune(), want)
	})
}

func TestAnEventIsOldOnceItsEarlierTimeExceedsThePeriod(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(byAt(ana, start.Add(-day)), by(ana), byAt(ana, start.Add(1000*day)))
		f.keep(lethe.Day)
		f.checkpoint()
		testkit.Equal(t, "pruned at exactly the period", f.prune().Pruned, 0)
		f.clock.advance(time.Second)
		testkit.Equal(t, "pruned by its own time", f.prune().Pruned, 1)
		f.clock.advance(day)
		f.prune()
		testkit.Equal(t, "pruned by their recording time, with the policy's event", f.info().Pruned, 4)
		f.verifies()
	})
}

func TestOldEventsWaitBehindAYoungerOneAndAreReported(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(2)
		f.append(by(admin))
		f.readyToPrune(4)
		pruned := f.prune()
		testkit.Equal(t, "pruned and waiting", [2]int64{pruned.Pruned, pruned.Waiting}, [2]int64{2, 4})
		testkit.Contains(t, pruned.Reason, "event 3")
	})
}

func TestTheHeadIsNeverPruned(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(lethe.Day)
		f.fill(4)
		f.checkpoint()
		pruned := f.prune()
		testkit.Equal(t, "pruned and waiting", [2]int64{pruned.Pruned, pruned.Waiting}, [2]int64{4, 1})
		testkit.Equal(t, "rows", f.liveSeqs(), []int64{5, 6})
	})
}

func TestAPruneStopsShortOfTheNewestCheckpointsLastEvent(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(lethe.Day)
		f.fill(4)
		f.checkpoint()
		f.fill(5)
		pruned := f.prune()
		testkit.Contains(t, pruned.Reason, "checkpoint")
		testkit.Equal(t, "rows", f.liveSeqs(), span(5, 11))
		f.verifies()
	})
}

func TestPruneEventsOutliveLaterPrunesAndCauseNone(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for range 3 {
			f.fill(2)
			f.pruneAll()
		}
		prunes := seqsOf(f.search("action:" + actionPruned))
		testkit.Equal(t, "prune events", prunes, []int64{5, 9, 13})
		testkit.Equal(t, "rows", f.liveSeqs(), []int64{5, 9, 12, 13})

		f.clock.advance(2 * day)
		f.prune()
		f.clock.advance(2 * day)
		f.changesNothing(func() { testkit.Equal(t, "pruned for a prune event's sake", f.prune().Pruned, 0) })
		f.finds("", span(1, 14)...)
		f.verifies()
	})
}

func TestASegmentHoldsTheRecordsByteForByte(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(3)
		records, before := []string{f.record(1), f.record(2), f.record(3), ""}, f.readable()
		f.prune()
		testkit.Equal(t, "the segment", strings.Split(string(f.unpack(f.files(recordsFile)[0])), "\n"), records)
		testkit.Equal(t, "what is read", string(jsonOf(f.open().search("")[:4])), string(before))
		f.finds("data.first:1 data.last:3 data.manifest:"+f.files(manifestFile)[0], 5)
	})
}
