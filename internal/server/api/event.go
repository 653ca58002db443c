package api

import (
	"context"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// maxFields bounds the list of fields, whose paths repeat their keys.
const (
	maxFields    = 2000
	maxPathBytes = 1024
)

type eventInput struct {
	InLog
	Matching
	Seq int64 `path:"seq" minimum:"1"`
}

// Field is one value of an event.
type Field struct {
	Path   string `json:"path" doc:"Keys and list indexes, with dots between. An object or list whose path is over 1 KiB is one value."`
	Value  string `json:"value" doc:"A string's text, or any other value's JSON."`
	Sealed bool   `json:"sealed,omitempty" doc:"It is stored sealed."`
	Erased bool   `json:"erased,omitempty" doc:"Its key was destroyed."`
	Lost   bool   `json:"lost,omitempty" doc:"It cannot be read, in an event with a key that is missing although nobody erased it. That is a fault."`
}

type eventDetail struct {
	Event    eventJSON `json:"event"`
	Archived bool      `json:"archived"`
	Fields   []Field   `json:"fields" doc:"The first 2,000."`
	More     bool      `json:"more_fields,omitempty"`
}

func (a *API) oneEvent() {
	a.serve(operation{
		Route: route("GET /events/{seq}", account.Reader, gate.Search), id: "getEvent", tag: "Events", summary: "Show one event, and which of its values are sealed",
		description: "An event that has expired, or does not match q, is 404. It is recorded as a search is.",
	}, func(ctx context.Context, call *gate.Call, in *eventInput) (eventDetail, error) {
		query := in.query(call)
		event, err := eventAt(ctx, call.Log, query, in.Seq)
		if err != nil {
			return eventDetail{}, err
		}
		withheld, err := eventAt(ctx, call.Log, lethe.Query{Pseudonyms: true}, in.Seq)
		if err != nil {
			return eventDetail{}, err
		}
		detail := eventDetail{Event: eventJSON(event.JSON), Archived: event.Archived}
		detail.add("", gjson.ParseBytes(event.JSON), gjson.ParseBytes(withheld.JSON), false)
		for i, field := range detail.Fields {
			if field.Value == lethe.Redacted {
				detail.Fields[i].Lost, detail.Fields[i].Erased = event.KeyLost, event.Erased && !event.KeyLost
			}
		}
		return detail, recordRead(ctx, call.Log, query, event.Unsealed, 1)
	})
}

func eventAt(ctx context.Context, log *lethe.Log, query lethe.Query, seq int64) (lethe.StoredEvent, error) {
	event, found, err := log.Event(ctx, seq, query)
	if err == nil && !found {
		err = problem.NotFound()
	}
	return event, err
}

// add walks a value beside the same one as a reader sees it. It goes by place, because a
// key can be sealed too.
func (d *eventDetail) add(path string, value, withheld gjson.Result, sealed bool) {
	sealed = sealed || withheld.Str == lethe.Sealed
	var others [][2]gjson.Result
	withheld.ForEach(func(key, item gjson.Result) bool {
		others = append(others, [2]gjson.Result{key, item})
		return true
	})
	place := 0
	if value.Type == gjson.JSON && len(path) <= maxPathBytes {
		value.ForEach(func(key, item gjson.Result) bool {
			var other [2]gjson.Result
			if place < len(others) {
				other = others[place]
			}
			name := key.Str
			if value.IsArray() {
				name = strconv.Itoa(place)
			}
			d.add(strings.TrimPrefix(path+".", ".")+name, item, other[1], sealed || strings.HasPrefix(other[0].Str, lethe.Sealed))
			place++
			return !d.More
		})
	}
	if d.More = d.More || place == 0 && len(d.Fields) == maxFields; place == 0 && !d.More {
		field := Field{Path: path, Value: value.Raw, Sealed: sealed}
		if value.Type == gjson.String {
			field.Value = value.Str
		}
		d.Fields = append(d.Fields, field)
	}
}
