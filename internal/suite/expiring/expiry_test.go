package expiring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// twoSegments leaves Ana in the first alone and Ben in both, a moment before the first expires.
func (f *fixture) twoSegments() (first int64) {
	f.t.Helper()
	f.keep(tenDays)
	first = f.segment(ana.does("member.joined"), ben.does("member.joined"))
	f.segment(ben.does("user.login"), cleo.does("member.joined"))
	f.advance(6*day - time.Microsecond)
	return first
}

func TestASegmentExpiresAtItsTime(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		first := f.twoSegments()
		subject := f.subject(ana)
		testkit.Equal(t, "expired a moment early", f.prune().Expired, 0)
		f.advance(time.Microsecond)
		size := f.info().Events
		testkit.Equal(t, "a dry run", testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{DryRun: true}))(t).Expired, first)
		testkit.Equal(t, "events after a dry run", f.info().Events, size)
		records := f.files(".ndjson.zst")

		pruned := f.prune()
		testkit.Equal(t, "expired", []int64{pruned.Expired, int64(pruned.ExpiredSubjects), f.info().Expired}, []int64{first, 1, first})
		testkit.Equal(t, "files of records that went", len(slices.DeleteFunc(records, func(name string) bool { return len(f.files(name)) > 0 })), 1)
		testkit.Equal(t, "the first event", f.search("")[0].Seq, first+1)
		testkit.Equal(t, "Ben's events", f.person(ben).Events, 1)
		shows(t, f.text(""), ben.values()...)
		f.isUnknown(ana)
		testkit.Equal(t, "the cause", f.column(`SELECT cause FROM lethe_ledger WHERE subject = $1`, subject), []string{"expiry"})
		f.isSound()
		testkit.Equal(t, "what the checks say has expired", []int64{
			f.verify().Expired, f.verifyArchive(f.log.PublicKey()).Expired, testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{}))(t).Expired,
		}, []int64{first, first, first})

		f.append(ana.does("user.login"))
		shows(t, f.text("person:"+ana.email), ana.values()...)
		f.advance(30 * day)
		shows(t, f.findings(), "expiry_overdue")
	})
}

func TestProofsAndKeptCheckpointsOutlastTheEvents(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(cleo.does("user.login"))
		kept := testkit.Must(f.log.Checkpoint(f.ctx))(t)
		f.erase(cleo)
		first := f.twoSegments()
		f.advance(time.Second)
		f.prune()
		f = f.open()
		for seq := int64(1); seq <= f.info().Events; seq++ {
			testkit.Must(f.log.ProveConsistency(f.ctx, seq))(t)
			if _, err := f.log.ProveInclusion(f.ctx, seq); seq <= first {
				failsWith(t, err, lethe.ErrExpired)
			} else {
				testkit.Check(t, err)
			}
		}
		testkit.Equal(t, "faults", testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{Checkpoint: kept}))(t).Faults, []lethe.Fault{})
		erased := f.column(`SELECT subject FROM lethe_ledger WHERE cause = 'erasure'`)
		testkit.Equal(t, "the expired erasure's receipt", testkit.Must(f.log.Erase(f.ctx, lethe.Who{Names: erased}, ""))(t).Seq, 2)
		f.isSound()
	})
}

func TestOnlyASignedNoticeExcusesAMissingFile(t *testing.T) {
	f := onPostgres(t).open()
	f.twoSegments()
	f.advance(time.Second)
	f.prune()
	for _, name := range slices.Concat(f.files(".leaves"), f.files(".ndjson.zst"), f.files("/notices/")[1:]) {
		path := filepath.Join(f.dir, "archive", name)
		testkit.Check(t, os.Rename(path, filepath.Join(f.dir, "aside")))
		if f.verify().OK || f.verifyArchive(f.log.PublicKey()).OK {
			t.Errorf("the loss of %s is not noticed", name)
		}
		testkit.Check(t, os.Rename(filepath.Join(f.dir, "aside"), path))
	}
	f.isSound()
}

func TestADryRunTellsOfEventsThatWouldExpireAtOnce(t *testing.T) {
	f := onPostgres(t).open()
	old := ana.does("user.login")
	old.ID, old.Time = "e1", start.AddDate(-1, 0, 0)
	f.append(old)
	f.keep(tenDays)
	testkit.Must(f.log.Checkpoint(f.ctx))(t)
	testkit.Equal(t, "a dry run", testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{DryRun: true}))(t).Expired, 1)
	testkit.Equal(t, "events that are left", len(f.search("action:user.login")), 1)
	testkit.Equal(t, "expired", f.prune().Expired, 1)
	// Nothing is left to compare it with.
	testkit.Equal(t, "appended again", f.append(old).Appended, 1)
	testkit.Equal(t, "appended a third time", f.append(old).Duplicates, 1)
	f.isSound()
}

func TestAStreamOutlastsItsFirstEvents(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(tenDays)
		f.segment(lethe.Event{Action: "opened", Stream: "long"}, lethe.Event{Action: "opened", Stream: "short"})
		f.segment(lethe.Event{Action: "changed", Stream: "long"})
		f.advance(7 * day)
		f.prune()
		for _, name := range []string{"long", "short"} {
			events, err := collect(f.log.ReadStream(f.ctx, name, 0))
			failsWith(t, err, lethe.ErrExpired)
			testkit.Equal(t, "events before the gap", len(events), 0)
		}
		testkit.Equal(t, "events after the gap", len(testkit.Must(collect(f.log.ReadStream(f.ctx, "long", 1)))(t)), 1)
		testkit.Equal(t, "the next version", testkit.Must(f.log.AppendStream(f.ctx, "short", 1, lethe.Event{Action: "closed"}))(t).StreamVersion, 2)
		f.isSound()
	})
}

func TestKeysStayWhileAnythingNeedsThem(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		var user string
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) (err error) {
			user, err = tx.NewSubject(ctx)
			return err
		}))
		byUser := lethe.Event{Action: "user.login"}.By(lethe.Party{ID: user, Name: "Dora Lind"})
		f.keep(tenDays)
		f.segment(ana.does("member.joined"), ben.does("user.login"), cleo.does("user.login"), byUser)
		f.advance(9 * day)
		f.append(lethe.Event{Action: "mail.sent", Data: []byte(`{"to":"ben@example.org"}`)}, lethe.Event{Action: "mail.sent", Data: []byte(`{"to":"x@example.org"}`)})
		byID := lethe.Event{Action: "user.seen"}.By(lethe.Party{ID: cleo.id})
		// Cleo comes back after the search for her, and before the lock.
		came := f.archive.before("put", ".leaves", func() { f.append(byID) })
		pruned := f.prune()
		testkit.Equal(t, "she came", came.Load(), true)
		// Ben's id is named no more, and his address has a subject of its own.
		testkit.Equal(t, "subjects that expired", pruned.ExpiredSubjects, 1)
		f.append(byUser)
		shows(t, f.text(""), ben.email, cleo.id, "Dora Lind")
		hides(t, f.text(""), lethe.Redacted)
		testkit.Equal(t, "members", f.column(`SELECT name FROM members`), []string{ana.name})
		f.isSound()
	}, members)
}

func TestReadsGoOnWhileFilesGo(t *testing.T) {
	again := ana.does("user.login")
	again.ID, again.Time = "e1", start
	for name, read := range map[string]func(*fixture){
		"search": func(f *fixture) { testkit.Equal(f.t, "events", len(f.search("action:member.joined")), 1) },
		"verify": func(f *fixture) { testkit.Equal(f.t, "faults", f.verify().Faults, []lethe.Fault{}) },
		"archive only": func(f *fixture) {
			testkit.Equal(f.t, "faults", f.verifyArchive(f.log.PublicKey()).Faults, []lethe.Fault{})
		},
		"inclusion":   func(f *fixture) { failsWith(f.t, testkit.ErrOf(f.log.ProveInclusion(f.ctx, 2)), lethe.ErrExpired) },
		"consistency": func(f *fixture) { testkit.Must(f.log.ProveConsistency(f.ctx, 1))(f.t) },
		"append":      func(f *fixture) { testkit.Equal(f.t, "appended", f.append(again).Appended, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			f := onPostgres(t).open()
			f.append(again)
			f.twoSegments()
			f.advance(time.Second)
			reader := f.open()
			expired := f.archive.before("get", "/data/", func() { f.prune() })
			read(reader)
			testkit.Equal(t, "the files went during the read", expired.Load() && f.info().Expired > 0, true)
		})
	}
}

func TestExpiryYieldsToAChangeThatOvertakesIt(t *testing.T) {
	longer := func(f *fixture) { f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: lethe.Year}) }
	for name, change := range map[string]func(*fixture){
		"longer period":    longer,
		"no period":        func(f *fixture) { f.keep(lethe.Retention{Keep: lethe.Day}) },
		"hold on the log":  func(f *fixture) { f.hold(lethe.Who{}) },
		"hold on a person": func(f *fixture) { f.hold(ana.who()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := onPostgres(t).open()
			f.twoSegments()
			f.advance(time.Second)
			changed := f.archive.before("put", ".leaves", func() { change(f.open()) })
			testkit.Equal(t, "expired", f.prune().Expired, 0)
			testkit.Equal(t, "it was changed", changed.Load(), true)
			shows(t, f.text(""), ana.values()...)
			f.isSound()
		})
	}
	t.Run("between two rounds", func(t *testing.T) {
		f := onPostgres(t).open()
		f.keep(lethe.Retention{Keep: lethe.Day})
		var ends []int64
		for range 17 {
			ends = append(ends, f.segment(ana.does("user.login")))
		}
		f.advance(30 * day)
		f.keep(tenDays)
		f.archive.before("put", "/notices/", func() { longer(f.open()) })
		testkit.Equal(t, "expired", f.prune().Expired, ends[15])
	})
}

func TestExpiryIsFinishedAfterAFailureAtAnyStep(t *testing.T) {
	site := onPostgres(t)
	process := site.open()
	for nth, failed := int64(2), true; failed; nth++ {
		f := process.in(fmt.Sprint("log", nth))
		f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day, ContextKeep: 9 * lethe.Day})
		first := f.segment(ana.does("user.login"))
		f.advance(9 * day)
		f.append(ben.does("user.login"))
		hasFailed := f.archive.failFrom(nth/2, nth%2 == 1)
		_, _ = f.tryPrune()
		failed = hasFailed()
		f.archive.mend()
		testkit.Equal(t, "faults after the failure", f.verify().Faults, []lethe.Fault{})
		testkit.Equal(t, "faults in the archive", f.verifyArchive(f.log.PublicKey()).Faults, []lethe.Fault{})
		f.prune()
		testkit.Equal(t, "expired", f.info().Expired, first)
		f.isUnknown(ana)
		testkit.Equal(t, "data files, which are those of the later segments", len(f.files(f.info().ID+"/1/data/")), 2*(f.verify().Segments-1))
		hides(t, f.findings(), "erasure_pending", "notice_unsent")
		f.isSound()
	}
}

func TestUpkeepVisitsAnIdleLogOnlyWhenSomethingExpires(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		settle := func() {
			for range 5 {
				if len(testkit.Must(f.store.DueForUpkeep(f.ctx))(t)) == 0 {
					return
				}
				testkit.Must(f.log.Upkeep(f.ctx))(t)
			}
			t.Fatal("the log is still due")
		}
		f.keep(lethe.Retention{Keep: 100 * lethe.Day, ArchiveKeep: 150 * lethe.Day, ContextKeep: 30 * lethe.Day})
		f.append(ana.does("user.login"))
		settle()
		for _, step := range []struct {
			after time.Duration
			done  func() bool
		}{
			{30*day + 12*time.Hour, func() bool { return len(f.search("context.ip:"+ana.ip)) == 0 }},
			{102 * day, func() bool { return f.info().Pruned == 2 }},
			{150 * day, func() bool { return f.info().Expired == 2 }},
		} {
			if f.elapsed.Store(int64(step.after - time.Second)); step.after == 30*day+12*time.Hour {
				testkit.Equal(t, "logs that are due early", len(testkit.Must(f.store.DueForUpkeep(f.ctx))(t)), 0)
			} else if step.after == 150*day {
				settle()
			}
			testkit.Equal(t, "done early", step.done(), false)
			f.advance(time.Second)
			settle()
			testkit.Equal(t, "done after "+step.after.String(), step.done(), true)
		}
		f.isSound()
	})
}
