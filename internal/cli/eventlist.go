package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

// eventList prints events as a table, or with --json one a line.
type eventList struct {
	reading
	table *display.Table
}

func (a *app) newEventList() *eventList {
	return &eventList{reading{app: a}, a.out.table(
		display.Column{Title: "SEQ", Right: true},
		display.Column{Title: "TIME"},
		display.Column{Title: "ACTOR", Share: 1},
		display.Column{Title: "ACTION", Share: 2},
		display.Column{Title: "TARGETS", Share: 1},
		display.Column{Title: "OUTCOME"},
		display.Column{Title: "STREAM", Share: 1, Optional: true},
		display.Column{Title: "VERSION", Right: true, Optional: true},
		display.Column{Title: "DATA", Optional: true},
	)}
}

// print prints the events, and if they are live, each as soon as it comes.
func (l *eventList) print(all events, live bool) error {
	for event, err := range l.skipDamaged(all) {
		if err != nil {
			_ = l.flush() // kept for Run
			return err
		}
		if err = l.add(&event); err == nil && live {
			err = l.flush()
		}
		if err != nil {
			return err
		}
	}
	return l.flush()
}

func (l *eventList) add(event *lethe.StoredEvent) error {
	if !l.app.settings.JSON {
		return l.table.Add(eventRow(event)...)
	}
	_, _ = l.app.out.Write(event.JSON) // the next write fails too
	_, err := l.app.out.Write([]byte{'\n'})
	return err
}

func (l *eventList) flush() error { return cmp.Or(l.table.Flush(), l.app.out.Flush()) }

const (
	emptyCell    = "-"
	targetsShown = 3
)

func eventRow(event *lethe.StoredEvent) []string {
	when := event.Time
	if when.IsZero() {
		when = event.RecordedAt
	}
	var targets []string
	for i := range min(len(event.Targets), targetsShown) {
		targets = append(targets, partyName(&event.Targets[i]))
	}
	if more := len(event.Targets) - targetsShown; more > 0 {
		targets = append(targets, "+"+strconv.Itoa(more))
	}
	outcome := cmp.Or(event.Outcome, emptyCell)
	if event.KeyLost {
		outcome += "  KEY LOST"
	}
	return []string{
		strconv.FormatInt(event.Seq, 10), display.Time(when), partyName(event.Actor),
		event.Action, cmp.Or(strings.Join(targets, ", "), emptyCell), outcome,
		event.Stream, versionCell("", event.StreamVersion), versionCell("v", int64(event.DataVersion)),
	}
}

func versionCell(prefix string, version int64) string {
	if version == 0 {
		return ""
	}
	return prefix + strconv.FormatInt(version, 10)
}

// partyName prefers what a query can be given: a person's alias, or else an id.
func partyName(party *lethe.Party) string {
	if party == nil {
		return emptyCell
	}
	if party.Subject != "" {
		return cmp.Or(party.Login, party.Email, party.ID, party.Name, party.Subject)
	}
	return cmp.Or(party.ID, party.Login, party.Email, party.Name, party.Type, emptyCell)
}
