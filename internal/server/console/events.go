package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/server/problem"
)

// eventRoutes are all that the viewer has. Each must take its query from [visit.query] or [visit.fixed].
var eventRoutes = []route{
	{"GET /events", showEvents}, {"GET /events/{seq}", showEvent}, {"GET /events/histogram", showHistogram},
	{"GET /events/tail", tail}, {"POST /events/export", exportEvents},
}

// withoutReads leaves out what looking at the log adds to it.
const withoutReads = "-action:lethe.*.read,lethe.events.followed,lethe.viewer.*"

// fixed is what every event shown must match.
func (v *visit) fixed() string {
	if v.Viewer == nil {
		return ""
	}
	return v.Viewer.Filter + " -action:lethe.*"
}

// query is the terms typed, and those that go without saying. An event must match every term,
// and both texts are whole queries, so nothing typed can undo the fixed ones.
func (v *visit) query() (string, error) {
	typed := v.Field("q")
	parsed, err := query.Parse(typed, v.console.Store.Now())
	if err == nil && !v.Can(account.Auditor) {
		err = parsed.CheckPseudonymous() // here too, so that it numbers the terms as they were typed
	}
	if v.Viewer == nil && v.Field("reads") == "" && !strings.Contains(typed, lethe.OwnLogName+".") {
		return typed + " " + withoutReads, err
	}
	return v.fixed() + " " + typed, err
}

// Here is one of the events' pages with this visit's query.
func (v *visit) Here(page string, pairs ...string) string {
	return withParameters(v.Base+"/events"+page, append([]string{"q", v.Field("q"), "reads", v.Field("reads")}, pairs...)...)
}

func (v *visit) search(text string) string {
	return withParameters(v.Base+"/events", "q", strings.TrimSpace(text), "reads", v.Field("reads"))
}

// maxTermBytes keeps a long value out of the links that filter by it.
const maxTermBytes = 256

// Narrowed is this search with one more term, or nothing for a value that no term should name.
func (v *visit) Narrowed(field, value string) string {
	if field == "" || value == "" || value == lethe.Sealed || value == lethe.Redacted || len(field)+len(value) > maxTermBytes {
		return ""
	}
	term := field + ":" + query.Quote(value)
	if strings.Contains(" "+v.Field("q")+" ", " "+term+" ") {
		term = ""
	}
	return v.search(v.Field("q") + " " + term)
}

// Timeless is the query without its times.
func (v *visit) Timeless() string { return query.WithoutWindow(v.Field("q")) }

type preset struct {
	Label, Link string
	Current     bool
}

// Presets are the usual stretches of time.
func (v *visit) Presets() (presets []preset) {
	for _, period := range []string{"1h", "24h", "7d", "30d", ""} {
		text := v.Timeless()
		if period != "" {
			text = strings.TrimSpace(text + " since:" + period)
		}
		presets = append(presets, preset{cmp.Or(period, "All"), v.search(text), text == strings.Join(strings.Fields(v.Field("q")), " ")})
	}
	return presets
}

type eventsPage struct {
	Rows   []screen[row]
	Faults []lethe.Fault
	Cursor string
	// Expired is set on the last page.
	Expired int64
	// Newest is where the live tail starts.
	Newest int64
	// Refusal says what is wrong with the query.
	Refusal string
	// Open is the event that the URL shows beside the list, if any.
	Open int64
}

func showEvents(v *visit) error {
	page, err := v.findEvents()
	if !v.IsPart() && (errors.Is(err, lethe.ErrInvalid) || errors.Is(err, lethe.ErrNeedsUnsealing)) {
		p := problem.Of(err) // the query's, which must stay in its box
		return v.renderAs(p.Status, "events", eventsPage{Refusal: p.Detail})
	}
	if err == nil {
		err = v.recordView("events", len(page.Rows))
	}
	switch {
	case err != nil:
		return err
	case v.IsPart():
		return v.render("rows", page)
	}
	page.Open, _ = strconv.ParseInt(v.Field("event"), 10, 64) // anything else opens none
	return v.render("events", page)
}

func (v *visit) findEvents() (page eventsPage, err error) {
	text, err := v.query()
	if err != nil {
		return page, err
	}
	info, err := v.ask[lethe.LogInfo]("GET ", nil)
	if err != nil {
		return page, err
	}
	found, err := v.ask[eventList](withParameters("GET /events", "q", text, "cursor", v.Field("cursor")), nil)
	page = eventsPage{Faults: found.Faults, Cursor: found.NextCursor, Expired: found.Expired, Newest: info.Events}
	for _, event := range found.Events {
		r := rowOf(event)
		r.Archived, page.Newest = r.Seq <= info.Pruned, max(page.Newest, r.Seq)
		page.Rows = append(page.Rows, screen[row]{v, r})
	}
	return page, err
}

type eventList struct {
	Events     []json.RawMessage `json:"events"`
	NextCursor string            `json:"next_cursor"`
	Faults     []lethe.Fault     `json:"faults"`
	Expired    int64             `json:"expired"`
}

func exportEvents(v *visit) error {
	text, err := v.query()
	if err != nil {
		return err
	}
	return v.download(withParameters("GET /export", "q", text, "format", v.Field("format")), nil, "")
}
