package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

func describeHold(id string, subjects []string) string {
	if len(subjects) == 0 {
		return "Placed hold " + id + " on the whole log"
	}
	return "Placed hold " + id + " on " + listSubjects(subjects)
}

func (p *page) addStanding(event *lethe.StoredEvent) {
	id, isBefore := gjson.GetBytes(event.Data, "hold").Str, event.When().Before(p.Since)
	switch placed := event.Action == "lethe.hold_placed"; {
	case event.Action == "lethe.retention_set":
		p.addPolicy(event)
	case isBefore && placed:
		p.earlier[id] = rowOf(event, describeHold(id, subjectsOf(event)))
	case isBefore:
		delete(p.earlier, id)
	case p.covers(event.When()) && placed:
		p.Holds.add(rowOf(event, describeHold(id, subjectsOf(event))))
	case p.covers(event.When()):
		p.Holds.add(rowOf(event, "Released hold "+id))
	}
}

// addPolicy takes the policy at a moment from the first change after it.
func (p *page) addPolicy(event *lethe.StoredEvent) {
	var change struct {
		lethe.Retention
		Previous lethe.Retention `json:"previous"`
	}
	if err := json.Unmarshal(event.Data, &change); err != nil {
		p.Unread = fmt.Sprintf("event %d does not state a policy", event.Seq)
		return
	}
	if event.When().Before(p.Since) {
		return
	}
	if !p.opened {
		p.Opening, p.opened = change.Previous, true
	}
	if !p.covers(event.When()) {
		if !p.closed {
			p.Closing, p.closed = change.Previous, true
		}
		return
	}
	var changed []string
	for _, part := range partsOf(change.Previous, change.Retention) {
		if part.From != part.To {
			changed = append(changed, part.Name+": from "+part.From+" to "+part.To)
		}
	}
	p.Changes.add(rowOf(event, strings.Join(changed, "; ")))
}

type policyPart struct{ Name, From, To string }

// Policy compares the period's start with its end.
func (p *page) Policy() []policyPart { return partsOf(p.Opening, p.Closing) }

func partsOf(from, to lethe.Retention) []policyPart {
	part := func(name string, from, to lethe.Period) policyPart {
		words := func(period lethe.Period) string { return strings.Replace(period.String(), "none", "no limit", 1) }
		return policyPart{name, words(from), words(to)}
	}
	return []policyPart{
		part("Events stay in the database", from.Keep, to.Keep),
		part("Events stay in the archive", from.ArchiveKeep, to.ArchiveKeep),
		part("Context and IP addresses stay", from.ContextKeep, to.ContextKeep),
		part("Late events about the erased are redacted", from.LateWindow, to.LateWindow),
	}
}
