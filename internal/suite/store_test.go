package suite

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestSeveralOpensOfANewStoreAtOnceMakeOneStore(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var opens errgroup.Group
		for range 4 {
			opens.Go(func() error {
				store, err := s.tryOpen()
				if err != nil {
					return err
				}
				log, err := store.CreateLog(s.ctx, logName)
				if err != nil {
					return err
				}
				return testkit.ErrOf(log.Append(s.ctx, by(ana)))
			})
		}
		testkit.Check(t, opens.Wait())
		f := s.open()
		f.finds("actor:"+ana.ID, 1, 2, 3, 4)
		f.verifies()
	})
}

func TestAStoreWhoseMakingWasCutShortIsFinishedByTheNextOpen(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		for _, stored := range []bool{false, true} {
			s.archive.fail(archiveStep{Stored: stored})
			failsWith(t, testkit.ErrOf(s.tryOpen()), errOutage)
		}
		s.archive.mend()
		s.open().verifies()
	})
}

func TestAStoreFromANewerVersionIsRefusedByName(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.close()
		f.exec("INSERT INTO lethe_migrations (version_id, is_applied) VALUES (9999, true)")
		f.changesNothing(func() {
			failsWith(t, testkit.ErrOf(f.tryOpen()), lethe.ErrNewerStore, "9999", "upgrade")
			failsWith(t, testkit.ErrOf(f.tryOpen(readOnly)), lethe.ErrNewerStore)
		})
	})
}

func TestAStoreRefusesAnothersArchiveAndAnEmptyOrMissingOne(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		other, missing := f.elsewhere().open(), filepath.Join(t.TempDir(), "missing")
		for _, dir := range []string{other.archiveDir(), t.TempDir(), missing} {
			f.changesNothing(func() {
				failsWith(t, testkit.ErrOf(f.tryOpen(withArchive(dir))), lethe.ErrWrongArchive)
			})
		}
		failsWith(t, testkit.ErrOf(os.Stat(missing)), fs.ErrNotExist)

		empty := f.elsewhere()
		failsWith(t, testkit.ErrOf(empty.tryOpen(withArchive(f.archiveDir()))), lethe.ErrWrongArchive, "empty")
		failsWith(t, testkit.ErrOf(os.Stat(empty.masterKeyPath())), fs.ErrNotExist)
	})
}

// An unmounted disk looks like this, and a prune to it would be lost with the next mount.
func TestAnArchiveThatVanishesWhileTheStoreIsOpenIsNotStartedAfresh(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		testkit.Check(t, os.RemoveAll(f.archiveDir()))
		failsWith(t, testkit.ErrOf(f.log.Checkpoint(f.ctx)), lethe.ErrWrongArchive)
		_ = f.tryPrune() // it may fail or find nothing to do
		f.deletedNothing()
	})
}

func TestOpeningAStoreThatMustExistMakesNone(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		failsWith(t, testkit.ErrOf(s.tryOpen(func(o *lethe.Options) { o.MustExist = true })), lethe.ErrNoStore)
		failsWith(t, testkit.ErrOf(s.tryOpen(readOnly)), lethe.ErrNoStore)
		testkit.Equal(t, "files", len(testkit.Must(os.ReadDir(s.dir))(t)), 0)
		testkit.Equal(t, "tables", s.tables(), nil)
	})
}

// writes calls everything that changes a log's history.
func (f *fixture) writes() []error {
	return []error{
		testkit.ErrOf(f.log.Append(f.ctx, by(admin))),
		testkit.ErrOf(f.log.Erase(f.ctx, who(ben.ID), "")),
		f.log.SetRetention(f.ctx, lethe.Retention{Keep: lethe.Year}),
		f.tryPrune(),
	}
}

// reads calls everything that serves a log's history.
func (f *fixture) reads() []error {
	return []error{
		testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{})),
		testkit.ErrOf(f.log.Person(f.ctx, who(ben.ID))),
		testkit.ErrOf(f.log.Info(f.ctx)),
		testkit.ErrOf(f.log.Retention(f.ctx)),
		testkit.ErrOf(f.log.Checkpoint(f.ctx)),
		testkit.ErrOf(f.log.ProveInclusion(f.ctx, 1)),
		testkit.ErrOf(f.log.ProveConsistency(f.ctx, 1)),
		testkit.ErrOf(f.log.Prune(f.ctx, lethe.PruneOptions{DryRun: true})),
	}
}

func TestAReadOnlyStoreServesReadsAndChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// A writer would finish this erasure, end its late window and make a checkpoint.
		f.readyToPrune(4)
		f.archive.fail(archiveStep{Suffix: checkpointFile})
		testkit.Equal(t, "state", testkit.Must(f.log.Erase(f.ctx, who(ana.ID), ""))(t).State, lethe.ReceiptPending)
		f.archive.mend()
		f.clock.advance(31 * day)

		f.changesNothing(func() {
			reader := f.open(readOnly)
			for _, err := range reader.reads() {
				testkit.Check(t, err)
			}
			for _, err := range append(reader.writes(), testkit.ErrOf(reader.store.CreateLog(f.ctx, "other"))) {
				failsWith(t, err, lethe.ErrReadOnly)
			}
			reader.verifies()
			reader.close()
		})
	})
}

func TestCreatingALogAppendsNoEventAndChecksItsName(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.changesNothing(func() {
			for _, name := range []string{"", "lethe", "Lethe", "../up", "-flag", "a b", strings.Repeat("x", 65)} {
				failsWith(t, testkit.ErrOf(f.store.CreateLog(f.ctx, name)), lethe.ErrInvalid)
			}
			failsWith(t, testkit.ErrOf(f.store.Log(f.ctx, "absent")), lethe.ErrNoLog)
			testkit.Equal(t, "the log, created again", f.in(logName).info(), f.info())
		})
		longest := f.in(strings.Repeat("a", 64))
		testkit.Equal(t, "the logs", testkit.Must(f.store.Logs(f.ctx))(t), []lethe.LogInfo{longest.info(), f.info()})
		testkit.Equal(t, "events", f.count("lethe_events"), 0)
	})
}

func TestNothingCrossesLogs(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		logs := []*fixture{f, f.in("Default")}
		for n := range 4 {
			logs = append(logs, f.in(fmt.Sprint("tenant-", n)))
		}
		var appends errgroup.Group
		for _, l := range logs {
			appends.Go(func() error { return testkit.ErrOf(l.log.Append(f.ctx, oldEvents(1, 4)...)) })
		}
		testkit.Check(t, appends.Wait())
		subject, cursor := f.subject(ana.ID), f.event(1).Cursor
		f.erase(ana.ID)
		f.pruneAll()
		f.verifies()
		foreign := []lethe.VerifyOptions{{PublicKey: f.log.PublicKey()}, {Checkpoint: f.checkpoint()}}

		for _, l := range logs[1:] {
			testkit.Equal(t, "the period", testkit.Must(l.log.Retention(f.ctx))(t).Keep, 0)
			testkit.Equal(t, "pruned", l.info().Pruned, 0)
			l.fill(1) // late for Ana, had she been erased here
			l.finds("", span(1, 5)...)
			l.finds("müller actor:"+ana.ID, 1, 3, 5)
			failsWith(t, testkit.ErrOf(l.log.Erase(f.ctx, who(subject), "")), lethe.ErrUnknownPerson)
			failsWith(t, testkit.ErrOf(collect(f.ctx, l.log, lethe.Query{Cursor: cursor})), lethe.ErrInvalid, "cursor")
			for _, options := range foreign {
				testkit.Equal(t, "passes as another log", testkit.Must(l.log.Verify(f.ctx, options))(t).OK, false)
			}
			l.verifies()
		}
		testkit.Equal(t, "distinct alias hashes", f.count("(SELECT DISTINCT hash FROM lethe_aliases) hashes"), f.count("lethe_aliases"))
	})
}
