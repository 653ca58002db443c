package harness

import (
	"context"

	"github.com/lethe/lethe"
)

// read returns the visits, which must agree with what was known before and after the search.
func (m *model) read(ctx context.Context, client Client, oldestFirst bool) (events []lethe.StoredEvent, err error) {
	before, found := m.now(), map[string]bool{}
	for event, err := range client.Search(ctx, lethe.Query{Text: "action:" + VisitAction, OldestFirst: oldestFirst}) {
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	after := m.now()
	for i, event := range events {
		p, name := person(Label(event)), event.Actor.Name
		switch {
		case found[event.ID]:
			return nil, brokenf("event %s is stored twice", event.ID)
		case after.events[event.ID] < unknown:
			return nil, brokenf("event %s was refused, and is stored", event.ID)
		case i > 0 && oldestFirst != (event.Seq > events[i-1].Seq):
			return nil, brokenf("event %d came after event %d", event.Seq, events[i-1].Seq)
		case before.erasures[p] == acknowledged && name != lethe.Redacted:
			return nil, brokenf("event %d still names %s, who was erased", event.Seq, p)
		case event.KeyLost, name != p.name() && (name != lethe.Redacted || after.erasures[p] < unknown):
			return nil, brokenf("event %d names %s as %q", event.Seq, p, name)
		}
		found[event.ID] = true
	}
	for id, outcome := range before.events {
		if outcome == acknowledged && !found[id] {
			return nil, brokenf("event %s was acknowledged, and is lost", id)
		}
	}
	return events, nil
}

// checkContent is for a store that nobody is writing to.
func (r *Run) checkContent(ctx context.Context, replica *Replica) error {
	events, err := r.model.read(ctx, replica, true)
	if err == nil {
		err = checkPeople(events)
	}
	if err == nil {
		err = r.model.checkWhole(events)
	}
	if err != nil || r.config.WithoutProjection {
		return err
	}
	return checkProjection(ctx, replica.Store, events)
}

// checkPeople gives each person one subject, erased everywhere or nowhere. Late events have none.
func checkPeople(events []lethe.StoredEvent) error {
	subjects, names := map[string]string{}, map[string]string{}
	for _, event := range events {
		label, actor := Label(event), event.Actor
		if name, seen := names[label]; seen && name != actor.Name {
			return brokenf("%s is erased from only some events", label)
		}
		if names[label] = actor.Name; subjects[label] == "" {
			subjects[label] = actor.Subject
		} else if actor.Subject != "" && actor.Subject != subjects[label] {
			return brokenf("%s has the subjects %s and %s", label, subjects[label], actor.Subject)
		}
	}
	return nil
}

// checkWhole finds an append of which only a part is stored.
func (m *model) checkWhole(events []lethe.StoredEvent) error {
	found := map[string]bool{}
	for _, event := range events {
		found[event.ID] = true
	}
	for _, batch := range m.doubtful {
		for _, event := range batch {
			if found[event.ID] != found[batch[0].ID] {
				return brokenf("of the events %s and %s, which were appended together, only one is stored", batch[0].ID, event.ID)
			}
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
			return brokenf("the projection has %v where the log has %v", got, want)
		}
	}
	if rows.Next() {
		return brokenf("the projection has more rows than the %d visits", len(events))
	}
	return rows.Err()
}
