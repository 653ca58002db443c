package suite

import (
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

const original = `{"id":"7f3c9a","source":"billing","action":"member.invited","time":"2026-01-01T09:30:00.000000001Z",` +
	`"actor":{"id":"u_ana","name":"Ana Müller","email":"ana@example.org"},"targets":[{"email":"ben@example.org"}],` +
	`"context":{"ip":"203.0.113.7","port":443},"data":{"role":"viewer","seats":[1,2],"ana@example.org":{"a":1,"b":2}}}`

const reordered = `{ "data": {"ana@example.org": {"b": 2, "a": 1}, "seats": [1, 2], "role": "\u0076iewer"},
	"context": {"port": 443, "ip": "203.0.113.7"}, "targets": [{"email": "ben@example.org"}],
	"actor": {"email": "ana@example.org", "name": "Ana Müller", "id": "u_ana"},
	"time": "2026-01-01T10:30:00.000000001+01:00", "action": "member.invited", "source": "billing", "id": "7f3c9a" }`

func altered(from, to string) string { return strings.Replace(original, from, to, 1) }

func eraseAna(f *fixture) { f.erase(ana.ID) }

func endLateWindow(f *fixture) {
	f.clock.advance(31 * day)
	f.reopen()
}

// afterwards is what may happen between an event and its repeat.
var afterwards = map[string][]func(*fixture){
	"at once":                        nil,
	"after reopening":                {(*fixture).reopen},
	"after a prune":                  {(*fixture).pruneAll},
	"after an erasure":               {eraseAna},
	"after an erasure and a prune":   {eraseAna, (*fixture).pruneAll},
	"after the late window":          {eraseAna, endLateWindow},
	"after the window and a prune":   {eraseAna, (*fixture).pruneAll, endLateWindow},
	"after the person has come back": {eraseAna, endLateWindow, func(f *fixture) { f.append(lethe.Event{Source: "billing", Action: "a", Actor: &ana}) }},
}

func TestARepeatAddsNothingWhateverItsSpelling(t *testing.T) {
	eachCase(t, afterwards, func(t *testing.T, f *fixture, steps []func(*fixture)) {
		testkit.Equal(t, "within one append", f.appendJSON(original, reordered), lethe.Appended{Appended: 1, Duplicates: 1, LastSeq: 1})
		for _, step := range steps {
			step(f)
		}
		// Not even a key or an alias: that would bring an erased person back.
		f.changesNothing(func() {
			for _, repeat := range []string{original, reordered} {
				testkit.Equal(t, "duplicates", f.appendJSON(repeat).Duplicates, 1)
			}
		})
	})
}

func TestTheSameIDWithOtherClearContentIsAnotherEvent(t *testing.T) {
	eachCase(t, afterwards, func(t *testing.T, f *fixture, steps []func(*fixture)) {
		f.appendJSON(original)
		for _, step := range steps {
			step(f)
		}
		for _, other := range []string{
			altered("7f3c9a", "7f3c9b"), altered("billing", "crm"), altered("invited", "removed"), altered("001Z", "002Z"),
			altered("viewer", "admin"), altered("[1,2]", "[2,1]"), altered(`"role":"viewer",`, ""), altered("ben@", "bea@"),
		} {
			testkit.Equal(t, "appended of "+other, f.appendJSON(other).Appended, 1)
		}
	})
}

func TestSealedValuesAreComparedToo(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.appendJSON(original)
		testkit.Equal(t, "with another name", f.appendJSON(altered("Müller", "Miller")).Appended, 1)
		f.pruneAll()
		testkit.Equal(t, "with another IP address", f.appendJSON(altered("113.7", "113.8")).Appended, 1)
		f.erase(ana.ID)
		testkit.Equal(t, "an erased value counts as equal", f.appendJSON(altered("113.7", "113.9")).Duplicates, 1)
	})
}

func TestAnErasedPersonsEventDoesNotSwallowSomeoneElses(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		event := oldEvents(1, 1)[0]
		f.append(event, by(admin))
		f.erase(ana.ID)
		event.Actor = &admin
		testkit.Equal(t, "appended", f.append(event).Appended, 1)
	})
}

func TestAnIDWithoutATimeIsMatchedAmongLiveEventsOnly(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		event := by(ana)
		event.ID = "7f3c9a"
		f.append(event)
		f.clock.advance(day)
		testkit.Equal(t, "duplicates a day later", f.append(event).Duplicates, 1)
		f.pruneAll()
		testkit.Equal(t, "appended after a prune", f.append(event).Appended, 1)
		f.erase(ana.ID)
		f.changesNothing(func() { testkit.Equal(t, "duplicates after an erasure", f.append(event).Duplicates, 1) })
	})
}

func TestEventsWithoutAnIDAreNeverDuplicates(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		event := byAt(ana, start)
		f.append(event, event)
		testkit.Equal(t, "the append", f.append(event), lethe.Appended{Appended: 1, LastSeq: 3})
		f.finds("id:"+f.event(2).ID, 2)
	})
}

func TestARepeatOfALateEventAddsNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana))
		f.erase(ana.ID)
		late := oldEvents(1, 1)
		testkit.Equal(t, "appended", f.append(late...).Appended, 1)
		testkit.Equal(t, "duplicates", f.append(late...).Duplicates, 1)
		endLateWindow(f)
		f.changesNothing(func() { testkit.Equal(t, "duplicates after the window", f.append(late...).Duplicates, 1) })
	})
}
