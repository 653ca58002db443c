package console

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

// shownTargets is how many a row names.
const shownTargets = 2

// row is an event as a line of the list.
type row struct {
	Seq             int64
	When            time.Time
	Action, Outcome string
	Actor           party
	Targets         []party
	MoreTargets     int
	Archived        bool
}

// party is an actor or a target.
type party struct {
	Label, Type string
	// Term finds its events. A person's is their subject id, so no link holds a personal value.
	Term, Subject string
}

// Hidden reports a label that stands in for a value.
func (p party) Hidden() bool { return p.Label == lethe.Sealed || p.Label == lethe.Redacted }

// Pseudonym is enough of the subject id to tell people apart by eye.
func (p party) Pseudonym() string { return p.Subject[max(len(p.Subject)-6, 0):] }

func partyOf(value gjson.Result) party {
	text := func(name string) string { return value.Get(name).String() }
	return party{
		Label: cmp.Or(text("name"), text("email"), text("login"), text("id"), text("type")), Type: text("type"),
		Term: cmp.Or(text("subject"), text("id")), Subject: text("subject"),
	}
}

func rowOf(text []byte) row {
	event := gjson.ParseBytes(text)
	r := row{
		Seq: event.Get("seq").Int(), When: event.Get("time").Time(), Action: event.Get("action").Str, Outcome: event.Get("outcome").String(),
		Actor: partyOf(event.Get("actor")),
	}
	if r.When.IsZero() {
		r.When = event.Get("recorded_at").Time()
	}
	targets := event.Get("targets").Array()
	for _, target := range targets[:min(len(targets), shownTargets)] {
		r.Targets = append(r.Targets, partyOf(target))
	}
	r.MoreTargets = len(targets) - len(r.Targets)
	return r
}

// Tone is the colour of the outcome.
func (r row) Tone() string {
	switch r.Outcome {
	case "success", "allowed", "ok":
		return "good"
	case "failure", "denied", "error":
		return "bad"
	}
	return ""
}
