package serving

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

// recorded returns the events that some work causes in the default log.
func (r *replica) recorded(work func()) (events []gjson.Result) {
	r.t.Helper()
	after := r.info().Events
	work()
	for event, err := range r.log.Search(r.t.Context(), lethe.Query{After: after, OldestFirst: true}) {
		testkit.Check(r.t, err)
		events = append(events, gjson.ParseBytes(event.JSON))
	}
	return events
}

func TestWhatIsDoneNamesTheCaller(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", anaEvent, benEvent)
		subject, admin, other := r.search("actor:u_ana17")[0].Get("actor.subject").Str, r.as(account.Admin), r.as(account.Writer)
		query := "q=" + url.QueryEscape(`actor:ana@example.org data.note:*Quist -typed-word context.ip:203.0.113.77`)
		summary := `"fields":["actor","data","word","context"],"subjects":["` + subject + `"]`
		for _, c := range []struct{ route, body, action, has string }{
			{"GET events?" + query, "", "events.read", summary},
			{"GET events?q=action:member.*", "", "events.read", `"events":2`},
			{"GET events?q=typed-word", "", "events.read", `"events":0`},
			{"GET export?format=csv&" + query, "", "events.exported", summary + `,"format":"csv"`},
			{"GET export?q=action:none", "", "events.exported", `"format":"ndjson"`},
			{"GET tail?" + query, "", "events.followed", summary},
			{"GET subjects/" + subject, "", "subject.read", subject},
			{"POST subjects/search", `{"alias":"u_ana17"}`, "subject.read", subject},
			{"PATCH retention", `{"keep":"90d"}`, "retention_set", "90d"},
			{"POST accounts", `{"name":"billing","role":"writer"}`, "account.created", "billing"},
			{"POST accounts/" + other.id + "/revoke", "", "account.revoked", other.id},
			{"DELETE accounts/" + other.id, "", "account.deleted", other.id},
			{"POST erasures", eraseAna, "erased", subject},
		} {
			events := r.recorded(func() { admin.call(c.route, c.body) })
			if len(events) != 1 {
				t.Fatalf("%s recorded %v", c.route, events)
			}
			testkit.Equal(t, c.route, events[0].Get("[action,actor.type,actor.id]").Raw, `["lethe.`+c.action+`","account","`+admin.id+`"]`)
			testkit.Contains(t, events[0].Raw, c.has)
			testkit.Lacks(t, events[0].Raw, append([]string{"typed-word", "Quist", "note", "[redacted]", admin.key}, personal...)...)
		}
		reader := r.as(account.Reader)
		events := r.recorded(func() {
			reader.ok("GET events")
			reader.ok("GET export")
			admin.ok("GET events?q=action:lethe.account.*")
		})
		testkit.Equal(t, "of reads that show nothing personal, only the export", len(events), 1)
		testkit.Equal(t, "the export's", events[0].Get("[actor.id,data.pseudonyms]").Raw, `["`+reader.id+`",true]`)
		testkit.Equal(t, "verified", r.ok("POST verify").get("ok").Bool(), true)
	})
}

func TestARejectedRequestAppendsNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", anaEvent)
		r.ok("PATCH retention", `{"keep":"1d"}`)
		r.ok("GET checkpoint")
		r.advance(2 * day)
		before := r.size()
		for _, request := range []string{
			"GET events?q=since:ana@example.org", "GET events?q=%22ana@example.org", "GET events?cursor=ana@example.org",
			"GET events?limit=ana@example.org", "GET events?limit=0", "GET events?limit=10001", "GET events?ana@example.org=1",
			"GET export?q=until:ana@example.org", "GET export?format=ana@example.org", "GET tail?after=ana@example.org", "GET tail?after=99",
			// Each of these would otherwise be answered as another, wider query.
			"GET events?q=100%", "GET export?q=actor:u_ana17%zz", "GET export?q=action:a&q=action:b",
			"POST events", "POST events not JSON", `POST /v1/logs/lethe/events {"action":"a"}`, `POST events {"action":"lethe.erased"}`,
			"POST erasures", "POST erasures {}", `POST erasures {"alias":["ana@example.org"]}`, `POST erasures {"alias":"ana@example.org"`,
			`POST erasures {"alias":"u_ana17","ana@example.org":1}`, `POST erasures {"alias":"u_ana17","subjects":["` + nobody + `"]}`,
			// A field that was overlooked would erase more, prune for real, or never expire.
			`POST erasures {"alias":"u_ana17","Source":"shop"}`, `POST prune {"DRY_RUN":true}`, `POST prune {"dryRun":true}`,
			`POST accounts {"name":"a","role":"reader","Expires_At":"2030-01-01T00:00:00Z"}`,
			"PATCH retention {}", `PATCH retention {"keep":"1h"}`, `PATCH retention {"keep":"ana@example.org"}`,
			`POST accounts {"name":"ana@example.org","role":"reader"}`, `POST accounts {"name":"a","role":"ana@example.org"}`,
			`POST accounts {"name":"a","role":"admin","all_logs":true}`, `POST /v1/logs/lethe/accounts {"name":"a","role":"admin"}`,
			`POST accounts {"name":"a","role":"reader","expires_at":"2020-01-01T00:00:00Z"}`,
			`POST accounts {"name":"a","role":"reader","expires_at":"9999-12-31T23:59:59-10:00"}`,
			`POST /v1/logs {"name":"ana@example.org"}`, `POST /v1/logs {"name":"lethe"}`,
		} {
			parts := append(strings.SplitN(request, " ", 3), "")
			got := r.call(parts[0]+" "+parts[1], parts[2])
			testkit.Equal(t, request, got.get("[status,code]").Raw, `[400,"invalid"]`)
			testkit.Lacks(t, got.body, personal...)
		}
		testkit.Equal(t, "events", r.size(), before)
		testkit.Lacks(t, r.logged.String(), personal...)
	})
}

func TestErasingAgainWritesNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", anaEvent, benEvent)
		privacy := r.as(account.Privacy)
		first := privacy.ok("POST erasures", eraseAna)
		testkit.Equal(t, "state", first.get("state").Str, "complete")
		before := r.size()
		r.archive.beforePut(func(name string) error {
			t.Errorf("wrote %s", name)
			return nil
		})
		r.advance(day)
		testkit.Equal(t, "the receipt", privacy.ok("POST erasures", first.get("{subjects}").Raw).body, first.body)
		privacy.refused(404, "not_found", "POST erasures", eraseAna)
		r.archive.mend()
		testkit.Equal(t, "events", r.size(), before)
		exported := r.ok("GET export").body
		testkit.Lacks(t, exported, personal...)
		testkit.Contains(t, exported, "ben@example.org")
	})
}

func TestAnAmbiguousNameErasesNobody(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", `{"action":"a","source":"shop","actor":{"id":"u_ana17"}}`, `{"action":"a","source":"wiki","actor":{"id":"u_ana17"}}`)
		before := r.size()
		got := r.refused(409, "ambiguous", "POST erasures", `{"alias":"u_ana17"}`)
		testkit.Lacks(t, got.body, personal...)
		testkit.Equal(t, "subjects and new events", []int64{got.get("subjects.#").Int(), r.size() - before}, []int64{2, 0})
		r.ok("POST erasures", `{"alias":"u_ana17","source":"shop"}`)
		testkit.Equal(t, "who is left", r.ok("GET events?q=action:a").get("events.#.actor.id").Raw, `["u_ana17","[redacted]"]`)
	})
}

func TestNothingIsShownUnrecorded(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", anaEvent)
		r.exec(r.dialect(
			`CREATE TRIGGER refuse BEFORE INSERT ON lethe_events BEGIN SELECT RAISE(ABORT, 'refused'); END`,
			`ALTER TABLE lethe_events ADD CONSTRAINT refuse CHECK (false) NOT VALID`))
		for route, body := range map[string]string{"GET events": "", "GET export": "", "GET tail?after=0": "", "POST subjects/search": `{"alias":"u_ana17"}`} {
			got := r.refused(503, "unavailable", route, body)
			testkit.Equal(t, "Retry-After", got.header.Get("Retry-After"), "1")
			testkit.Lacks(t, got.body, personal...)
		}
		testkit.Lacks(t, r.logged.String(), personal...)
	})
}

// Many applications' user ids are ULIDs, as subject ids are.
func TestAnIDThatLooksLikeASubjectsIsNotRecorded(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		const known, unknown = "01HZZZZZZZZZZZZZZZZZZZZZZ7", "01HZZZZZZZZZZZZZZZZZZZZZZ8"
		r.ok("POST events", `{"action":"a","actor":{"id":"`+known+`"}}`, benEvent)
		ben := r.search("actor:u_ben")[0].Get("actor.subject").Str
		reader, route := r.as(account.Reader), "GET export?q=actor:"+known+","+unknown+","+ben
		testkit.Equal(t, "a reader's", r.recorded(func() { reader.ok(route) })[0].Get("data.subjects").Raw, `["`+ben+`"]`)
		testkit.Lacks(t, r.recorded(func() { r.ok(route) })[0].Raw, known, unknown)
	})
}
