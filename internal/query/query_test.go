package query_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
)

var now = time.Date(2026, 3, 10, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var subjects = map[string]string{"u_17": "SUBJECT-A", "ana@example.org": "SUBJECT-A", "u_42": "SUBJECT-B"}

type event struct {
	model.StoredEvent
	record *record.Record
	entry  index.Entry
}

func store(texts ...string) (events []event) {
	key := seal.NewKey()
	keys := record.Keys{record.LogOwner: {Key: key}, "SUBJECT-A": {Key: key}, "SUBJECT-B": {Key: key}}
	sealer := record.Sealer{LogID: "L", LogKey: key}
	for i, text := range texts {
		d := must(draft.Parse([]byte(text)))
		var owners []seal.Owner
		for _, person := range d.People {
			owners = append(owners, seal.Owner{ID: subjects[person.Aliases[0].Value], Key: key})
		}
		sealed := must(sealer.Seal(d, owners))
		parsed := must(record.Parse(sealed.Line(record.Stamp{LogID: "L", Seq: int64(i + 1), RecordedAt: record.FormatTime(now)})))
		events = append(events, event{must(must(parsed.Open(keys)).Decode()), parsed, index.NewEntry(must(parsed.Facts()), now)})
	}
	return events
}

var events = store(
	`{"id":"e1","source":"app","action":"member.added","time":"2026-03-01T00:00:00Z","actor":{"id":"u_17","name":"Ana Müller"},`+
		`"targets":[{"id":"u_42"},{"type":"project","id":"p_9"}],"context":{"ip":"203.0.113.7"},"outcome":"success","data":{"to":"admin","n":1.50}}`,
	`{"id":22,"action":"member.removed","time":"2026-03-05T00:00:00.0000005Z","actor":{"id":"u_42"},"outcome":"failure",`+
		`"data":{"a.b":{"c":true},"list":[{"k":"x"},{"k":"y, *"}],"url":"https://example.org/a"}}`,
	`{"id":"01KJMC0000000000000000QRST","action":"mail.sent","actor":{"type":"service","id":"mailer"},`+
		`"targets":[{"type":"inbox","id":"of ana@example.org"}],"outcome":"to ana@example.org","data":"say \"hi\""}`,
)

// search returns the matching events' numbers, and checks that the index hides none.
func search(t *testing.T, q *query.Query) (found string) {
	t.Helper()
	err := q.Resolve(func(name string) ([]string, error) { return strings.Fields(subjects[name]), nil })
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range events {
		if q.Matches(&e.StoredEvent, e.record) {
			found += strconv.FormatInt(e.Seq, 10)
			if !q.Filter().Passes(e.entry) {
				t.Errorf("event %d matches, and the index hides it", e.Seq)
			}
		}
	}
	return found
}

var matches = map[string]string{
	``:                                   "123",
	`actor:ana@example.org`:              "1",
	`Actor:u_17,u_42`:                    "12",
	`actor:mailer`:                       "3",
	`actor:stranger`:                     "",
	`-actor:u_17`:                        "23",
	`target:u_42 target:p_9`:             "1",
	`target:"of ana@example.org"`:        "3",
	`person:u_42`:                        "12",
	`person:u_17`:                        "13",
	`person:mailer`:                      "",
	`action:member.*`:                    "12",
	`action:member`:                      "",
	`action:m*.*ed -action:*.added`:      "2",
	`action:mail.sent*sent`:              "",
	`outcome:failure,success`:            "12",
	`outcome:"to ana@example.org"`:       "3",
	`outcome:fail*`:                      "2",
	`id:22`:                              "2",
	`source:app`:                         "1",
	`source:""`:                          "23",
	`data.to:admin`:                      "1",
	`data.n:1.50`:                        "1",
	`data.a.b.c:true`:                    "2",
	`data.list.k:x`:                      "2",
	`data.list.1.k:x`:                    "",
	`data.list.1.k:"y, *"`:               "2",
	`data.t:admin`:                       "",
	`data.to:*`:                          "1",
	`data:admin`:                         "1",
	`context.ip:203.0.113.*`:             "1",
	`since:2026-03-01`:                   "123",
	`until:2026-03-01`:                   "",
	`since:7d`:                           "23",
	`-since:7d`:                          "1",
	`-until:1d`:                          "3",
	`until:2026-03-05T00:00:00.0000006Z`: "12",
	`since:2026-03-05T00:00:00.0000006Z`: "3",
	`MÜLLER admin`:                       "1",
	`"ana müller"`:                       "1",
	`"say \"hi\""`:                       "3",
	`203.0.113.7`:                        "1",
	`https://example.org/a`:              "2",
	`outcome`:                            "",
	`subject`:                            "",
	`subject-b`:                          "12",
	`qrst`:                               "",
	`01KJMC0000000000000000QRST`:         "3",
	`2026-03-10`:                         "",
}

func TestMatches(t *testing.T) {
	for text, want := range matches {
		if got := search(t, must(query.Parse(text, now))); got != want {
			t.Errorf("%s finds %q, want %q", text, got, want)
		}
	}
	if got := search(t, query.Person([]string{"SUBJECT-A"})); got != "13" {
		t.Errorf("a subject's events are %q", got)
	}
}

func TestFilterRulesOut(t *testing.T) {
	for _, text := range []string{"actor:u_42", "target:p_8", "person:stranger", "action:mail.*", "-action:member.*", "outcome:failure", "id:22", "source:other", "since:7d"} {
		q := must(query.Parse(text, now))
		if search(t, q); q.Filter().Passes(events[0].entry) {
			t.Errorf("the index does not rule out event 1 for %s", text)
		}
	}
}

func TestRefusalsQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`a actr:secret`:                       `term 2 of the query has the unknown field "actr"`,
		`actor:`:                              "empty value",
		`id:secret,`:                          "empty value",
		`-`:                                   "empty value",
		`"secret`:                             "not closed",
		`actor:secret*`:                       "wildcard",
		`since:secret`:                        "needs one date",
		`since:none`:                          "needs one date",
		`until:1d,2d`:                         "needs one date",
		"secret\xff":                          "UTF-8",
		strings.Repeat("a", query.MaxBytes+1): "16 KiB",
	} {
		_, err := query.Parse(text, now)
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for text := range matches {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if q, err := query.Parse(text, now); err == nil {
			search(t, q)
		} else if !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%q gives %v", text, err)
		}
	})
}
