package suite

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/tree"
)

// fromEvent selects a column of another event's row.
func fromEvent(name string, seq int) string {
	return fmt.Sprintf("(SELECT %s FROM lethe_events WHERE seq = %d)", name, seq)
}

func TestVerifyNamesTheFirstBadEvent(t *testing.T) {
	type damage struct {
		statement string
		seq       int64
	}
	ofEvent2 := fromEvent("record", 2) + " LIKE '%' || subject || '%'"
	change := func(assignment string) damage {
		return damage{"UPDATE lethe_events SET " + assignment + " WHERE seq IN (4, 6)", 4}
	}
	eachCase(t, map[string]damage{
		"a clear value":   change(`record = replace(record, 'opened', 'closed')`),
		"a sealed value":  change(`record = replace(record, '"box":"', '"box":"AAAA')`),
		"recording time":  change(`record = replace(record, '"recorded_at":"2026', '"recorded_at":"2025')`),
		"white space":     change(`record = record || ' '`),
		"no record":       change(`record = ''`),
		"search terms":    change("terms = " + fromEvent("terms", 1)),
		"no search terms": change("terms = substr(terms, 1, 0)"),
		"time column":     change("event_time = event_time + 1"),
		"id column":       change("id_hash = 7"),
		"party column":    change("party_hash = 7"),
		"log column":      change("log = 2"),
		"seq column":      change("seq = seq + 100"),
		"prune column":    change("prunes_through = 2"),
		"tag column":      change("tag = 7"),
		"a removed row":   {"DELETE FROM lethe_events WHERE seq IN (4, 6)", 4},
		"the first row":   {"DELETE FROM lethe_events WHERE seq = 1", 1},
		"a cut tail":      {"DELETE FROM lethe_events WHERE seq >= 7", 7},
		"every row":       {"DELETE FROM lethe_events", 1},
		"an added row":    {"INSERT " + copyRow(9, "NULL"), 9},
		"swapped rows": {`UPDATE lethe_events SET place = -place WHERE seq IN (4, 6);
			UPDATE lethe_events SET place = -place + 10 - 2 * seq, seq = 10 - seq WHERE place < 0`, 4},
		"a removed alias": {"DELETE FROM lethe_aliases WHERE own = 1 AND " + ofEvent2, 2},
		"a changed alias": {"UPDATE lethe_aliases SET hash = hash || 'x' WHERE own = 0 AND " + ofEvent2, 2},
	}, func(t *testing.T, f *fixture, d damage) {
		f.fill(8)
		f.checkpoint()
		f.tamper(d.statement)
		report := f.verify()
		if f.firstFault(report).Seq != d.seq {
			t.Errorf("the first fault is not of event %d: %+v", d.seq, report.Faults)
		}
	})
}

func TestVerifyNamesAnAddressThatNoLongerLeadsToItsSubject(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		f.checkpoint()
		f.exec("DELETE FROM lethe_aliases WHERE kind = 'address'")
		f.reopen()
		f.finds("actor:" + ana.Email)
		failsSaying(t, new(f.firstFault(f.verify())), "an alias was removed")
	})
}

func TestVerifyNamesATailThatWasCutTogetherWithItsHead(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(5)
		restore := f.backUp()
		f.fill(3)
		kept := f.checkpoint()
		restore()
		testkit.Equal(t, "the event named", f.firstFault(f.verify()).Seq, 6)

		// Whoever can also reach the archive is caught by a checkpoint kept elsewhere.
		f.removeFile(f.files(checkpointFile)[0])
		testkit.Equal(t, "the event named", f.firstFault(testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{Checkpoint: kept}))(t)).Seq, 6)
	})
}

func TestAnHonestAppendDoesNotBlessAChangedHead(t *testing.T) {
	eachCase(t, map[string]string{
		"size": "size = size - 1", "period": "keep_seconds = 86400", "pruned": "pruned = 1", "token": "token = 7",
	}, func(t *testing.T, f *fixture, assignment string) {
		f.fill(6)
		f.exec("UPDATE lethe_heads SET " + assignment)
		f.changesNothing(func() {
			failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, by(ana))), lethe.ErrDamaged, "head")
			failsWith(t, testkit.ErrOf(f.log.Checkpoint(f.ctx)), lethe.ErrDamaged, "head")
			failsWith(t, f.tryPrune(), lethe.ErrDamaged, "head")
		})
		testkit.Contains(t, f.firstFault(f.verify()).Problem, "head")
	})
}

func TestVerifyTellsAFaultFromAnErasure(t *testing.T) {
	type forgery struct {
		forge func(f *fixture)
		words string
	}
	eachCase(t, map[string]forgery{
		"a lost key put in the ledger": {func(f *fixture) {
			subject := f.subject(ben.ID)
			f.loseKey(subject)
			f.exec("INSERT INTO lethe_ledger SELECT log, $1, cause, seq FROM lethe_ledger", subject)
		}, "ledger"},
		"an emptied ledger": {func(f *fixture) { f.exec("DELETE FROM lethe_ledger") }, "ledger"},
		"a key put back": {func(f *fixture) {
			f.exec("UPDATE lethe_keys SET wrapped = (SELECT wrapped FROM backup_lethe_keys b WHERE b.subject = lethe_keys.subject AND b.purpose = lethe_keys.purpose)")
			f.hides("a search", f.open().readable(), valuesOf(ana)...)
		}, "key is back"},
		"a missing notice": {func(f *fixture) { f.removeFile(f.files(erasureNoticeFile)[0]) }, "missing"},
	}, func(t *testing.T, f *fixture, c forgery) {
		f.fill(2)
		f.backUp()
		f.erase(ana.ID)
		c.forge(f)
		testkit.Contains(t, f.firstFault(f.verify()).Problem, c.words)
	})
}

// twoSegments prunes events 1 to 3, and then 4 to 8.
func (f *fixture) twoSegments() {
	f.t.Helper()
	f.readyToPrune(3)
	f.prune()
	f.fill(3)
	f.append(by(admin))
	f.checkpoint()
	testkit.Equal(f.t, "the second prune", f.prune(), lethe.Pruned{Pruned: 5, Segments: 1})
}

func TestVerifyNamesAFileWithAFlippedByte(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(2)
		f.prune()
		f.erase(ana.ID)
		for _, kind := range []string{recordsFile, indexFile, manifestFile, pruneNoticeFile, checkpointFile, erasureNoticeFile} {
			name := f.files(kind)[0]
			size := len(f.readFile(name))
			// The last bytes of a note are base64's spare bits, its padding and a newline.
			places := []int{size - 1, size - 2, size - 3}
			for at := 0; at < size; at += size/16 + 1 {
				places = append(places, at)
			}
			for _, at := range places {
				f.archive.onGet(name, func(content []byte) ([]byte, error) { return flipped(content, at), nil })
				testkit.Equal(t, fmt.Sprint("the file named for byte ", at), f.firstFault(f.verifyArchive()).File, name)
			}
			testkit.Equal(t, "the file named with the database", f.firstFault(f.verify()).File, name)
		}
	})
}

func TestVerifyNamesAMissingFile(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		names := []string{f.files(pruneNoticeFile)[0]}
		for _, kind := range []string{recordsFile, indexFile, manifestFile} {
			names = append(names, f.files(kind)...)
		}
		for _, name := range names {
			content := f.readFile(name)
			f.removeFile(name)
			testkit.Equal(t, "the file named", f.firstFault(f.verify()).File, name)
			testkit.Equal(t, "the file named by the archive alone", f.firstFault(f.verifyArchive()).File, name)
			testkit.Check(t, f.archive.Put(f.ctx, name, bytes.NewReader(content), int64(len(content))))
		}
		f.verifies()
	})
}

func TestASearchFailsRatherThanSkipADamagedSegment(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		name := f.files(recordsFile)[0]
		f.replaceFile(name, flipped(f.readFile(name), 40))
		failsWith(t, testkit.ErrOf(collect(f.ctx, f.open().log, lethe.Query{})), lethe.ErrDamaged, name)
	})
}

func TestVerifyNamesARemovedPruneEvent(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		f.tamper("DELETE FROM lethe_events WHERE seq = 5")
		testkit.Equal(t, "the event named", f.firstFault(f.verify()).Seq, 5)
	})
}

func TestAPruneEventWrittenWithoutTheSigningKeyAccountsForNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(3)
		f.prune()
		f.fill(3)
		forged := strings.NewReplacer(`"seq":5`, `"seq":9`, `"first":1`, `"first":4`, `"last":3`, `"last":7`).Replace(f.record(5))
		// The triggers are left on: this is all that they ask for.
		tx := testkit.Must(f.sql().BeginTx(f.ctx, nil))(t)
		testkit.Must(tx.ExecContext(f.ctx, setGuard(9)))(t)
		testkit.Must(tx.ExecContext(f.ctx, "INSERT INTO lethe_events ("+eventColumns+`)
			SELECT place + 4, log, 9, event_time, id_hash, party_hash, 7, tag, terms, $1 FROM lethe_events WHERE seq = 5`, forged))(t)
		testkit.Must(tx.ExecContext(f.ctx, "DELETE FROM lethe_events WHERE seq IN (4, 6, 7); DELETE FROM lethe_prune_guard"))(t)
		testkit.Check(t, tx.Commit())

		report := f.verify()
		testkit.Equal(t, "the first event named", f.firstFault(report).Seq, 4)
		testkit.Contains(t, fmt.Sprintf("%+v", report.Faults), "Seq:9 File: Problem:it is a prune event")
		failsWith(t, testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{})), lethe.ErrDamaged)
	})
}

func TestAfterAPruneOf1To100VerifyPassesAndThenNames101(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(100)
		testkit.Equal(t, "pruned", f.prune().Pruned, 100)
		f.verifies()
		f.tamper("DELETE FROM lethe_events WHERE seq = 101")
		testkit.Equal(t, "the event named", f.firstFault(f.verify()).Seq, 101)
		testkit.Equal(t, "the event named to a new reader", f.firstFault(f.open(readOnly).verify()).Seq, 101)
	})
}

func TestChangingThePeriodAfterAPruneRaisesNoAlarm(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.twoSegments()
		for _, period := range []lethe.Period{7 * lethe.Year, 0, lethe.Day} {
			f.keep(period)
			f.verifies()
		}
	})
}

func TestASegmentWithEventsYoungerThanItsPeriodRaisesAnAlarm(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.readyToPrune(backlog)
		f.archive.fail(archiveStep{manifestFile, true})
		failsWith(t, f.tryPrune(), errOutage)
		f.archive.mend()

		// Only the holder of the signing key could have pruned too early.
		origin := testkit.Must(tree.NewVerifier(f.log.PublicKey()))(t).Origin
		signer := testkit.Must(tree.NewSigner(origin, (*[seal.KeySize]byte)(f.key(seal.PurposeSigning, ""))))(t)
		name := f.files(manifestFile)[0]
		var manifest segment.Manifest
		testkit.Check(t, signer.Open(f.readFile(name), &manifest))
		manifest.Keep = lethe.Year
		f.replaceFile(name, testkit.Must(signer.Sign(manifest))(t))

		fault := f.firstFault(f.verifyArchive())
		testkit.Equal(t, "the place named", lethe.Fault{Seq: fault.Seq, File: fault.File}, lethe.Fault{Seq: 1, File: name})
		testkit.Contains(t, fault.Problem, "younger than the period")
		failsWith(t, f.tryPrune(), lethe.ErrDamaged, "younger than the period")
		f.deletedNothing()
	})
}

func TestVerifyingTheArchiveNeedsOnlyItAndThePublicKey(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		f.erase(ana.ID)
		kept, stranger := f.checkpoint(), f.elsewhere().open()
		stranger.fill(1)
		f.close()
		testkit.Check(t, os.Remove(f.masterKeyPath()))
		f.exec("DROP TABLE lethe_events")

		verify := func(key string, checkpoint []byte) lethe.Report {
			return testkit.Must(lethe.VerifyArchive(f.ctx, f.archive, lethe.VerifyOptions{PublicKey: key, Checkpoint: checkpoint}))(t)
		}
		report := verify(f.log.PublicKey(), kept)
		f.passes(report)
		testkit.Equal(t, "events and segments", [2]int64{report.Events, int64(report.Segments)}, [2]int64{8, 2})
		testkit.Equal(t, "passes with another key", verify(stranger.log.PublicKey(), nil).OK, false)
		testkit.Equal(t, "passes with another log's checkpoint", verify(f.log.PublicKey(), stranger.checkpoint()).OK, false)
		failsWith(t, testkit.ErrOf(lethe.VerifyArchive(f.ctx, f.archive, lethe.VerifyOptions{})), lethe.ErrInvalid, "public key")
	})
}
