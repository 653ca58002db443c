package stress

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/lethe/lethe"
)

// known is what the stores had acknowledged at one moment.
type known struct {
	// stored holds ids of events, and erased people.
	stored, erased map[string]bool
}

// facts is what the workers have been told.
type facts struct {
	mu sync.Mutex
	known
	// doomed holds the people whose erasure has been asked for.
	doomed map[string]bool
	heard  map[string]int
}

func newFacts() *facts {
	return &facts{known: known{map[string]bool{}, map[string]bool{}}, doomed: map[string]bool{}, heard: map[string]int{}}
}

func (f *facts) acknowledge(call string, events []lethe.Event, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range events {
		f.stored[event.ID] = true
	}
	return nil
}

func (f *facts) beginErasure(person string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.doomed[person] = true
}

func (f *facts) endErasure(person string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.erased[person] = true
}

func (f *facts) isDoomed(person string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.doomed[person]
}

func (f *facts) now() known {
	f.mu.Lock()
	defer f.mu.Unlock()
	return known{maps.Clone(f.stored), maps.Clone(f.erased)}
}

func (f *facts) hear(_ context.Context, event lethe.StoredEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard[event.ID]++
}

func (f *facts) checkHeard() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.stored {
		if f.heard[id] != 1 {
			return fmt.Errorf("listeners heard of event %s %d times", id, f.heard[id])
		}
	}
	if len(f.heard) != len(f.stored) {
		return fmt.Errorf("listeners heard of %d events, and %d were acknowledged", len(f.heard), len(f.stored))
	}
	return nil
}

func personOf(event lethe.StoredEvent) string {
	return strings.TrimPrefix(event.Outcome, outcomeOf(""))
}

// readAll returns the visits, which must agree with all that was known before the
// search began.
func readAll(ctx context.Context, log *lethe.Log, facts *facts, oldestFirst bool) (events []lethe.StoredEvent, err error) {
	before, found := facts.now(), map[string]bool{}
	for event, err := range log.Search(ctx, lethe.Query{Text: "action:" + visitAction, OldestFirst: oldestFirst}) {
		if err != nil {
			return nil, fmt.Errorf("searching: %w", err)
		}
		person, name := personOf(event), event.Actor.Name
		switch {
		case found[event.ID]:
			return nil, fmt.Errorf("event %s was found twice", event.ID)
		case len(events) > 0 && oldestFirst != (event.Seq > events[len(events)-1].Seq):
			return nil, fmt.Errorf("event %d came after event %d", event.Seq, events[len(events)-1].Seq)
		case before.erased[person] && name != lethe.Redacted:
			return nil, fmt.Errorf("event %d still names %s, who was erased", event.Seq, person)
		case name != nameOf(person) && (name != lethe.Redacted || !facts.isDoomed(person)):
			return nil, fmt.Errorf("event %d names %s as %q", event.Seq, person, name)
		}
		found[event.ID], events = true, append(events, event)
	}
	for id := range before.stored {
		if !found[id] {
			return nil, fmt.Errorf("event %s was acknowledged, and the next search missed it", id)
		}
	}
	return events, nil
}

// checkSubjects passes over late events, which have no subject.
func checkSubjects(events []lethe.StoredEvent) error {
	subjects := map[string]string{}
	for _, event := range events {
		person, subject := personOf(event), event.Actor.Subject
		if subjects[person] == "" {
			subjects[person] = subject
		} else if subject != "" && subject != subjects[person] {
			return fmt.Errorf("%s has the subjects %s and %s", person, subjects[person], subject)
		}
	}
	return nil
}

// checkProjection is given the events oldest first.
func checkProjection(ctx context.Context, store *lethe.Store, events []lethe.StoredEvent) error {
	rows, err := store.DB().QueryContext(ctx, `SELECT seq, subject, name FROM visits ORDER BY seq`)
	if err != nil {
		return err
	}
	defer rows.Close()
	type row struct {
		seq           int64
		subject, name string
	}
	for _, event := range events {
		var got row
		if rows.Next() {
			if err := rows.Scan(&got.seq, &got.subject, &got.name); err != nil {
				return err
			}
		}
		if want := (row{event.Seq, event.Actor.Subject, event.Actor.Name}); got != want {
			return fmt.Errorf("the projection has %v where the log has %v", got, want)
		}
	}
	if rows.Next() {
		return fmt.Errorf("the projection has more rows than the %d visits", len(events))
	}
	return rows.Err()
}

// checkHealth must pass at any moment: work under way raises no false alarm.
func checkHealth(ctx context.Context, log *lethe.Log) error {
	report, err := log.Verify(ctx, lethe.VerifyOptions{})
	if err != nil {
		return fmt.Errorf("verifying: %w", err)
	}
	if !report.OK {
		return fmt.Errorf("verification fails: %+v", report.Faults)
	}
	health, err := log.Doctor(ctx, lethe.DoctorOptions{})
	if err != nil {
		return fmt.Errorf("asking the doctor: %w", err)
	}
	if !health.OK {
		return fmt.Errorf("the doctor finds %+v", health.Findings)
	}
	return nil
}
