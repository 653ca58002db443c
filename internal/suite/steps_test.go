package suite

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	actionErased       = "lethe.erased"
	actionPruned       = "lethe.pruned"
	actionRetentionSet = "lethe.retention_set"
)

var (
	ana   = lethe.Party{ID: "u_ana", Name: "Ana Müller", Email: "ana@example.org"}
	ben   = lethe.Party{ID: "u_ben", Name: "Ben Okafor", Email: "ben@example.org"}
	admin = lethe.Party{ID: "u_admin", Name: "Grace Lindqvist", Email: "grace@example.org"}
)

// by is an event with neither an id nor a time.
func by(actor lethe.Party) lethe.Event { return lethe.Event{Action: "session.opened", Actor: &actor} }

func byAt(actor lethe.Party, at time.Time) lethe.Event {
	event := by(actor)
	event.Time = at
	return event
}

// oldEvents are 200 days old. Ana is the actor of the odd ones, Ben of the even.
func oldEvents(first, last int64) (events []lethe.Event) {
	for n := first; n <= last; n++ {
		event := byAt([]lethe.Party{ben, ana}[n%2], start.Add(-200*day+time.Duration(n)*time.Second))
		event.ID, event.Data = fmt.Sprintf("e-%d", n), jsonf(`{"n":%d}`, n)
		events = append(events, event)
	}
	return events
}

func jsonf(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }

func who(names ...string) lethe.Who { return lethe.Who{Names: names} }

func (f *fixture) append(events ...lethe.Event) lethe.Appended {
	f.t.Helper()
	return testkit.Must(f.log.Append(f.ctx, events...))(f.t)
}

func (f *fixture) appendJSON(texts ...string) lethe.Appended {
	f.t.Helper()
	drafts := make([]lethe.Draft, len(texts))
	for i, text := range texts {
		drafts[i] = testkit.Must(lethe.ParseEvent([]byte(text)))(f.t)
	}
	return testkit.Must(f.log.AppendDrafts(f.ctx, drafts...))(f.t)
}

// fill appends old events, each numbered as it will be in the log.
func (f *fixture) fill(count int64) {
	f.t.Helper()
	size := f.info().Events
	f.append(oldEvents(size+1, size+count)...)
}

func (f *fixture) info() lethe.LogInfo {
	f.t.Helper()
	return testkit.Must(f.log.Info(f.ctx))(f.t)
}

func collect(ctx context.Context, log *lethe.Log, query lethe.Query) (events []lethe.StoredEvent, err error) {
	for event, err := range log.Search(ctx, query) {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

func (f *fixture) query(query lethe.Query) []lethe.StoredEvent {
	f.t.Helper()
	return testkit.Must(collect(f.ctx, f.log, query))(f.t)
}

// search returns what matches, oldest first.
func (f *fixture) search(text string) []lethe.StoredEvent {
	f.t.Helper()
	return f.query(lethe.Query{Text: text, OldestFirst: true})
}

func (f *fixture) event(seq int64) lethe.StoredEvent {
	f.t.Helper()
	return f.search("")[seq-1]
}

func (f *fixture) finds(text string, want ...int64) {
	f.t.Helper()
	testkit.Equal(f.t, "the search "+text, seqsOf(f.search(text)), want)
}

// readable is all that a search gives away.
func (f *fixture) readable() []byte {
	f.t.Helper()
	return jsonOf(f.search(""))
}

func jsonOf(events []lethe.StoredEvent) (lines []byte) {
	for _, event := range events {
		lines = append(append(lines, event.JSON...), '\n')
	}
	return lines
}

func seqsOf(events []lethe.StoredEvent) (seqs []int64) {
	for _, event := range events {
		seqs = append(seqs, event.Seq)
	}
	return seqs
}

func span(first, last int64) (seqs []int64) {
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}

func reversed(seqs []int64) []int64 {
	seqs = slices.Clone(seqs)
	slices.Reverse(seqs)
	return seqs
}

func (f *fixture) person(name string) lethe.Person {
	f.t.Helper()
	return testkit.Must(f.log.Person(f.ctx, who(name)))(f.t)
}

// subject returns the pseudonym of someone who is one subject.
func (f *fixture) subject(name string) string {
	f.t.Helper()
	subjects := f.person(name).Subjects
	if len(subjects) != 1 {
		f.t.Fatalf("%s leads to %d subjects, want 1", name, len(subjects))
	}
	return subjects[0].ID
}

func (f *fixture) erase(names ...string) lethe.Receipt {
	f.t.Helper()
	receipt := testkit.Must(f.log.Erase(f.ctx, who(names...), ""))(f.t)
	if receipt.State != lethe.ReceiptComplete {
		f.t.Fatalf("the erasure is %s: %s", receipt.State, receipt.Waiting)
	}
	return receipt
}

func (f *fixture) keep(period lethe.Period) {
	f.t.Helper()
	testkit.Check(f.t, f.log.SetRetention(f.ctx, lethe.Retention{Keep: period}))
}

func (f *fixture) checkpoint() []byte {
	f.t.Helper()
	return testkit.Must(f.log.Checkpoint(f.ctx))(f.t)
}

func (f *fixture) prune() lethe.Pruned {
	f.t.Helper()
	return testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{}))(f.t)
}

// readyToPrune appends count old events and a policy, so that a prune takes just those.
func (f *fixture) readyToPrune(count int64) {
	f.t.Helper()
	f.fill(count)
	f.keep(90 * lethe.Day)
	f.checkpoint()
}

// pruneAll ages the whole log and moves it to the archive.
func (f *fixture) pruneAll() {
	f.t.Helper()
	f.keep(lethe.Day)
	f.clock.advance(2 * day)
	size := f.append(lethe.Event{Action: "clock.moved"}).LastSeq
	f.checkpoint()
	f.prune()
	testkit.Equal(f.t, "pruned events", f.info().Pruned, size-1)
}

func (f *fixture) verify() lethe.Report {
	f.t.Helper()
	return testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{}))(f.t)
}

func (f *fixture) verifyArchive() lethe.Report {
	f.t.Helper()
	return testkit.Must(lethe.VerifyArchive(f.ctx, f.archive, lethe.VerifyOptions{PublicKey: f.log.PublicKey()}))(f.t)
}

// verifies checks the whole log, and then the archive alone.
func (f *fixture) verifies() {
	f.t.Helper()
	f.checkpoint()
	report, info := f.verify(), f.info()
	f.passes(report)
	testkit.Equal(f.t, "events verified", [2]int64{report.Events, report.Archived}, [2]int64{info.Events, info.Pruned})
	f.passes(f.verifyArchive())
}

func (s *site) passes(report lethe.Report) {
	s.t.Helper()
	if !report.OK || len(report.Faults) > 0 {
		s.t.Errorf("a false alarm: %+v", report)
	}
}

func (s *site) firstFault(report lethe.Report) lethe.Fault {
	s.t.Helper()
	if report.OK || len(report.Faults) == 0 {
		s.t.Fatalf("verification passes: %+v", report)
	}
	return report.Faults[0]
}

// hides checks that content holds none of some values, in any case.
func (s *site) hides(where string, content []byte, values ...string) {
	s.t.Helper()
	content = bytes.ToLower(content)
	for _, value := range values {
		if bytes.Contains(content, bytes.ToLower([]byte(value))) {
			s.t.Errorf("%q is in %s", value, where)
		}
	}
}

func valuesOf(person lethe.Party) []string { return []string{person.ID, person.Name, person.Email} }
