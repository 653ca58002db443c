package suite

import (
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

// ticking opens the engine itself, because the public API has no way to pass a minute.
func (s *site) ticking() (log *engine.Log, grow, minute func()) {
	s.t.Helper()
	ticks := make(chan time.Time)
	store := testkit.Must(engine.Open(s.ctx, engine.Config{
		Database: s.database, Archive: s.archive, MasterKey: masterkey.File(s.masterKeyPath()), Now: s.clock.now, Ticks: ticks,
	}))(s.t)
	s.t.Cleanup(func() { testkit.Check(s.t, store.Close()) })
	testkit.Must(store.CreateLog(s.ctx, "idle"))(s.t)
	log = testkit.Must(store.CreateLog(s.ctx, logName))(s.t)
	grow = func() {
		testkit.Must(log.Append(s.ctx, []*draft.Draft{testkit.Must(draft.FromEvent(new(by(ana))))(s.t)}, engine.NoExpectation))(s.t)
	}
	return log, grow, func() {
		// The second tick is taken only when the work of the first is done.
		ticks <- start
		ticks <- start
	}
}

func TestEveryMinuteEachLogThatGrewGetsACheckpoint(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		_, grow, minute := s.ticking()
		grow()
		testkit.Equal(t, "checkpoints before the minute", s.files(checkpointFile), nil)
		minute()
		testkit.Equal(t, "checkpoints after it", len(s.files("-1"+checkpointFile)), 1)
		s.changesNothing(minute)

		s.archive.fail(archiveStep{Suffix: checkpointFile})
		grow()
		minute()
		s.archive.mend()
		minute()
		testkit.Equal(t, "checkpoints after an outage", len(s.files("-2"+checkpointFile)), 1)
		testkit.Equal(t, "all checkpoints", len(s.files(checkpointFile)), 2)
	})
}

func TestARunningStoreFinishesErasuresAndEndsTheirLateWindows(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		log, grow, minute := s.ticking()
		grow()
		s.archive.fail(archiveStep{Suffix: erasureNoticeFile})
		testkit.Equal(t, "state", testkit.Must(log.Erase(s.ctx, who(ana.ID), ""))(t).State, lethe.ReceiptPending)
		s.archive.mend()
		minute()
		testkit.Equal(t, "complete erasures", s.count("lethe_erasures WHERE complete = 1"), 1)
		testkit.Equal(t, "late hashes within the window", s.count("lethe_late"), 2)
		s.clock.advance(30 * day)
		minute()
		testkit.Equal(t, "late hashes after it", s.count("lethe_late"), 0)
	})
}

func TestCloseReportsAMissingCheckpointAndLosesNoEvent(t *testing.T) {
	eachCase(t, bothWays(checkpointFile), func(t *testing.T, f *fixture, step archiveStep) {
		f.fill(2)
		f.archive.fail(step)
		failsWith(t, f.store.Close(), errOutage, "checkpoint")
		f.archive.mend()
		f = f.open()
		f.finds("", 1, 2)
		f.verifies()
	})
}
