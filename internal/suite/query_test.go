package suite

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testkit"
)

// sample is an event whose every field follows from its sequence number, so that
// a query's answer can be worked out by arithmetic.
type sample int64

const nobody = -1

var firstSampleTime = start.Add(-1000 * day)

func (n sample) time() time.Time { return firstSampleTime.Add(time.Duration(n) * time.Hour) }
func (n sample) project() sample { return n % 89 }
func (n sample) isCron() bool    { return n%103 == 0 }
func (n sample) failed() bool    { return n%97 == 0 }
func (n sample) isRefund() bool  { return n%107 == 0 }
func (n sample) hasNote() bool   { return n%5 == 0 }
func (n sample) role() string    { return []string{"admin", "viewer", "team lead"}[n%3] }

func (n sample) personIf(present bool, among sample) sample {
	if !present {
		return nobody
	}
	return n % among
}

func (n sample) actor() sample     { return n.personIf(!n.isCron(), 101) }
func (n sample) target() sample    { return n.personIf(n%4 == 0, 53) }
func (n sample) mentioned() sample { return n.personIf(n%6 == 0, 47) }

func (n sample) action() string {
	if n.isRefund() {
		return "billing.invoice.refunded"
	}
	return []string{"member.added", "member.removed", "membership.renewed", "file.read"}[n/2%4]
}

func samplePerson(number sample) lethe.Party {
	return lethe.Party{ID: fmt.Sprint("u_", number), Email: fmt.Sprintf("user%d@example.org", number)}
}

func (n sample) event() lethe.Event {
	event := lethe.Event{
		ID: fmt.Sprint("e-", n), Action: n.action(), Time: n.time(), Actor: new(samplePerson(n.actor())),
		Targets: []lethe.Party{{Type: "project", ID: fmt.Sprint("p_", n.project())}},
	}
	more := ""
	if n.isCron() {
		event.Source, event.Actor = "scheduler", &lethe.Party{Type: "service", ID: "cron"}
	}
	if n.failed() {
		event.Outcome = "failure"
	}
	if n.target() != nobody {
		event.Targets = append(event.Targets, samplePerson(n.target()))
	}
	if n.mentioned() != nobody {
		more = fmt.Sprintf(`,"cc":%q`, samplePerson(n.mentioned()).Email)
	}
	if n.hasNote() {
		event.Context, more = jsonf(`{"ip":"203.0.113.7"}`), more+`,"notes":[{"text":"Überfällig since May"}]`
	}
	event.Data = jsonf(`{"to":%q,"half":%d%s}`, n.role(), n%2, more)
	return event
}

func (f *fixture) appendSamples(count int64) {
	f.t.Helper()
	for seqs := range slices.Chunk(span(1, count), 3000) {
		events := make([]lethe.Event, len(seqs))
		for i, seq := range seqs {
			events[i] = sample(seq).event()
		}
		f.append(events...)
	}
}

// pruneSamplesThrough sets the period that makes just so many samples old.
func (f *fixture) pruneSamplesThrough(last sample) lethe.Pruned {
	f.t.Helper()
	f.keep(lethe.Period(start.Sub(last.time()) - time.Minute))
	f.checkpoint()
	pruned := f.prune()
	testkit.Equal(f.t, "pruned", f.info().Pruned, int64(last))
	return pruned
}

func between(first, last sample) string {
	return fmt.Sprintf("since:%s until:%s", first.time().Format(time.RFC3339), (last + 1).time().Format(time.RFC3339))
}

type queryForms map[string]func(n sample) bool

// narrowForms are those that the index answers with few events.
var narrowForms = queryForms{
	"actor:u_7":                      func(n sample) bool { return n.actor() == 7 },
	"actor:USER8@example.org":        func(n sample) bool { return n.actor() == 8 },
	"actor:cron":                     sample.isCron,
	"actor:stranger":                 func(sample) bool { return false },
	"actor:u_9,cron outcome:failure": func(n sample) bool { return (n.actor() == 9 || n.isCron()) && n.failed() },
	"target:p_9":                     func(n sample) bool { return n.project() == 9 },
	"target:u_12":                    func(n sample) bool { return n.target() == 12 },
	"person:u_6":                     func(n sample) bool { return n.actor() == 6 || n.target() == 6 || n.mentioned() == 6 },
	"action:billing.*":               sample.isRefund,
	"action:*.refunded target:p_18":  func(n sample) bool { return n.isRefund() && n.project() == 18 },
	"outcome:failure":                sample.failed,
	"source:scheduler":               sample.isCron,
	"id:e-1,e-8192,e-8193,e-16384,e-16385": func(n sample) bool {
		return slices.Contains([]sample{1, 8192, 8193, 16384, 16385}, n)
	},
}

// broadForms match or read much of a log.
var broadForms = queryForms{
	"":                            func(sample) bool { return true },
	"action:member.*":             func(n sample) bool { return n.action() == "member.added" || n.action() == "member.removed" },
	"-action:member*,file.read":   sample.isRefund,
	"-actor:u_7 -outcome:failure": func(n sample) bool { return n.actor() != 7 && !n.failed() },
	"data.to:admin data.half:1":   func(n sample) bool { return n.role() == "admin" && n%2 == 1 },
	`data.to:"team lead",viewer`:  func(n sample) bool { return n.role() != "admin" },
	"data.notes.text:*May":        sample.hasNote,
	"context.ip:203.0.113.*":      sample.hasNote,
	`"ÜBERFÄLLIG since" -viewer`:  func(n sample) bool { return n.hasNote() && n.role() != "viewer" },
	"113.7":                       sample.hasNote,
	"since:2023-09-10":            func(n sample) bool { return !n.time().Before(time.Date(2023, 9, 10, 0, 0, 0, 0, time.UTC)) },
	"until:990d":                  func(n sample) bool { return n < 240 },
	"-until:990d":                 func(n sample) bool { return n >= 240 },
	between(94, 8193):             func(n sample) bool { return n >= 94 && n <= 8193 },
	between(8193, 16381):          func(n sample) bool { return n >= 8193 && n <= 16381 },
}

// within narrows every form by one more term.
func (forms queryForms) within(term string, holds func(sample) bool) queryForms {
	narrowed := queryForms{}
	for text, matches := range forms {
		narrowed[term+" "+text] = func(n sample) bool { return holds(n) && matches(n) }
	}
	return narrowed
}

// answers checks forms against the arithmetic, in a log of count samples.
func (f *fixture) answers(forms queryForms, count int64, oldestFirst bool) {
	f.t.Helper()
	pruned := f.info().Pruned
	for text, matches := range forms {
		want := slices.DeleteFunc(span(1, count), func(seq int64) bool { return !matches(sample(seq)) })
		if !oldestFirst {
			slices.Reverse(want)
		}
		var got []int64
		for _, event := range f.query(lethe.Query{Text: text + " -action:lethe.*", OldestFirst: oldestFirst}) {
			if got = append(got, event.Seq); event.ID != fmt.Sprint("e-", event.Seq) || event.Archived != (event.Seq <= pruned) {
				f.t.Fatalf("%s, pruned through %d: event %d has the id %s, and Archived is %t", text, pruned, event.Seq, event.ID, event.Archived)
			}
		}
		if !slices.Equal(got, want) {
			f.t.Errorf("%s, pruned through %d:\n got %v\nwant %v", text, pruned, got, want)
		}
	}
}

func TestEveryQueryFormMatchesAPlainModel(t *testing.T) {
	const count = 300
	each(t, func(_ *testing.T, f *fixture) {
		f.appendSamples(count)
		f.answers(narrowForms, count, true)
		f.answers(broadForms, count, false)
		f.pruneSamplesThrough(150)
		f.answers(narrowForms, count, false)
		f.answers(broadForms, count, true)
	})
}

// This is the one large log, so all that needs whole blocks is tested on it in turn.
func TestALogOfSeveralBlocksAnswersProvesAndVerifiesThroughPartialPrunes(t *testing.T) {
	const count = segment.MaxEvents + 300
	// Event 8193, the first of the second block, is about this project.
	someOfAll := broadForms.within("target:p_5", func(n sample) bool { return n.project() == 5 })
	each(t, func(t *testing.T, f *fixture) {
		f.appendSamples(count)
		whole := f.parseCheckpoint(f.checkpoint())
		holdsUp := func(f *fixture, oldestFirst bool) {
			f.answers(narrowForms, count, oldestFirst)
			f.answers(someOfAll, count, !oldestFirst)
			for _, n := range []sample{1, 5000, 5001, index.BlockSize, segment.MaxEvents + 1} {
				f.provesInclusion(int64(n))
				testkit.Equal(t, "duplicates", f.append(n.event()).Duplicates, 1)
			}
			f.provesConsistency(whole.Size, whole.Hash)
		}
		holdsUp(f, true)

		// A replica that cached the index before the prune must not be misled by it.
		replica := f.open()
		replica.finds("id:e-1", 1)
		f.pruneSamplesThrough(5000)
		holdsUp(replica, false)
		f.namesTamperingWithTheIndexAndTheTree()

		testkit.Equal(t, "segments of a backlog", f.pruneSamplesThrough(segment.MaxEvents+100).Segments, 2)
		f.reopen()
		holdsUp(f, true)
		f.answers(queryForms{"": broadForms[""]}, count, false)
		f.passes(f.verify())
	})
}

// namesTamperingWithTheIndexAndTheTree does all its damage at once, because each
// verification of a large log is slow, and then mends it.
func (f *fixture) namesTamperingWithTheIndexAndTheTree() {
	f.t.Helper()
	const actions = "FROM lethe_blocks WHERE block = 1 AND part = 257"
	const node = "FROM lethe_nodes WHERE node = (SELECT min(node) FROM lethe_nodes)"
	f.exec("CREATE TABLE kept_part AS SELECT * " + actions + "; CREATE TABLE kept_node AS SELECT * " + node + "; DELETE " + node)
	f.exec("UPDATE lethe_blocks SET content = substr(content, 1, 0) WHERE block = 1 AND part = 257")

	var named []int64
	for _, fault := range f.verify().Faults {
		named = append(named, fault.Seq)
	}
	testkit.Equal(f.t, "the first events under the node and hidden by the index", named, []int64{1, index.BlockSize + 1})
	f.exec("DELETE " + actions + "; INSERT INTO lethe_blocks SELECT * FROM kept_part; INSERT INTO lethe_nodes SELECT * FROM kept_node")
}
