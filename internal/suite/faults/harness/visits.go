package harness

import (
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// VisitAction is the action of every event that the load appends.
const VisitAction = "page.visited"

// longAgo makes every visit old enough to prune, and late for anyone who is erased.
var longAgo = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// Visits is the run's projection. It has no key, so that an event applied twice shows.
var Visits = lethe.Projection{
	Name:     "visits",
	Log:      MainLog,
	Schema:   `CREATE TABLE visits (seq BIGINT NOT NULL, subject TEXT NOT NULL, name TEXT NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "visits", Subject: "subject", Columns: []string{"name"}}},
	Handlers: []lethe.Handler{{Action: VisitAction, Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO visits VALUES ($1, $2, $3)`, event.Seq, event.Actor.Subject, event.Actor.Name)
	}}},
}

// person is a label that is no personal value. Those are made from it.
type person string

func (p person) alias() string { return "id-" + string(p) }

// name is not the start of anyone else's.
func (p person) name() string { return "Guest " + string(p) + " Doe" }

const outcomePrefix = "of-"

// Visit returns an event of someone. Its outcome, which stays in the clear, has their
// label, so that a redacted visit still says whose it was.
func Visit(id, label string) lethe.Event {
	p := person(label)
	return lethe.Event{
		ID: id, Action: VisitAction, Time: longAgo, Outcome: outcomePrefix + label,
		Actor: &lethe.Party{ID: p.alias(), Name: p.name(), Email: "mail-" + label + "@example.org"},
	}
}

// Label returns the label of a visit's person.
func Label(event lethe.StoredEvent) string { return strings.TrimPrefix(event.Outcome, outcomePrefix) }
