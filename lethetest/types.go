package lethetest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/typed"
)

// CheckTypes appends a value of every type that the program has registered, with
// every field filled. It fails the test unless the value reads back the same, each
// tagged field has an owner and is absent from the record, and erasing an owner
// redacts their fields and no others. See [Sample] for a type that cannot be filled.
func CheckTypes(t testing.TB, options ...Option) {
	t.Helper()
	schemas := typed.All()
	if len(schemas) == 0 {
		t.Errorf("no type is registered: import the package that calls lethe.Register")
		return
	}
	c := configure(options)
	c.Projections, c.Listeners = nil, nil // they may refuse a filled value, or act on it
	f, values := open(t, c), newFiller(c)
	for _, schema := range schemas {
		check := typeCheck{Fixture: f, schema: schema}
		for _, problem := range check.run(values.event(schema, values.number())) {
			t.Errorf("action %q version %d: %s", schema.Action, schema.Version, problem)
		}
		// Samples may share an owner, whose next event must not count as a late one.
		f.Clock.Advance(time.Second)
	}
}

type typeCheck struct {
	*Fixture
	schema *typed.Schema
	seq    int64
	want   []leaf
}

const giveSample = "pass a valid value with lethetest.Sample"

func (c *typeCheck) run(value reflect.Value, event lethe.Event) []string {
	c.t.Helper()
	appended, err := c.Log.Append(c.t.Context(), event)
	if err != nil {
		return []string{fmt.Sprintf("a %s cannot be appended: %v; %s", c.schema.Type, err, giveSample)}
	}
	c.seq, c.want = appended.LastSeq, leavesOf(c.schema, value, event.Stream)
	stored := c.stored()
	problems := slices.Concat(c.compare(stored, nil), c.checkSealing(stored))
	erased := map[string]bool{}
	for _, owner := range stored.Targets {
		if len(problems) == 0 && len(stored.Sealed) > 0 {
			c.Erase(owner.Subject)
			erased[owner.ID] = true
			problems = c.compare(c.stored(), erased)
		}
	}
	return slices.Compact(problems)
}

func (c *typeCheck) stored() lethe.StoredEvent {
	c.t.Helper()
	for event, err := range c.Log.Search(c.t.Context(), lethe.Query{}) {
		c.must("read the event back", err)
		if event.Seq == c.seq {
			return event
		}
	}
	c.t.Fatalf("event %d was appended, and no search finds it", c.seq)
	return lethe.StoredEvent{}
}

func (c *typeCheck) checkSealing(stored lethe.StoredEvent) (problems []string) {
	c.t.Helper()
	proof, err := c.Log.ProveInclusion(c.t.Context(), c.seq)
	c.must("read the record", err)
	record := texts(gjson.Parse(proof.Record))
	for _, l := range c.want {
		if l.tagged == "" {
			continue
		}
		if !slices.ContainsFunc(c.want, func(other leaf) bool { return other.tagged == l.tagged && !other.isEmpty() }) {
			problems = append(problems, fmt.Sprintf("%s is tagged and empty, so nothing shows that it is sealed: %s", l.tagged, giveSample))
			continue
		}
		at := slices.IndexFunc(stored.Targets, func(party lethe.Party) bool { return party.ID == l.owner && party.Subject != "" })
		if at < 0 || !slices.ContainsFunc(stored.Sealed, func(value lethe.SealedValue) bool { return value.Subject == stored.Targets[at].Subject }) {
			problems = append(problems, fmt.Sprintf("%s is not sealed under its owner, so no erasure would reach it: check its owner tag, and the type's OwnedBy", l.tagged))
		}
		for _, text := range texts(asJSON(l.value)) {
			if slices.ContainsFunc(record, func(part string) bool { return shows(part, text) }) {
				problems = append(problems, fmt.Sprintf(`%s is tagged, and its value is in the record in the clear: tag the field that repeats it with pii:"true"`, l.path))
			}
		}
	}
	return problems
}

// compare decodes the event, of whose owners some may be erased.
func (c *typeCheck) compare(stored lethe.StoredEvent, erased map[string]bool) (problems []string) {
	decoded := reflect.New(c.schema.Type)
	data, _, err := c.schema.Readable(&stored)
	c.must("read the event's data", err)
	if err := json.Unmarshal(data, decoded.Interface()); err != nil {
		return []string{c.undecodable(err, erased)}
	}
	isErased := map[string]bool{}
	for _, l := range c.want {
		isErased[l.tagged] = l.tagged != "" && erased[l.owner]
	}
	got := map[string]leaf{}
	for _, l := range leavesOf(c.schema, decoded.Elem(), stored.Stream) {
		if got[l.path] = l; isErased[l.tagged] && !l.isRedacted() {
			problems = append(problems, fmt.Sprintf("%s reads %v after its owner's erasure: its UnmarshalJSON must leave zero for null", l.path, l.value))
		}
	}
	for _, l := range c.want {
		switch {
		case isErased[l.tagged] || l.equals(got[l.path]):
		case erased == nil:
			problems = append(problems, fmt.Sprintf("%s was appended as %v and reads back as %v: make its JSON keep the whole value, or %s", l.path, l.value, got[l.path].value, giveSample))
		default:
			problems = append(problems, fmt.Sprintf("%s changed with the erasure of someone who does not own it: check its owner tag", l.path))
		}
	}
	return problems
}

// undecodable finds the field at fault, which encoding/json's error may not name.
func (c *typeCheck) undecodable(cause error, erased map[string]bool) string {
	for _, l := range c.want {
		text, fix := asJSON(l.value).Raw, "make its type read what it writes, or "+giveSample
		if l.path == l.tagged && erased[l.owner] {
			text, fix = "null", "an erased value is null, so its UnmarshalJSON must take that"
		}
		if err := json.Unmarshal([]byte(text), reflect.New(l.value.Type()).Interface()); err != nil {
			return fmt.Sprintf("%s cannot be read back (%v): %s", l.path, err, fix)
		}
	}
	return fmt.Sprintf("a %s cannot be read back (%v): make each field read what it writes, and null", c.schema.Type, cause)
}
