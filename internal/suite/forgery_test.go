package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAnEpochChangedWhileALogOpensDoesNotHideARollback(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		restore := f.backUpClosed()
		f = f.open()
		f.erase(ana.ID)
		f.close()
		restore()

		f.exec("UPDATE lethe_heads SET epoch = 2")
		store, err := f.tryOpen()
		testkit.Check(t, err)
		failsSaying(t, testkit.ErrOf(store.Log(f.ctx, logName)), "began this epoch")
		f.exec("UPDATE lethe_heads SET epoch = 1")
		f.changesNothing(func() {
			log, err := store.Log(f.ctx, logName)
			testkit.Check(t, err)
			failsSaying(t, testkit.ErrOf(collect(f.ctx, log, lethe.Query{})), "behind its archive")
			failsSaying(t, testkit.ErrOf(log.Append(f.ctx, by(ben))), "behind its archive")
			failsSaying(t, testkit.ErrOf(log.Checkpoint(f.ctx)), "behind its archive")
			testkit.Check(t, store.Close())
		})
	})
}

func TestADatabaseIsRefusedOnceItsArchiveHasALaterEpoch(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(4)
		f.close()
		name := f.files(checkpointFile)[0]
		later := filepath.Join(f.archiveDir(), strings.Replace(name, "/1/", "/2/", 1))
		testkit.Check(t, os.MkdirAll(filepath.Dir(later), 0o700))
		testkit.Check(t, os.WriteFile(later, f.readFile(name), 0o600))

		f = f.open()
		f.refusesReadsAndWrites()
		failsSaying(t, new(f.firstFault(f.verify())), "later epoch")
	})
}

func TestAForgedLedgerRowEarnsNoReceipt(t *testing.T) {
	eachCase(t, map[string]int64{"another's erasure": 3, "another event": 1, "no event": 9}, func(t *testing.T, f *fixture, seq int64) {
		f.append(by(ana), by(ben))
		f.erase(ben.ID)
		subject := f.subject(ana.ID)
		f.exec("INSERT INTO lethe_ledger VALUES (1, $1, 'erasure', $2)", subject, seq)
		f.reopen()
		for _, name := range []string{ana.ID, subject} {
			testkit.Equal(t, "the event named", errorAs[*lethe.Fault](t, testkit.ErrOf(f.log.Erase(f.ctx, who(name), ""))).Seq, seq)
		}
		testkit.Equal(t, "verification passes", f.verify().OK, false)

		f.exec("DELETE FROM lethe_ledger WHERE subject = $1", subject)
		f.reopen()
		testkit.Equal(t, "the erasure's event", f.erase(ana.ID).Seq, 4)
		f.hides("a search", f.readable(), valuesOf(ana)...)
	})
}

func TestVerifyFindsForgedTimesOfAnErasure(t *testing.T) {
	const never = 9_000_000_000_000_000
	late := fmt.Sprintf("UPDATE lethe_late SET erased_at = %d, late_until = %[1]d;", never)
	erasure := fmt.Sprintf("UPDATE lethe_erasures SET erased_at = %d, late_until = %[1]d;", never)
	type forgery struct{ statements, fault string }
	eachCase(t, map[string]forgery{
		"the late hashes": {late, "a late window"},
		"the erasure":     {erasure, "the row of an erasure"},
		"both alike":      {late + erasure, "the row of an erasure"},
	}, func(t *testing.T, f *fixture, c forgery) {
		f.append(by(ana))
		subject := f.subject(ana.ID)
		receipt := f.erase(ana.ID)
		f.exec(c.statements)
		f.reopen()
		testkit.Contains(t, fmt.Sprintf("%+v", f.verify().Faults), c.fault)
		testkit.Equal(t, "the receipt", f.erase(subject), receipt)
	})
}

func TestAnAddedIDOrAFormatsNameCannotCarryAPersonOrAMarker(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		event := lethe.Event{Action: "a", Data: jsonf(`{}`)}
		draft := testkit.Must(lethe.NewDraft(event))(t)
		f.changesNothing(func() {
			for _, text := range []string{ana.Email, "[sealed:9.9]"} {
				testkit.Equal(t, "the field refused", errorAs[*lethe.EventError](t, testkit.ErrOf(f.log.AppendDrafts(f.ctx, draft.WithID(text)))).Field, "id")
				testkit.Equal(t, "the field refused", errorAs[*lethe.EventError](t, testkit.ErrOf(lethe.NewFormat(text).Draft(event))).Field, "format")
			}
		})
		testkit.Must(f.log.AppendDrafts(f.ctx, draft.WithID("Line-17")))(t)
		testkit.Equal(t, "the id", f.event(1).ID, "Line-17")
	})
}
