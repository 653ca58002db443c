package suite

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

const subjectKeys = "lethe_keys WHERE subject <> ''"

func TestASubjectHasOneKeyStoredOnlyWrapped(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana), by(ana))
		f.reopen()
		f.append(by(lethe.Party{ID: ana.ID}))
		f.pruneAll()
		testkit.Equal(t, "keys", f.count(subjectKeys), 1)

		subject, stored := f.subject(ana.ID), f.storedBytes()
		if !bytes.Contains(stored, f.wrappedKey(seal.PurposeSubject, subject)) {
			t.Fatal("the dump lacks the wrapped key, so it would not show a bare one")
		}
		master := testkit.Must(base64.StdEncoding.DecodeString(string(testkit.Must(os.ReadFile(f.masterKeyPath()))(t))))(t)
		for _, key := range [][]byte{f.key(seal.PurposeSubject, subject)[:], f.key(seal.PurposeSigning, "")[:], master} {
			f.hides("the store", stored, hex.EncodeToString(key), base64.RawStdEncoding.EncodeToString(key))
			testkit.Equal(t, "a bare key is stored", bytes.Contains(stored, key), false)
		}
	})
}

func TestFiftyFirstEventsFromTwoProcessesMakeOneKeyAndAllOpen(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		half := order{Append: slices.Repeat([]lethe.Event{by(ana)}, 25)}
		f.race(half, half)

		testkit.Equal(t, "keys", f.count(subjectKeys), 1)
		f.finds("actor:"+ana.Email, span(1, 50)...)
		subject := f.subject(ana.ID)
		for _, event := range f.search("") {
			testkit.Equal(t, "actor", [2]string{event.Actor.Name, event.Actor.Subject}, [2]string{ana.Name, subject})
		}
		f.verifies()
	})
}

type keyFault struct {
	cause func(f *fixture, subject string)
	want  error
	state lethe.SubjectState
}

var keyFaults = map[string]keyFault{
	"missing": {func(f *fixture, subject string) { f.loseKey(subject) }, lethe.ErrKeyLost, lethe.SubjectLost},
	"zeroed": {func(f *fixture, subject string) {
		f.setWrappedKey(subject, make([]byte, len(f.wrappedKey(seal.PurposeSubject, subject))))
	}, lethe.ErrKeyLost, lethe.SubjectLost},
	"corrupt": {func(f *fixture, subject string) { f.corruptKey(subject) }, lethe.ErrDamaged, lethe.SubjectDamaged},
	"another subject's": {func(f *fixture, subject string) {
		f.setWrappedKey(subject, f.wrappedKey(seal.PurposeSubject, f.subject(ben.ID)))
	}, lethe.ErrDamaged, lethe.SubjectDamaged},
}

func TestWithoutALiveSubjectsKeyAppendsAndPrunesFailAndWriteNothing(t *testing.T) {
	eachCase(t, keyFaults, func(t *testing.T, f *fixture, fault keyFault) {
		f.readyToPrune(2)
		fault.cause(f, f.subject(ana.ID))
		f.reopen()

		f.changesNothing(func() {
			failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, by(admin), by(ana))), fault.want)
			failsWith(t, testkit.ErrOf(f.log.Prune(f.ctx, lethe.PruneOptions{})), fault.want)
		})
		testkit.Equal(t, "state", f.person(ana.ID).Subjects[0].State, fault.state)
		testkit.Equal(t, "the event named", f.firstFault(f.verify()).Seq, 1)
		testkit.Equal(t, "someone else's append", f.append(by(ben)).Appended, 1)

		f.erase(ana.ID)
		f.verifies()
	})
}

// An event sealed under a key that only this process remembers would be
// acknowledged, and unreadable from the start.
func TestAnAppendFailsAlsoWhenTheMissingKeyIsStillCached(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		f.loseKey(f.subject(ana.ID))
		f.changesNothing(func() { failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, by(ana))), lethe.ErrKeyLost) })
	})
}

func TestAWrongOrMissingMasterKeyFailsAtOpenAndNoneIsMade(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		f.close()
		right := testkit.Must(os.ReadFile(f.masterKeyPath()))(t)

		f.changesNothing(func() {
			testkit.Check(t, os.Remove(f.masterKeyPath()))
			failsWith(t, testkit.ErrOf(f.tryOpen()), lethe.ErrWrongMasterKey, "master key is missing")
			failsWith(t, testkit.ErrOf(os.Stat(f.masterKeyPath())), fs.ErrNotExist)
			unset := func(o *lethe.Options) { o.MasterKey = masterkey.Env("LETHE_SUITE_UNSET") }
			failsWith(t, testkit.ErrOf(f.tryOpen(unset)), lethe.ErrWrongMasterKey, "LETHE_SUITE_UNSET")

			for _, wrong := range []string{strings.Repeat("5a", 32), "half a key", ""} {
				testkit.Check(t, os.WriteFile(f.masterKeyPath(), []byte(wrong), 0o600))
				_, err := f.tryOpen()
				failsWith(t, err, lethe.ErrWrongMasterKey, "master key")
				f.hides("the error", fmt.Append(nil, err), "5a5a5a5a", "half a key")
			}
		})
		testkit.Check(t, os.WriteFile(f.masterKeyPath(), right, 0o600))
		testkit.Equal(t, "name", f.open().event(1).Actor.Name, ana.Name)
	})
}

func TestAPageTellsErasedLostCorruptAndHealthyApart(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for _, id := range []string{"erased", "lost", "corrupt", "healthy"} {
			f.append(by(lethe.Party{ID: id}))
		}
		f.erase("erased")
		f.loseKey(f.subject("lost"))
		f.corruptKey(f.subject("corrupt"))
		f.reopen()

		type reading struct {
			seq                              int64
			id                               string
			erased, keyLost, marked, damaged bool
		}
		var got []reading
		for event, err := range f.log.Search(f.ctx, lethe.Query{OldestFirst: true, Limit: 4}) {
			r := reading{event.Seq, "", event.Erased, event.KeyLost, bytes.Contains(event.JSON, []byte(`"key_lost":true`)), errors.Is(err, lethe.ErrDamaged)}
			if err == nil {
				r.id = event.Actor.ID
			}
			got = append(got, r)
		}
		testkit.Equal(t, "the page", got, []reading{
			{seq: 1, id: lethe.Redacted, erased: true},
			{seq: 2, id: lethe.Redacted, keyLost: true, marked: true},
			{seq: 3, damaged: true},
			{seq: 4, id: "healthy"},
		})
	})
}

// Every planted value holds one of these.
var plantedMarks = []string{"planted", "203.0.113.", "2001:db8:", "918273645546"}

const plantedEvent = `{"id":"from planted-in-id@example.org","action":"member.invited","time":"2025-01-01T00:00:00Z",` +
	`"actor":{"id":"planted-id","login":"planted-login","name":"Zoë Plantedname","email":"planted-actor@example.org",` +
	`"personal":{"planted-key":["planted-value",918273645546]},"badge":"Zoë Plantedname's"},` +
	`"targets":[{"type":"user","id":918273645546,"name":"Yusuf Plantedtarget"},{"type":"robot","email":"planted-robot@example.org"},` +
	`{"type":"project","id":"p_9","name":"Notes of Zoë Plantedname"}],` +
	`"context":{"ip":"203.0.113.7","user_agent":"planted-agent/1.0"},"outcome":"sent to planted-outcome@example.org",` +
	`"data":{"to":"Write to PLANTED-Stranger@Example.org today","planted-in-key@example.org":true,"Yusuf Plantedtarget":1,` +
	`"deep":[{"note":"asked for by zoë plantedname"}],"owner":"planted-id","via":"203.0.113.8","hop":"[2001:db8::7]:443","plan":"visible-plan"}}`

func TestPlantedValuesAreInNoFileAndNoDump(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.appendJSON(plantedEvent)
		foreign := lethe.Event{Action: "file.read", Data: jsonf(`{"verb":"visible-verb","path":"/home/planted-path","size":918273645546}`)}
		testkit.Must(f.log.AppendDrafts(f.ctx, testkit.Must(lethe.NewFormat("files", "verb").Draft(foreign))(t)))(t)
		f.append(by(lethe.Party{ID: "planted-leaver"}))
		testkit.Must(f.log.Erase(f.ctx, who("planted-leaver"), "a planted reason"))(t)
		testkit.Contains(t, string(f.readable()), "planted-agent", "planted-path", "a planted reason")

		for _, phase := range []func(){func() {}, f.pruneAll, f.close} {
			phase()
			stored := f.storedBytes()
			f.hides("the store", stored, plantedMarks...)
			for _, safe := range []string{"visible-plan", "visible-verb"} {
				testkit.Equal(t, safe+" is in the clear", bytes.Contains(stored, []byte(safe)), true)
			}
		}
	})
}

func TestErasingEveryoneAnEventNamesHidesEveryPlantedValue(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.appendJSON(plantedEvent)
		f.erase("planted-login", "918273645546", "planted-robot@example.org", "planted-in-id@example.org",
			"planted-outcome@example.org", "planted-stranger@example.org", "planted-in-key@example.org")
		f.hides("a search", f.readable(), plantedMarks...)
		testkit.Contains(t, string(f.readable()), "visible-plan", "p_9")
	})
}

func TestPlantedValuesAreInNoError(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const address = "planted@example.org"
		var failures []error
		for _, text := range []string{
			`{"action":"mail ` + address + `"}`, `{"action":"a","source":"` + address + `"}`, `{"action":"a","` + address + `":1}`,
			`{"action":"a","actor":{"name":"Zoë Plantedname"}}`, `{"action":"a","time":"planted"}`, `{"action":"a","actor":"planted"}`,
			`{"action":"a","data":{"planted":1,"planted":2}}`, `{"action":"a","data":{"planted":planted}}`,
		} {
			failures = append(failures, testkit.ErrOf(lethe.ParseEvent([]byte(text))))
		}
		f.append(by(lethe.Party{ID: "planted-1", Email: address}), by(lethe.Party{ID: "planted-2", Email: address}))
		failures = append(failures,
			testkit.ErrOf(f.log.Erase(f.ctx, who(address), "planted")),
			testkit.ErrOf(f.log.Erase(f.ctx, who("planted-1", "planted-stranger"), "")),
			testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{Text: `actor:"` + address})),
			testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{Cursor: address})))
		f.corruptKey(f.event(1).Actor.Subject)
		f.refuse(databaseStep{"INSERT", "lethe_aliases", "true"})
		f.reopen()
		failures = append(failures,
			testkit.ErrOf(f.log.Append(f.ctx, by(lethe.Party{ID: "planted-1"}))),
			testkit.ErrOf(f.log.Append(f.ctx, by(lethe.Party{ID: "planted-3"}))),
			testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{})),
			new(f.firstFault(f.verify())))

		for i, err := range failures {
			if err == nil {
				t.Errorf("call %d did not fail", i+1)
			}
			f.hides("an error", fmt.Appendf(nil, "%v %#v", err, err), plantedMarks...)
		}
	})
}

func TestAnEnvelopeMovedToAnotherEventOrLogDoesNotOpen(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana), by(ana))
		subject, first, second := f.subject(ana.ID), f.record(1), f.record(2)
		graft := func(from string) string {
			return second[:strings.LastIndex(second, from)] + first[strings.LastIndex(first, from):]
		}
		// The row's tag would stop a search sooner, so the envelope is tried with the key itself.
		keys := record.Keys{subject: {Key: f.key(seal.PurposeSubject, subject)}}
		open := func(line string) error { return testkit.ErrOf(testkit.Must(record.Parse(line))(t).Open(keys)) }
		testkit.Check(t, open(first))
		failsWith(t, open(graft(`,"sealed":`)), seal.ErrOpen)
		failsWith(t, open(graft(`,"salt":`)), seal.ErrOpen)
		failsWith(t, open(strings.Replace(first, f.info().ID, f.in("other").info().ID, 1)), seal.ErrOpen)

		f.tamper("UPDATE lethe_events SET record = $1 WHERE seq = 2", graft(`,"salt":`))
		failsWith(t, testkit.ErrOf(collect(f.ctx, f.log, lethe.Query{})), lethe.ErrDamaged, "event 2")
	})
}
