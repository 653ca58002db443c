package draft_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
)

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func addresses(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "p%d@example.org ", i)
	}
	return `"` + text.String() + `"`
}

func TestRefusals(t *testing.T) {
	with := func(members string) string { return `{"action":"a",` + members + `}` }
	for _, test := range []struct{ event, field, problem string }{
		{``, "", "ends too early"},
		{`["secret"]`, "", "must be a JSON object"},
		{`{"action":secret}`, "", "not valid JSON, at byte 11"},
		{with(`"data":{"secret":1,"secret":2}`), "", "same key twice"},
		{with(`"data":"secret` + "\xff" + `"`), "", "UTF-8"},
		{with(`"colour":1`), "", `unknown field "colour"`},
		{with(`"format":"x"`), "", `unknown field "format"`},
		{with(`"secret@example.org":1`), "", "not shown"},
		{`{"action":" "}`, "action", "required"},
		{`{"action":7}`, "action", "string"},
		{`{"action":"lethe\u002epruned"}`, "action", "Lethe's own"},
		{`{"action":"mail to secret%40example.org"}`, "action", "e-mail address"},
		{`{"action":"[sealed:0.0]"}`, "action", "must not hold"},
		{with(`"source":"secret@example.org"`), "source", "e-mail address"},
		{with(`"id":["secret"]`), "id", "string or a number"},
		{with(`"outcome":true`), "outcome", "string"},
		{with(`"time":"2026-03-01T09:30:00"`), "time", "no time zone"},
		{with(`"time":"2026-03-01T09:30:00+24:00"`), "time", "no time zone has"},
		{with(`"time":"2026-03-01 09:30:00 -0160"`), "time", "no time zone has"},
		{with(`"time":"secret"`), "time", "RFC 3339"},
		{with(`"actor":"secret"`), "actor", "object"},
		{with(`"actor":{"name":"secret"}`), "actor", "no erasure could find them"},
		{with(`"actor":{"id":"unknown","personal":"secret"}`), "actor", "no erasure could find them"},
		{with(`"actor":{"id":"u","subject":"secret"}`), "actor.subject", "set by Lethe"},
		{with(`"targets":{"id":"secret"}`), "targets", "list"},
		{with(`"targets":[{"id":"u"},{"id":"v","email":["secret"]}]`), "targets[1].email", "string"},
		{with(`"actor":{"id":"` + strings.Repeat("secret", 200) + `"}`), "actor", "1024 bytes"},
		{with(`"data":"` + strings.Repeat("x", model.MaxEventBytes) + `"`), "", "1 MiB"},
		{with(`"data":` + nested(model.MaxDepth)), "", "64 levels"},
		{with(`"context":` + nested(model.MaxDepth)), "", "64 levels"},
		{with(`"data":` + nested(20_000)), "", "64 levels"},
		{with(`"data":` + addresses(model.MaxPeople+1)), "", "1,000 people"},
	} {
		_, err := draft.Parse([]byte(test.event))
		refused, ok := errors.AsType[*model.EventError](err)
		if !ok || refused.Field != test.field || !strings.Contains(refused.Problem, test.problem) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.80s gives %v, want %q: %s", test.event, err, test.field, test.problem)
		}
	}
}

func TestAtTheLimits(t *testing.T) {
	parse(t, `{"action":"a","data":`+nested(model.MaxDepth-1)+`}`)
	if d := parse(t, `{"action":"a","data":`+addresses(model.MaxPeople)+`}`); len(d.People) != model.MaxPeople {
		t.Errorf("the event has %d people", len(d.People))
	}
}

func TestText(t *testing.T) {
	for event, want := range map[string]string{
		` { "data" : [1.50, 1e400, "\u00e9\/<"], "action":"a" } `:     `{"data":[1.50,1e400,"é/<"],"action":"a"}`,
		`{"id":"","action":"a"}`:                                      `{"action":"a"}`,
		`{"action":"a","id":null}`:                                    `{"action":"a"}`,
		`{"action":"a","time":"2026-03-01T09:30:00.120000000+01:00"}`: `{"action":"a","time":"2026-03-01T09:30:00.120000000+01:00"}`,
		`{"action":"a","time":"2026-03-01 09:30:00 +0100"}`:           `{"action":"a","time":"2026-03-01T09:30:00+01:00"}`,
		`{"action":"a","time":"2026-03-01T09:30:00.1234567891Z"}`:     `{"action":"a","time":"2026-03-01T09:30:00.123456789Z"}`,
		`{"action":"a","time":"2026-03-01T09:30:00+0600"}`:            `{"action":"a","time":"2026-03-01T09:30:00+06:00"}`,
		`{"action":"a","time":"2026-03-01T9:30:00,5Z"}`:               `{"action":"a","time":"2026-03-01T09:30:00.5Z"}`,
	} {
		if got := parse(t, event).Text; got != want {
			t.Errorf("%s becomes %s, want %s", event, got, want)
		}
	}
}

func TestWithID(t *testing.T) {
	without := parse(t, `{"action":"a"}`)
	if got := without.WithID("x").Plain(); got != `{"id":"x","action":"a"}` || without.HasID() {
		t.Errorf("the copy is %s, and the original's id %q", got, without.ID)
	}
	if got := parse(t, `{"action":"a","id":7}`).WithID("x").ID; got != "7" {
		t.Errorf("the event's own id became %q", got)
	}
}

func TestFromEvent(t *testing.T) {
	d, err := draft.FromEvent(&model.Event{
		ID: "e", Action: "a", Time: time.Date(1900, 1, 1, 0, 19, 32, 1, time.FixedZone("", 19*60+32)),
		Actor: &model.Party{ID: "u", Subject: "ignored"}, Targets: []model.Party{{Type: "doc"}, {Type: "doc"}}, Data: json.RawMessage(` [ 1 ] `),
	})
	const want = `{"id":"e","action":"a","time":"1900-01-01T00:00:00.000000001Z","actor":{"id":"u"},"targets":[{"type":"doc"},{"type":"doc"}],"data":[1]}`
	if err != nil || d.Text != want {
		t.Errorf("the draft is %+v, %v", d, err)
	}
	for field, event := range map[string]model.Event{
		"data":    {Action: "a", Data: json.RawMessage(`1,"outcome":"smuggled"`)},
		"context": {Action: "a", Context: json.RawMessage(`{`)},
		"outcome": {Action: "a", Outcome: "\xff"},
	} {
		_, err := draft.FromEvent(&event)
		if refused, ok := errors.AsType[*model.EventError](err); !ok || refused.Field != field {
			t.Errorf("a bad %s gives %v", field, err)
		}
	}
}
