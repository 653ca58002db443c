package index_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/record"
)

// event is the plain model of what an index holds.
type event struct {
	micros                            int64
	action, actor, target, mentioning string
}

func (e event) entry() index.Entry {
	return index.NewEntry(&record.Facts{
		Action: e.action, Actor: record.PartyFacts{Subject: e.actor},
		Targets: []record.PartyFacts{{ID: record.Clear{Text: e.target}}}, Subjects: []string{e.actor, e.mentioning},
	}, time.UnixMicro(e.micros))
}

func build(first int, events ...event) *index.Block {
	var entries []index.Entry
	for _, e := range events {
		entries = append(entries, e.entry())
	}
	return index.Build(first, entries)
}

func TestAgainstAPlainModel(t *testing.T) {
	name, micros := rapid.StringMatching(`[a-d]`), rapid.Int64Range(-5, 5)
	anEvent := rapid.Custom(func(t *rapid.T) event {
		return event{micros.Draw(t, "time"), name.Draw(t, "action"), name.Draw(t, "actor"), name.Draw(t, "target"), name.Draw(t, "mentioning")}
	})
	conditions := []struct {
		field index.Field
		holds func(e event, name string) bool
	}{
		{index.ActorSubject, func(e event, name string) bool { return e.actor == name }},
		{index.TargetID, func(e event, name string) bool { return e.target == name }},
		{index.OtherSubject, func(e event, name string) bool { return e.mentioning == name && e.actor != name }},
	}
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOfN(anEvent, 1, 200).Draw(t, "events")
		first := rapid.SampledFrom([]int{0, 120, index.MaxEvents - len(events)}).Draw(t, "first")
		filter := index.Filter{Span: index.AllTime}
		var tests []func(event) bool
		for _, condition := range conditions {
			if names := rapid.SliceOfN(name, 0, 2).Draw(t, "names"); len(names) > 0 {
				filter.Terms = append(filter.Terms, []index.Term{condition.field.Term(names[0]), condition.field.Term(names[len(names)-1])})
				tests = append(tests, func(e event) bool { return condition.holds(e, names[0]) || condition.holds(e, names[len(names)-1]) })
			}
		}
		if rapid.Bool().Draw(t, "by action") {
			filter.Action = func(action string) bool { return action < "c" }
			tests = append(tests, func(e event) bool { return e.action < "c" })
		}
		if rapid.Bool().Draw(t, "by time") {
			filter.Span = index.Span{Earliest: micros.Draw(t, "earliest"), Latest: micros.Draw(t, "latest")}
		}

		whole, err := index.Decode(build(first, events...).Encode())
		if err != nil {
			t.Fatal(err)
		}
		var read index.Block
		for _, part := range filter.Parts() {
			read[part] = whole[part]
		}
		numbers, all, err := filter.Select(&read)
		if err != nil || !slices.IsSorted(numbers) {
			t.Fatalf("Select = %v, %v", numbers, err)
		}
		for i, e := range events {
			listed := !slices.ContainsFunc(tests, func(test func(event) bool) bool { return !test(e) })
			want := listed && filter.Span.Earliest <= e.micros && e.micros <= filter.Span.Latest
			selected := all || slices.Contains(numbers, first+i)
			// A block knows only the span of its times, so it may select an event outside the filter's.
			if filter.Passes(e.entry()) != want || want && !selected || selected && !listed {
				t.Fatalf("%+v: passes %v, selected %v, want %v", e, filter.Passes(e.entry()), selected, want)
			}
		}
	})
}

func TestBlockOutsideTheSpanIsSkipped(t *testing.T) {
	block := build(0, event{micros: 20}, event{micros: 10})
	for span, want := range map[index.Span]bool{{0, 9}: false, {0, 10}: true, {20, 30}: true, {21, 30}: false} {
		if _, all, err := (&index.Filter{Span: span}).Select(block); err != nil || all != want {
			t.Errorf("%v selects all: %v, %v", span, all, err)
		}
	}
}

func TestFirstHidden(t *testing.T) {
	a := event{0, "a", "a", "a", "a"}
	want := build(100, a, a, a)
	for _, other := range []event{{0, "b", "a", "a", "a"}, {0, "a", "a", "b", "a"}} {
		stored := build(100, a, other, other)
		if first, found := stored.FirstHidden(want); first != 101 || !found || stored.Equal(want) {
			t.Errorf("with %+v the first hidden is %d, %v", other, first, found)
		}
	}
	if first, found := build(100, a, a, a, a).FirstHidden(want); found {
		t.Errorf("a block that lists more hides %d", first)
	}
}

func TestIdentity(t *testing.T) {
	facts := record.Facts{ID: record.Clear{Text: "e"}, Source: "s", Action: "a", Time: time.UnixMicro(5), Actor: record.PartyFacts{Subject: "A"}}
	base := index.NewIdentity(&facts)
	for name, change := range map[string]func(*record.Facts){
		"id":                     func(f *record.Facts) { f.ID.Text = "f" },
		"split after the source": func(f *record.Facts) { f.Source, f.Action = "sa", "" },
		"time":                   func(f *record.Facts) { f.Time = time.Time{} },
		"subject":                func(f *record.Facts) { f.Actor.Subject = "B" },
	} {
		other := facts
		if change(&other); index.NewIdentity(&other) == base {
			t.Errorf("another %s gives the same identity", name)
		}
	}
	if facts.Time = facts.Time.In(time.FixedZone("", 3600)); index.NewIdentity(&facts) != base {
		t.Error("another time zone gives another identity")
	}
}

func TestCutFileIsMalformed(t *testing.T) {
	file := build(0, event{0, "a", "a", "a", "b"}).Encode()
	for i := range file {
		if _, err := index.Decode(file[:i]); !errors.Is(err, index.ErrMalformed) {
			t.Fatalf("%d of %d bytes give %v", i, len(file), err)
		}
	}
}

func FuzzHostileBytes(f *testing.F) {
	sound := build(0, event{0, "a", "a", "a", "a"})
	term := index.ActorSubject.Term("a")
	part := sound[term.Part()]
	for _, data := range [][]byte{nil, part, part[:3], append(part[:4:4], 3, 0xff, 0xff, 0x7f), append(part[:4:4], 0xff), sound[index.ActionsPart], sound.Encode()} {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		block, err := index.Decode(data)
		if err != nil {
			block = &index.Block{}
			for i := range block {
				block[i] = data
			}
		}
		for _, filter := range []index.Filter{
			{Span: index.AllTime, Terms: [][]index.Term{{term}}},
			{Span: index.AllTime, Action: func(string) bool { return true }},
			{},
		} {
			numbers, _, err := filter.Select(block)
			if err != nil && !errors.Is(err, index.ErrMalformed) || slices.ContainsFunc(numbers, func(n int) bool { return n < 0 || n >= index.MaxEvents }) {
				t.Errorf("%x selects %v, %v", data, numbers, err)
			}
			filter.Passes(data)
		}
		block.FirstHidden(sound)
		index.Build(0, []index.Entry{data})
	})
}
