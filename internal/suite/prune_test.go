package suite

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// backlog is how many old events these tests prune. The policy's event follows them.
const backlog = 6

var (
	pruneSteps   = bothWays(recordsFile, indexFile, manifestFile, checkpointFile, pruneNoticeFile)
	segmentFiles = map[string]string{"records": recordsFile, "index": indexFile, "manifest": manifestFile}
)

func (f *fixture) tryPrune() error { return testkit.ErrOf(f.log.Prune(f.ctx, lethe.PruneOptions{})) }

func (f *fixture) deletedNothing() {
	f.t.Helper()
	testkit.Equal(f.t, "rows", f.liveSeqs(), span(1, backlog+1))
}

// stoppedAt checks what a prune leaves that got no further than a step.
func (f *fixture) stoppedAt(step archiveStep) {
	f.t.Helper()
	if committed := step.Suffix == checkpointFile || step.Suffix == pruneNoticeFile; committed {
		testkit.Equal(f.t, "rows", f.liveSeqs(), span(backlog+1, backlog+2))
	} else {
		f.deletedNothing()
	}
	f.passes(f.verify())
	f.passes(f.verifyArchive())
}

func (f *fixture) prunedExactlyOnce() {
	f.t.Helper()
	testkit.Equal(f.t, "pruned", f.info().Pruned, backlog)
	testkit.Equal(f.t, "the first row", f.liveSeqs()[0], backlog+1)
	testkit.Equal(f.t, "prune events", len(f.search("action:"+actionPruned)), 1)
	for _, kind := range []string{recordsFile, indexFile, manifestFile, pruneNoticeFile} {
		testkit.Equal(f.t, kind+" files", len(f.files(kind)), 1)
	}
	f.finds("id:e-*", span(1, backlog)...)
	f.verifies()
}

func TestAFailedWriteToTheArchiveLeavesAPruneThatTheNextRunCompletes(t *testing.T) {
	eachCase(t, pruneSteps, func(t *testing.T, f *fixture, step archiveStep) {
		f.readyToPrune(backlog)
		f.archive.fail(step)
		failsWith(t, f.tryPrune(), errOutage)
		f.archive.mend()
		f.stoppedAt(step)
		f.prune()
		f.prunedExactlyOnce()
	})
}

func TestAProcessThatDiesAtAnyStepLeavesAPruneThatTheNextRunCompletes(t *testing.T) {
	eachCase(t, pruneSteps, func(_ *testing.T, f *fixture, step archiveStep) {
		f.readyToPrune(backlog)
		p := f.spawn(&step)
		p.send(order{Prune: true})
		p.exits(exitStopped)
		f.stoppedAt(step)
		// PostgreSQL frees the dead process's lock a moment after its connection closes.
		for strings.Contains(f.prune().Reason, "under way") {
			runtime.Gosched()
		}
		f.prunedExactlyOnce()
	})
}

func TestDeletionAndThePruneEventAreOneTransaction(t *testing.T) {
	eachCase(t, map[string]databaseStep{
		"intent":      {"UPDATE", "lethe_heads", "NEW.prune_intent > 0"},
		"guard":       {"INSERT", "lethe_prune_guard", "true"},
		"prune event": {"INSERT", "lethe_events", "true"},
		"last row":    {"DELETE", "lethe_events", fmt.Sprint("OLD.seq = ", backlog)},
		"head":        {"UPDATE", "lethe_heads", "NEW.pruned > 0"},
	}, func(t *testing.T, f *fixture, step databaseStep) {
		f.readyToPrune(backlog)
		mend := f.refuse(step)
		failsSaying(t, f.tryPrune(), refusal)
		f.deletedNothing()
		f.passes(f.verify())
		mend()
		f.prune()
		f.prunedExactlyOnce()
	})
}

func TestNoRowGoesUntilTheSegmentHasBeenReadBackAndChecked(t *testing.T) {
	eachCase(t, segmentFiles, func(t *testing.T, f *fixture, kind string) {
		f.readyToPrune(backlog)
		f.archive.onGet(kind, func(content []byte) ([]byte, error) { return flipped(content, len(content)/2), nil })
		failsWith(t, f.tryPrune(), lethe.ErrDamaged, kind)
		f.archive.onGet(kind, func([]byte) ([]byte, error) { return nil, errOutage })
		failsWith(t, f.tryPrune(), errOutage)
		f.deletedNothing()

		f.archive.mend()
		f.prune()
		f.prunedExactlyOnce()
	})
}

func TestAPruneRecoversFromADataFileThatWasAcknowledgedButNotStored(t *testing.T) {
	eachCase(t, segmentFiles, func(t *testing.T, f *fixture, kind string) {
		f.readyToPrune(backlog)
		f.archive.onPut(kind, func(func() error) error { return nil })
		failsWith(t, f.tryPrune(), lethe.ErrDamaged, kind, "missing")
		f.deletedNothing()

		f.archive.mend()
		f.prune()
		f.prunedExactlyOnce()
	})
}

func TestARetryKeepsToTheIntendedRangeThoughMoreHasGrownOld(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		f.archive.fail(archiveStep{Suffix: manifestFile})
		failsWith(t, f.tryPrune(), errOutage)
		f.archive.mend()
		f.fill(4)
		f.checkpoint()
		testkit.Equal(t, "segments", f.prune().Segments, 2)
		testkit.Equal(t, "files of records, so none is an orphan", len(f.files(recordsFile)), 2)
		f.verifies()
	})
}

func TestAPruneDoesNotSignAChangedRecord(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		f.tamper(`UPDATE lethe_events SET record = replace(record, '"n":3', '"n":4')`)
		f.changesNothing(func() { failsWith(t, f.tryPrune(), lethe.ErrDamaged, "event 3") })
	})
}

func TestWhenTwoProcessesPruneAtOnceOneDoesTheWorkAndBothSucceed(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		replies := f.race(order{Prune: true}, order{Prune: true})
		testkit.Equal(t, "pruned by both", replies[0].Pruned.Pruned+replies[1].Pruned.Pruned, backlog)
		f.prunedExactlyOnce()
	})
}

func TestDuringAPruneAppendsAndErasuresGoOnAndASecondPruneStandsBack(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		other := f.spawn(nil)
		f.archive.onPut(manifestFile, func(store func() error) error {
			testkit.Contains(t, other.do(order{Prune: true}).Pruned.Reason, "under way")
			testkit.Contains(t, f.prune().Reason, "under way")
			other.do(order{Append: []lethe.Event{by(admin)}})
			f.append(by(admin))
			f.erase(ana.ID)
			return store()
		})
		f.prune()
		other.exits(0)
		f.finds("actor:"+admin.ID, backlog+2, backlog+3)
		f.hides("a search", f.readable(), valuesOf(ana)...)
		f.prunedExactlyOnce()
	})
}
