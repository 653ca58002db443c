package record_test

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
)

const (
	opening = `{"seq":7,"recorded_at":"2026-03-01T10:00:00Z",`
	shared  = `{"id":"e","action":"a","actor":{"id":"u_17","name":"Ana"},"targets":[{"id":"u_42"}],` +
		`"context":{"ip":"203.0.113.7","as":"u_42"},"data":{"role":"admin","note":"Ana did it"}}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(id string) *seal.Key { return new(seal.Key(sha256.Sum256([]byte(id)))) }

func live(subjects ...string) record.Keys {
	keys := record.Keys{}
	for _, id := range append(subjects, record.LogOwner) {
		keys[id] = record.KeyState{Key: keyOf(id)}
	}
	return keys
}

func with(keys record.Keys, subject string, state record.KeyState) record.Keys {
	keys[subject] = state
	return keys
}

var erased = record.KeyState{Erased: true}

func newSealer() *record.Sealer { return &record.Sealer{LogID: "L", LogKey: keyOf(record.LogOwner)} }

// sealWith takes a subject for each of the draft's people, and "" for an erased one.
func sealWith(sealer *record.Sealer, d *draft.Draft, subjects ...string) string {
	owners := make([]seal.Owner, len(subjects))
	for i, id := range subjects {
		if id != "" {
			owners[i] = seal.Owner{ID: id, Key: keyOf(id)}
		}
	}
	sealed := must(sealer.Seal(d, owners))
	return sealed.Line(record.Stamp{LogID: "L", Seq: 7, RecordedAt: "2026-03-01T10:00:00Z"})
}

func lineOf(event string, subjects ...string) string {
	return sealWith(newSealer(), must(draft.Parse([]byte(event))), subjects...)
}

func open(line string, keys record.Keys) (*record.Opened, error) {
	return must(record.Parse(line)).Open(keys)
}

func ownersOf(line string) (owners []string) {
	for _, envelope := range must(record.Parse(line)).Envelopes {
		owners = append(owners, strings.Join(envelope.Owners, "+"))
	}
	return owners
}

func TestRecordHoldsNothingPersonal(t *testing.T) {
	const want = `{"id":"e","action":"a","actor":{"id":"[sealed:0.0]","name":"[sealed:0.1]","subject":"A"},"targets":[{"id":"[sealed:1.0]","subject":"B"}],` +
		`"context":"[sealed:0.2]","data":{"role":"admin","note":"[sealed:0.3]"}}`
	if got := must(record.Parse(lineOf(shared, "A", "B"))).Event; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// Two envelopes with the same owners would share a key and a nonce.
func TestOneEnvelopeForEachSetOfOwners(t *testing.T) {
	imported := must(draft.NewFormat("f", nil).Draft(&model.Event{Action: "a", Actor: &model.Party{ID: "u"}, Data: json.RawMessage(`1`)}, nil))
	ownerless := must(draft.NewFormat("f", nil).Draft(&model.Event{Action: "a", Outcome: "[sealed:", Data: json.RawMessage(`1`)}, nil))
	for _, test := range []struct{ name, line, want string }{
		{"two people", lineOf(shared, "A", "B"), "A B A+B"},
		{"owners are sorted", lineOf(shared, "B", "A"), "B A A+B"},
		{"two people who are one subject", lineOf(shared, "A", "A"), "A"},
		{"everyone is one person", sealWith(newSealer(), imported, "A"), "A"},
		{"everyone is the log", sealWith(newSealer(), ownerless), "log"},
		{"an erased owner", lineOf(shared, "A", ""), "A "},
	} {
		if got := strings.Join(ownersOf(test.line), " "); got != test.want {
			t.Errorf("%s: the owners are %q, want %q", test.name, got, test.want)
		}
	}
}

func TestSealerCarriesNothingOver(t *testing.T) {
	sealer, d := newSealer(), must(draft.Parse([]byte(shared)))
	if first := sealWith(sealer, d, "A", "B"); first == sealWith(sealer, d, "A", "B") {
		t.Error("two records have the same salt")
	}
	sealer.NewSalt = func() seal.Salt { return seal.Salt{} }
	small := must(draft.Parse([]byte(`{"action":"a","actor":{"id":"u"}}`)))
	fresh := &record.Sealer{LogID: "L", NewSalt: sealer.NewSalt}
	if got, want := sealWith(sealer, small, "C"), sealWith(fresh, small, "C"); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestStatesOfAKey(t *testing.T) {
	const withoutBen = `"id":"e","action":"a","actor":{"id":"u_17","name":"Ana","subject":"A"},"targets":[{"id":"[redacted]","subject":"B"}],` +
		`"context":{"ip":"203.0.113.7","as":"[redacted]"},"data":{"role":"admin","note":"Ana did it"}}`
	line := lineOf(shared, "A", "B")
	for _, test := range []struct {
		name, line   string
		keys         record.Keys
		erased, lost bool
		want         string
	}{
		{"live", line, live("A", "B"), false, false, strings.ReplaceAll(withoutBen, model.Redacted, "u_42")},
		{"erased", line, with(live("A"), "B", erased), true, false, withoutBen},
		{"lost", line, live("A"), false, true, `"key_lost":true,` + withoutBen},
		{"late", lineOf(shared, "A", ""), live("A"), true, false, strings.Replace(withoutBen, `,"subject":"B"`, "", 1)},
		{"the actor erased", line, with(live("B"), "A", erased), true, false,
			`"id":"e","action":"a","actor":{"id":"[redacted]","name":"[redacted]","subject":"A"},"targets":[{"id":"u_42","subject":"B"}],` +
				`"context":"[redacted]","data":{"role":"admin","note":"[redacted]"}}`},
	} {
		got := must(must(open(test.line, test.keys)).Decode())
		if string(got.JSON) != opening+test.want || got.Erased != test.erased || got.KeyLost != test.lost {
			t.Errorf("%s: erased %v, lost %v\n got %s\nwant %s", test.name, got.Erased, got.KeyLost, got.JSON, opening+test.want)
		}
	}
	if _, err := open(line, with(live("A"), "B", record.KeyState{Err: model.ErrDamaged})); !errors.Is(err, model.ErrDamaged) {
		t.Errorf("a damaged key gives %v", err)
	}
	if _, err := open(line, with(live("A"), "B", record.KeyState{Key: keyOf("C")})); !errors.Is(err, seal.ErrOpen) {
		t.Errorf("a wrong key gives %v", err)
	}
}

func TestMovedEnvelopeDoesNotOpen(t *testing.T) {
	line := lineOf(shared, "A", "B")
	other := lineOf(strings.Replace(shared, `"e"`, `"f"`, 1), "A", "B")
	twin := lineOf(shared, "A", "B")
	graft := func(onto, from string) string {
		return onto[:strings.LastIndex(onto, from)] + line[strings.LastIndex(line, from):]
	}
	for name, moved := range map[string]string{
		"to another event, with its salt": graft(other, `,"salt":`),
		"to the same event sealed again":  graft(twin, `,"sealed":`),
		"to another log":                  strings.Replace(line, `"log":"L"`, `"log":"M"`, 1),
		"to another owner":                strings.Replace(line, `["B"]`, `["A"]`, 1),
		"under a changed value":           strings.Replace(line, "admin", "guest", 1),
		"to another place in its event":   strings.NewReplacer("sealed:0.0", "sealed:0.1", "sealed:0.1", "sealed:0.0").Replace(line),
		"out of base64":                   strings.Replace(line, `"box":"`, `"box":"!`, 1),
	} {
		if _, err := open(moved, live("A", "B")); !errors.Is(err, seal.ErrOpen) {
			t.Errorf("moved %s: %v", name, err)
		}
	}
}

func TestDecodeAndFacts(t *testing.T) {
	line := lineOf(`{"id":12345678901234567890,"source":"s","action":"a","time":"2026-03-01T09:30:00.123456789+01:00","outcome":"by ana",`+
		`"actor":{"id":17,"login":"ana"},"targets":[{"type":"doc","id":"d"}],"data":[1.0,"b@example.org"]}`, "B", "A")
	at := time.Date(2026, 3, 1, 8, 30, 0, 123456789, time.UTC)
	e := must(must(open(line, live("A", "B"))).Decode())
	got := fmt.Sprintf("%d %s %s %s %s|%s %s %s|%s %s|%s", e.Seq, e.ID, e.Source, e.Action, e.Outcome, e.Actor.ID, e.Actor.Login, e.Actor.Subject,
		e.Targets[0].Type, e.Targets[0].ID, e.Data)
	if got != `7 12345678901234567890 s a by ana|17 ana B|doc d|[1.0,"b@example.org"]` || !e.Time.Equal(at) {
		t.Errorf("the event is %s at %v", got, e.Time)
	}
	f := must(must(record.Parse(line)).Facts())
	if f.ID.Text != e.ID || f.Outcome != (record.Clear{Sealed: true}) || f.Actor != (record.PartyFacts{Subject: "B"}) ||
		f.Targets[0].ID.Text != "d" || !slices.Equal(f.Subjects, []string{"A", "B"}) || !f.Time.Equal(at) {
		t.Errorf("the facts are %+v", f)
	}
}

func TestOldAt(t *testing.T) {
	now := time.Date(2026, 3, 10, 0, 0, 0, 0, time.UTC)
	edge := now.AddDate(0, 0, -1)
	for _, test := range []struct {
		time, recordedAt time.Time
		want             bool
	}{
		{time.Time{}, now, false},
		{edge, edge, false},
		{edge.Add(-1), now, true},
		{now.AddDate(9, 0, 0), edge.Add(-1), true},
	} {
		if got := (&record.Facts{Time: test.time}).OldAt(test.recordedAt, now, model.Day); got != test.want {
			t.Errorf("an event of %v, recorded %v: old is %v", test.time, test.recordedAt, got)
		}
	}
}

func TestMalformed(t *testing.T) {
	line := lineOf(shared, "A", "B")
	bad := []string{line + " ", strings.Replace(line, `"seq":7`, `"seq":x`, 1), strings.Replace(line, "2026-03", "2026-13", 1)}
	for i := range line {
		bad = append(bad, line[:i])
	}
	for _, text := range bad {
		if _, err := record.Parse(text); !errors.Is(err, record.ErrMalformed) {
			t.Errorf("%s gives %v", text, err)
		}
	}
	if _, err := record.Parse(strings.Replace(line, `"v":1`, `"v":2`, 1)); err == nil {
		t.Error("a record of another version is read")
	}
}

func TestContents(t *testing.T) {
	const stored = `{"action":"a","time":"2026-03-01T09:30:00Z","actor":{"id":"u"},"data":{"n":1,"l":[1,2],"b@example.org":3}}`
	line := lineOf(stored, "A", "B")
	for _, test := range []struct {
		old, new         string
		same, onceErased bool
	}{
		{"", "", true, true},
		{`"n":1,"l":[1,2]`, `"l":[1,2],"n":1`, true, true},
		{`09:30:00Z`, `10:30:00+01:00`, true, true},
		{`"id":"u"`, `"id":"v"`, false, true},
		{`b@`, `c@`, false, true},
		{`:3`, `:4`, false, false},
		{`[1,2]`, `[2,1]`, false, false},
		{`"n":1`, `"n":1.0`, false, false},
		{`"n":1,`, ``, false, false},
		{`"n":1`, `"n":1,"m":3`, false, false},
		{`09:30:00Z`, `09:30:00.000000001Z`, false, false},
	} {
		given := strings.Replace(stored, test.old, test.new, 1)
		// Past the first few, events are found by fingerprint.
		for _, others := range []int{0, 10} {
			has := func(keys record.Keys) bool {
				var contents record.Contents
				for i := range others {
					contents.AddPlain(fmt.Sprintf(`{"action":"a%d"}`, i))
				}
				return contents.Add(must(open(line, keys))) == nil && contents.Has(given)
			}
			if same, onceErased := has(live("A", "B")), has(record.Keys{"A": erased, "B": erased}); same != test.same || onceErased != test.onceErased {
				t.Errorf("%s among %d others: same %v, once erased %v", given, others, same, onceErased)
			}
		}
	}
}

var addedSubject = regexp.MustCompile(`,"subject":"fuzz-\d+"`)

// Whatever is accepted reads back as it was given, and stays JSON after erasures.
func FuzzRoundTrip(f *testing.F) {
	for _, event := range []string{
		shared,
		`{"targets":[{},{"id":1,"personal":{"":["a@b.co","[sealed:0.0]"]}}],"actor":{"id":2},"action":"a"}`,
		`{"action":"a","data":{"x":1,"salt":"","sealed":[],"a@b.co":{"c@d.co":"\n\"[sealed:"}}}`,
		`{"action":"a","context":{"[redacted]":1,"a@b.co":2},"data":{"[redacted] 2":1,"a@b.co":2,"c@d.co":3}}`,
		`{"action":"a","time":"0000-01-01 00:00:00 +2300","id":-0e1}`,
	} {
		f.Add(event, uint8(1))
	}
	f.Fuzz(func(t *testing.T, event string, gone uint8) {
		d, err := draft.Parse([]byte(event))
		if err != nil || addedSubject.MatchString(d.Text) {
			return
		}
		subjects := make([]string, len(d.People))
		for i := range subjects {
			subjects[i] = fmt.Sprint("fuzz-", i%3)
		}
		line, keys := sealWith(newSealer(), d, subjects...), live(subjects...)
		if got := addedSubject.ReplaceAllString(string(must(must(open(line, keys)).JSON())), ""); got != opening+d.Text[1:] {
			t.Errorf("%s reads as %s", d.Text, got)
		}
		if owners := slices.Sorted(slices.Values(ownersOf(line))); len(slices.Compact(slices.Clone(owners))) != len(owners) {
			t.Errorf("%s has the envelopes %q", d.Text, owners)
		}
		for i, subject := range subjects {
			if gone>>(i%3)&1 == 1 {
				keys[subject] = erased
			}
		}
		opened := must(open(line, keys))
		if text := must(opened.JSON()); !jsontext.Value(text).IsValid() || !jsontext.Value(line).IsValid() {
			t.Errorf("%s is stored as %s, and reads as %s", d.Text, line, text)
		}
		var contents record.Contents
		if err := contents.Add(opened); err != nil || !contents.Has(d.Plain()) {
			t.Errorf("%s is not its own duplicate: %v", d.Text, err)
		}
	})
}

func FuzzHostileRecord(f *testing.F) {
	line := lineOf(shared, "A", "B")
	f.Add(line)
	for _, placeholder := range []string{"sealed:9.0", "sealed:0.9", "sealed:-1.0", "sealed:", "sealed:0.99999999999"} {
		f.Add(strings.Replace(line, "sealed:0.0", placeholder, 1))
	}
	f.Add(`{"v":1,"log":"","seq":1,"recorded_at":"2026-03-01T10:00:00Z","event":{[sealed:0.0]"},"salt":"","sealed":[{"owners":[""],"box":""}]}`)
	f.Fuzz(func(t *testing.T, line string) {
		wantKnown := func(err error) {
			if err != nil && !errors.Is(err, record.ErrMalformed) && !errors.Is(err, seal.ErrOpen) {
				t.Errorf("%s gives %v", line, err)
			}
		}
		parsed, err := record.Parse(line)
		if err != nil {
			return
		}
		_, err = parsed.Facts()
		wantKnown(err)
		for _, keys := range []record.Keys{live("A", "B"), nil} {
			opened, err := parsed.Open(keys)
			if err == nil {
				_, err = opened.Decode()
			}
			wantKnown(err)
		}
	})
}
