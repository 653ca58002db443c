package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

// maxRows keeps a page, and the memory for it, small at any size of log.
const maxRows = 1000

// page is what the template shows.
type page struct {
	Options
	Log, PublicKey string
	Made           time.Time
	Verified       lethe.Report
	// Unread says why a damaged log could not be read to its end.
	Unread string

	// Opening and Closing are the policy at the period's start and at its end.
	Opening, Closing                       lethe.Retention
	Changes, Prunes, Erasures, Holds, Keys table
	Readers                                []*reader
	// Reads counts all, and OtherReads those of readers past maxRows.
	Reads, OtherReads int64

	// earlier are the holds from before the period that have not been released.
	earlier        map[string]row
	readers        map[[2]string]*reader
	opened, closed bool
}

type table struct {
	Rows         []row
	Total, Extra int64
}

type row struct {
	Seq      int64
	At       time.Time
	What, By string
}

func (t *table) add(r row) {
	if t.Total++; len(t.Rows) < maxRows {
		t.Rows = append(t.Rows, r)
	} else {
		t.Extra++
	}
}

// reader is one actor's reads of one kind.
type reader struct {
	Who, Action string
	Count       int64
	First, Last time.Time
}

// gather reads Lethe's own events. Those about policy and holds matter outside the period too.
func (p *page) gather(ctx context.Context, log *lethe.Log) (err error) {
	p.earlier, p.readers = map[string]row{}, map[[2]string]*reader{}
	if p.Closing, err = log.Retention(ctx); err != nil {
		return err
	}
	// The event that placed a hold may have expired.
	standing, err := log.Holds(ctx)
	if err != nil {
		return err
	}
	for _, hold := range standing {
		if hold.PlacedAt.Before(p.Since) {
			p.earlier[hold.ID] = row{Seq: hold.Seq, At: hold.PlacedAt, What: describeHold(hold.ID, hold.Subjects)}
		}
	}
	err = each(ctx, log, "action:lethe.retention_set,lethe.hold_placed,lethe.hold_released", p.addStanding)
	if !p.opened {
		p.Opening = p.Closing
	}
	inPeriod := p.Holds
	p.Holds = table{Total: inPeriod.Extra, Extra: inPeriod.Extra}
	for _, r := range slices.SortedFunc(maps.Values(p.earlier), func(a, b row) int { return cmp.Compare(a.Seq, b.Seq) }) {
		r.What += ", before the period"
		p.Holds.add(r)
	}
	for _, r := range inPeriod.Rows {
		p.Holds.add(r)
	}
	var query strings.Builder
	query.WriteString("action:lethe.*")
	for name, bound := range map[string]time.Time{"since": p.Since, "until": p.Until} {
		if !bound.IsZero() {
			query.WriteString(" " + name + ":" + bound.UTC().Format(time.RFC3339Nano))
		}
	}
	return cmp.Or(each(ctx, log, query.String(), p.addEvent), err)
}

// each goes on past a damaged event, and returns the first error.
func each(ctx context.Context, log *lethe.Log, query string, visit func(*lethe.StoredEvent)) (failure error) {
	for event, err := range log.Search(ctx, lethe.Query{Text: query, OldestFirst: true, Pseudonyms: true}) {
		if failure = cmp.Or(failure, err); err == nil {
			visit(&event)
		}
	}
	return failure
}

func rowOf(event *lethe.StoredEvent, what string) row {
	return row{event.Seq, event.When(), what, actorOf(event)}
}

// actorOf leaves names out, which may be a person's even where they are not sealed.
func actorOf(event *lethe.StoredEvent) string {
	switch actor := event.Actor; {
	case actor == nil:
		return ""
	case actor.Subject != "":
		return "subject " + actor.Subject
	default:
		return strings.TrimSpace(actor.Type + " " + actor.ID)
	}
}

func subjectsOf(event *lethe.StoredEvent) (subjects []string) {
	for _, target := range event.Targets {
		subjects = append(subjects, target.Subject)
	}
	return subjects
}

func listSubjects(subjects []string) string {
	const shown = 5
	if more := len(subjects) - shown; more > 0 {
		return fmt.Sprintf("subjects %s and %d more", strings.Join(subjects[:shown], ", "), more)
	} else if len(subjects) == 1 {
		return "subject " + subjects[0]
	}
	return "subjects " + strings.Join(subjects, ", ")
}

func (p *page) addEvent(event *lethe.StoredEvent) {
	number := func(name string) string { return humanize.Comma(gjson.GetBytes(event.Data, name).Int()) }
	switch name := strings.TrimPrefix(event.Action, "lethe."); name {
	case "pruned":
		p.Prunes.add(rowOf(event, "Moved events "+number("first")+" to "+number("last")+" to the archive"))
	case "expired":
		p.Prunes.add(rowOf(event, "Events "+number("first")+" to "+number("through")+" expired"))
	case "keys_expired":
		p.Prunes.add(rowOf(event, fmt.Sprintf("Keys expired: %d", len(event.Targets))))
	case "erased":
		p.Erasures.add(rowOf(event, "Erased "+listSubjects(subjectsOf(event))))
	case "erasure_requested":
		p.Erasures.add(rowOf(event, "Asked to erase "+listSubjects(subjectsOf(event))+", which had to wait"))
	case "loss_acknowledged":
		p.Keys.add(rowOf(event, "Gave up the lost keys of "+listSubjects(subjectsOf(event))))
	case "recovered":
		p.Keys.add(rowOf(event, "Recovered from a backup, and began a new epoch"))
	case "signing_key_changed":
		p.Keys.add(rowOf(event, "Changed the signing key"))
	case "master_key.rotated":
		p.Keys.add(rowOf(event, "Rotated the master key"))
	default:
		verb := name[strings.LastIndexByte(name, '.')+1:]
		if slices.Contains([]string{"read", "exported", "followed"}, verb) && !gjson.GetBytes(event.Data, "pseudonyms").Bool() {
			p.addRead(event)
		}
	}
}

func (p *page) addRead(event *lethe.StoredEvent) {
	p.Reads++
	key := [2]string{actorOf(event), event.Action}
	r := p.readers[key]
	if r == nil && len(p.Readers) == maxRows {
		p.OtherReads++
		return
	} else if r == nil {
		r = &reader{Who: key[0], Action: key[1], First: event.When()}
		p.readers[key], p.Readers = r, append(p.Readers, r)
	}
	r.Count++
	r.Last = event.When()
}
