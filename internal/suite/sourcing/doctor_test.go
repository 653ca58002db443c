package sourcing

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func codesOf(health lethe.Health) (codes []string) {
	for _, finding := range health.Findings {
		codes = append(codes, finding.Code)
	}
	return codes
}

func TestTheDoctorReportsTheLogsFigures(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies())
		testkit.Equal(t, "an empty log", f.doctor(), lethe.Health{OK: true, Findings: []lethe.Finding{}, Log: logName, CheckedAt: start})
		f.append(count("a"))
		last := f.pruneAll()
		prunedAt := f.now()
		f.advance(time.Hour)
		size := f.append(count("a")).LastSeq
		testkit.Must(f.log.Checkpoint(f.ctx))(t)
		health := f.doctor()
		testkit.Equal(t, "the checkpoint has no time", health.CheckpointAt.IsZero(), false)
		testkit.Equal(t, "the figures", health, lethe.Health{
			OK: true, Findings: []lethe.Finding{}, Log: logName, CheckedAt: f.now(), Events: size, OldestLive: prunedAt,
			Keep: lethe.Day, Pruned: last, PrunedAt: prunedAt, Checkpoint: size, CheckpointAt: health.CheckpointAt,
		})

		backdated := count("a")
		backdated.Time = start.Add(-100 * day)
		f.append(backdated)
		testkit.Equal(t, "the oldest live event, out of order", f.doctor().OldestLive, backdated.Time)
	})
}

func TestWithoutRepairTheDoctorChangesNothingAndQuotesNobody(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana, ben)
		f.loseKey(f.subject(ben))
		f.archive.failNext(erasureNoticeFile)
		testkit.Must(f.log.Erase(f.ctx, who(ana.id), ""))(t)
		f.archive.failNext(erasureNoticeFile) // a process that starts tries again
		f.leaveInInbox(cleo.joins())
		f.changesNothing(func() {
			health := f.doctor()
			testkit.Equal(t, "findings, the worst first", codesOf(health), []string{"key_lost", "erasure_pending", "inbox_waiting", "encrypt_disk"})
			hides(t, "the findings", testkit.Must(json.Marshal(health))(t), slices.Concat(ana.values(), ben.values(), cleo.values())...)
			reader := f.openReadOnly()
			testkit.Equal(t, "the findings of a read-only store", reader.doctor(), health)
			failsWith(t, testkit.ErrOf(reader.log.Doctor(f.ctx, lethe.DoctorOptions{Repair: true})), lethe.ErrReadOnly)
		})
	})
}

type keyFault struct {
	spoil func(*site, string)
	err   error
	code  string
}

var keyFaults = map[string]keyFault{
	"missing":         {(*site).loseKey, lethe.ErrKeyLost, "key_lost"},
	"does not unwrap": {(*site).corruptKey, lethe.ErrDamaged, "key_damaged"},
}

func TestABadKeyIsCriticalAndStopsPruningUntilItIsRestored(t *testing.T) {
	eachCase(t, keyFaults, func(t *testing.T, s *site, fault keyFault) {
		f := s.open(members())
		f.join(ana, ben)
		// None of the subject's events is live, or in the next prune.
		pruned, subject := f.pruneAll(), f.subject(ana)
		f.age()
		restore := f.backUp("lethe_keys")
		fault.spoil(s, subject)
		finding := f.diagnoses(lethe.SeverityCritical, fault.code)
		testkit.Equal(t, "subjects", finding.Subjects, []string{subject})
		testkit.Contains(t, finding.Fix, "lethe ", "acknowledge-loss")
		failsWith(t, f.tryPrune(), fault.err, subject)
		testkit.Equal(t, "OK after a repair", f.repair().OK, false)
		testkit.Equal(t, "pruned events", f.info().Pruned, pruned)

		restore()
		f.isSound()
		f.pruneAll()
		f.rebuildsTheSame()
		f.hasMembers(ana, ben)
	})
}

func TestAnAcknowledgedLossKeepsTheMarkAndLiftsTheRest(t *testing.T) {
	eachCase(t, keyFaults, func(t *testing.T, s *site, fault keyFault) {
		f := s.open(members())
		f.join(ana, ben)
		f.pruneAll()
		subject := f.subject(ana)
		failsWith(t, testkit.ErrOf(f.log.AcknowledgeLoss(f.ctx, []string{subject}, "")), lethe.ErrInvalid, "not lost")
		fault.spoil(s, subject)
		failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, ana.becomes("Ana Roth"))), fault.err)

		receipt := testkit.Must(f.log.AcknowledgeLoss(f.ctx, []string{subject}, "the backup is gone"))(t)
		testkit.Equal(t, "the event", f.event(receipt.Seq).Action, "lethe.loss_acknowledged")
		f.hasMembers(ana.erased(), ben)
		f.isSound()
		f.pruneAll()
		f.rebuildsTheSame()
		event := f.event(1)
		testkit.Equal(t, "lost, erased", [2]bool{event.KeyLost, event.Erased}, [2]bool{true, false})
		f.append(ana.becomes("Ana Roth"))
		f.hasMembers(ana.erased().called("Ana Roth"), ben)
		f.isSound()
	})
}

func TestTheDoctorTriesEveryKey(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open()
		var events []lethe.Event
		for n := range 1100 {
			events = append(events, person{id: fmt.Sprint("c", n)}.becomes("Someone"))
		}
		f.append(events...)
		subjects := f.rows("SELECT subject FROM lethe_keys WHERE purpose = 'subject'")
		ends := []string{subjects[0], subjects[len(subjects)-1]}
		f.corruptKey(ends[0])
		f.corruptKey(ends[1])
		testkit.Equal(t, "subjects", f.diagnoses(lethe.SeverityCritical, "key_damaged").Subjects, ends)
	})
}

func TestASubjectWhoseKeyAndAliasesAreBothGoneIsCritical(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(booked.New(Booking{Host: ana.id, Wish: "a window seat"}))
		f.exec("DELETE FROM lethe_keys WHERE purpose = 'subject'; DELETE FROM lethe_aliases")
		testkit.Equal(t, "the event is marked", f.event(1).KeyLost, true)
		testkit.Equal(t, "OK", f.doctor().OK, false)
	})
}

func TestAKeyThatIsBackIsCriticalUntilARepairDestroysItAgain(t *testing.T) {
	eachCase(t, map[string][]string{
		"the key":             {"lethe_keys"},
		"the aliases":         {"lethe_aliases"},
		"all but the erasure": {"lethe_keys", "lethe_aliases", "lethe_ledger", "lethe_erasures", "members"},
	}, func(t *testing.T, s *site, tables []string) {
		f := s.open(members())
		f.join(ana, ben)
		subject, restore := f.subject(ana), f.backUp(tables...)
		f.erase(ana)
		pruned := f.pruneAll()
		testkit.Equal(t, "the erasure event is archived", f.event(3).Archived, true)
		f.age()
		restore()
		finding := f.diagnoses(lethe.SeverityCritical, "key_resurrected")
		testkit.Equal(t, "the finding", [2]string{finding.Subjects[0], finding.Fix}, [2]string{subject, "lethe doctor --repair"})
		failsWith(t, f.tryPrune(), lethe.ErrDamaged, subject)
		testkit.Equal(t, "pruned events", f.info().Pruned, pruned)

		testkit.Equal(t, "repairs", len(f.repair().Repaired) > 0, true)
		testkit.Equal(t, "the name", decode(f, joined, 1).Value.Name, lethe.Redacted)
		f.hasMembers(ana.erased(), ben)
		f.isSound()
		f.pruneAll()
	})
}

func TestARepairFinishesPendingErasuresAndDrainsTheInbox(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		f.archive.failNext(erasureNoticeFile)
		testkit.Equal(t, "state", testkit.Must(f.log.Erase(f.ctx, who(ana.id), ""))(t).State, lethe.ReceiptPending)
		f.hasMembers(ana.erased())
		f.archive.failNext(erasureNoticeFile) // a process that starts tries again
		f.leaveInInbox(ben.joins())
		f.diagnoses(lethe.SeverityWarning, "erasure_pending")
		testkit.Equal(t, "findings", codesOf(f.repair()), []string{"encrypt_disk"})
		testkit.Equal(t, "notices", len(f.files(erasureNoticeFile)), 1)
		f.hasMembers(ana.erased(), ben)
		f.storeHides(ana.values()...)
	})
}

func TestADatabaseBehindItsArchiveIsCritical(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		f.close()
		restore := f.backUp(slices.DeleteFunc(f.tables(), func(name string) bool { return name == "lethe_logs" || name == "lethe_migrations" })...)
		f = f.open(members(), tallies())
		f.erase(ana)
		f.close()
		restore()
		store := testkit.Must(f.tryOpen(f.options(members(), tallies())))(t)
		f = &fixture{f.site, store, testkit.Must(store.Log(f.ctx, logName))(t)}
		f.diagnoses(lethe.SeverityCritical, "behind_archive")
		testkit.Equal(t, "OK after a repair", f.repair().OK, false)
		failsWith(t, f.tryRebuild(), lethe.ErrBehindArchive)
		failsWith(t, testkit.ErrOf(collect(f.log.ReadStream(f.ctx, ana.stream(), 0))), lethe.ErrBehindArchive)
	})
}

func TestRowsThatNoErasureCouldFindAreCriticalAndStopPruning(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(withHandler(members(), lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
			return tables.Exec("UPDATE members SET subject = email WHERE subject = $1", e.Subject)
		})))
		f.join(ana)
		testkit.Contains(t, f.diagnoses(lethe.SeverityCritical, "projection_unerasable").Message, "members.subject")
		f.age()
		err := f.tryPrune()
		failsSaying(t, err, "members", "subject")
		hides(t, "the error", err.Error(), ana.values()...)
		f.archiveHides(ana.values()...)
	})
}

func TestTheDoctorWarnsOfWhatIsOverdueAndNamesTheLog(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f = f.in("acme")
		f.append(count("a"))
		f.advance(time.Hour)
		testkit.Equal(t, "the fix", f.diagnoses(lethe.SeverityWarning, "checkpoint_overdue").Fix, "lethe --log acme checkpoint")
		f.advance(10 * day)
		f.age()
		testkit.Equal(t, "the fix", f.diagnoses(lethe.SeverityWarning, "prune_overdue").Fix, "lethe --log acme prune")
		f.pruneAll()
		testkit.Equal(t, "findings", codesOf(f.doctor()), nil)
	})
}

func TestTheDoctorWarnsOfAMasterKeyBesideTheDatabase(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		options := s.options(members())
		want := []string{"encrypt_disk"}
		if !s.isPostgres() {
			options.MasterKey = masterkey.File(filepath.Join(filepath.Dir(s.database), "master.key"))
			want = []string{"master_key_beside_database", "encrypt_disk"}
		}
		f := (&fixture{site: s, store: testkit.Must(s.tryOpen(options))(t)}).in(logName)
		health := f.doctor()
		testkit.Equal(t, "findings", codesOf(health), want)
		testkit.Equal(t, "OK", health.OK, true)
	})
}
