package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// heldBy has the holds on each subject, and under "" those on the log.
type heldBy map[string][]string

func (h heldBy) coversLog() bool { return h[""] != nil }

func (h heldBy) subjects() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h)), func(id string) bool { return id == "" })
}

func (h heldBy) covers(event *segment.Event) bool {
	return h.coversLog() || slices.ContainsFunc(event.Facts.Subjects, func(id string) bool { return h[id] != nil })
}

// holdCovers reports whether a hold covers any event from first to last.
func (v *view) holdCovers(ctx context.Context, held heldBy, first, last int64) (covers bool, err error) {
	if len(held) == 0 || held.coversLog() {
		return held.coversLog(), nil
	}
	err = v.eachCandidate(ctx, query.Person(held.subjects()), first, last, func(event *segment.Event) bool {
		covers = held.covers(event)
		return !covers
	})
	return covers, err
}

// heldSubjects is for looking ahead. Whatever a hold forbids asks checkedHeld.
func (v *view) heldSubjects(ctx context.Context) (heldBy, error) {
	rows, err := v.q.Holds(ctx, v.number)
	if err != nil {
		return nil, err
	}
	return v.followHolds(ctx, rows)
}

// checkedHeld goes by the very rows that it has checked against the head.
func (t *logTx) checkedHeld(ctx context.Context) (heldBy, error) {
	rows, err := t.checkedHolds(ctx)
	if err != nil {
		return nil, err
	}
	return t.followHolds(ctx, rows)
}

// followHolds follows each hold's person to subjects that they have gained since.
func (v *view) followHolds(ctx context.Context, rows []sqlstore.Hold) (heldBy, error) {
	held, named := heldBy{}, map[string][]string{}
	for _, row := range rows {
		named[row.ID] = append(named[row.ID], row.Subject)
	}
	for id, start := range named {
		g, err := v.reach(ctx, start, nil)
		if err != nil {
			return nil, err
		}
		for subject := range g.members {
			held[subject] = append(held[subject], id)
		}
	}
	return held, nil
}

// sharing is what has been found out, up to an event, about the values that some subjects
// share with held ones. The search is then not repeated under the lock.
type sharing struct {
	subjects, held []string
	through        int64
	found          map[string]bool
}

// holdsOn returns the holds that keep some subjects from being erased.
func (v *view) holdsOn(ctx context.Context, subjects []string, known *sharing) ([]string, error) {
	held, err := v.heldSubjects(ctx)
	if err != nil {
		return nil, err
	}
	return v.holdsInTheWay(ctx, held, subjects, known, nil)
}

// holdsInTheWay is holdsOn for holds that have been read. appended are the events after
// the view's head, which its transaction has taken from the inbox.
func (v *view) holdsInTheWay(ctx context.Context, held heldBy, subjects []string, known *sharing, appended []sqlstore.Event) ([]string, error) {
	if len(held) == 0 {
		return nil, nil
	}
	others := slices.DeleteFunc(held.subjects(), func(id string) bool { return slices.Contains(subjects, id) })
	if !slices.Equal(known.subjects, subjects) || !slices.Equal(known.held, others) {
		*known = sharing{subjects: subjects, held: others, found: map[string]bool{}}
	}
	if err := v.findSharers(ctx, known); err != nil {
		return nil, err
	}
	for _, row := range appended {
		event, err := record.Parse(row.Record)
		if err != nil {
			return nil, err
		}
		known.note(event.Envelopes)
	}
	var holds []string
	for _, subject := range slices.Concat([]string{""}, subjects, slices.Collect(maps.Keys(known.found))) {
		holds = append(holds, held[subject]...)
	}
	slices.Sort(holds)
	return slices.Compact(holds), nil
}

func (v *view) findSharers(ctx context.Context, s *sharing) error {
	if len(s.held) == 0 {
		return nil
	}
	err := v.eachCandidate(ctx, query.Person(s.subjects, s.held), s.through+1, v.head.Size, func(event *segment.Event) bool {
		s.note(event.Envelopes)
		return true
	})
	if err == nil {
		s.through = v.head.Size
	}
	return err
}

func (s *sharing) note(envelopes []record.Envelope) {
	for _, envelope := range envelopes {
		if !slices.ContainsFunc(envelope.Owners, func(owner string) bool { return slices.Contains(s.subjects, owner) }) {
			continue
		}
		for _, owner := range envelope.Owners {
			if _, isHeld := slices.BinarySearch(s.held, owner); isHeld {
				s.found[strings.Clone(owner)] = true
			}
		}
	}
}
