package console

import (
	"bufio"
	"encoding/csv"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/witness"
)

func TestAReaderSeesNothingPersonal(t *testing.T) {
	s := onPostgres(t)
	subject := s.addAna().Actor.Subject
	reader, _ := s.as(account.Reader)
	for _, route := range []string{"GET /events", "GET /events/1", "POST /events/export"} {
		reader.page(strings.Replace(route, " ", " "+pages, 1)).is(200).has("[sealed]", "member.invited").lacks(personal...).lacks("/people", "/accounts")
	}
	reader.page("GET "+pages+"/events", "q", "actor:ana@example.org").is(403).has("as term 1 does").lacks("member.invited")
	for _, route := range []string{"GET /people/person", "POST /people/export", "POST /people/erase", "GET /events/1/proof", "GET /accounts", "GET /users", "POST /health/verify"} {
		reader.page(strings.Replace(route, " ", " "+pages, 1), "subject", subject, "confirmation", "erase").is(403).lacks(personal...)
	}
	testkit.Equal(t, "reads on record", len(s.recorded("action:lethe.*.read")), 0)
}

func TestTheConsoleRecordsWhatTheAPIDoes(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		subject := s.addAna().Actor.Subject
		c, id := s.as(account.Privacy)
		before := len(s.recorded("actor:" + id))
		c.page("GET " + pages + "/events").is(200).has("Ana Quist").lacks("lethe.events.read")
		c.page("GET "+pages+"/events", "reads", "1").has("lethe.events.read")
		c.page("GET " + pages + "/events/1").has("203.0.113.77")
		c.page("GET "+pages+"/events/histogram", "q", "context.ip:203.0.113.77").has("1 event<")
		exported := c.page("POST "+pages+"/events/export", "format", "csv").is(200).has("ana@example.org")
		testkit.Equal(t, "the file", exported.Header.Get("Content-Disposition"), `attachment; filename="default.csv"`)
		c.page("GET "+pages+"/people/person", "subject", subject).has("ana@example.org")
		c.page("POST "+pages+"/people/export", "subject", subject, "format", "html").is(200).has("Ana Quist")
		c.page("POST "+pages+"/people/erase", "subject", subject, "confirmation", "Erase").is(200).has("Complete.").lacks(personal...)
		var actions []string
		for _, event := range s.recorded("actor:" + id)[before:] {
			actions = append(actions, strings.TrimPrefix(event.Action, "lethe."))
		}
		testkit.Equal(t, "the record", strings.Join(actions, " "), "events.read events.read events.read events.read events.exported subject.read subject.exported erased")
		c.page("GET "+pages+"/events/1").has(lethe.Redacted, ">erased<").lacks(personal...)
	})
}

func TestWhatCannotBeUndoneNeedsAFreshSignInAndAWord(t *testing.T) {
	s := onPostgres(t)
	subject := s.addAna().Actor.Subject
	c, _ := s.as(account.Admin)
	before := len(s.recorded(""))
	c.page("POST "+pages+"/people/erase", "subject", subject).is(400).has("nothing was done")
	c.page("POST "+pages+"/retention", "keep", "1d", "archive_keep", "2d").is(400).has("destroy")
	c.page("POST "+pages+"/people/holds", "reason", "no subject").is(400)
	s.advance(10 * time.Minute)
	for _, path := range []string{
		"/people/erase", "/accounts", "/providers", "/retention", "/people/holds/" + subject + "/release",
		"/users", "/groups", "/groups/" + subject, "/groups/" + subject + "/members", "/forwarding", "/forwarding/a", "/forwarding/a/resume",
	} {
		c.page("POST "+pages+path, "subject", subject, "confirmation", "erase", "name", "a", "role", "admin", "keep", "1d").is(403).has("last 10 minutes")
	}
	testkit.Equal(t, "events", len(s.recorded("")), before)

	c.page("GET "+pages+"/people/erase", "subject", subject).has("Sign in again").lacks(`name="confirmation"`)
	c.page("POST /console/sign-in", "key", c.key, "next", pages+"/people/erase?subject="+subject).has(`name="confirmation"`)
}

func TestAnErasureWaitsForAHold(t *testing.T) {
	s := onPostgres(t)
	subject := s.addAna().Actor.Subject
	c, _ := s.as(account.Privacy)
	c.page("POST "+pages+"/people/holds", "subject", subject, "reason", markup).is(200).has("&lt;img src=x").lacks("<img src=x")
	c.page("POST "+pages+"/people/erase", "subject", subject, "confirmation", "erase").has("Held.")
	release := regexp.MustCompile(`hx-post="([^"]+/release)"`).FindStringSubmatch(c.page("GET " + pages + "/people").has("An erasure waits").text)[1]
	c.page("POST " + release).has("Complete.")
}

func TestASharedAddressIsNotOnePerson(t *testing.T) {
	s := onPostgres(t)
	s.api("POST "+v1+"/events", anaEvent+"\n"+strings.Replace(anaEvent, "u_ana17", "u_other", 1))
	c, _ := s.as(account.Privacy)
	c.page("POST "+pages+"/people", "alias", "ana@example.org").has("more than one person", "u_ana17", "u_other").lacks("checked")
	c.page("POST "+pages+"/people", "alias", "nobody@example.org").has("nobody by that name")
}

func TestThePreviewOfAPolicyChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		for _, day := range []string{"01-01", "01-02", "05-01", "05-31"} {
			s.api("POST "+v1+"/events", `{"action":"a","time":"2026-`+day+`T00:00:00Z"}`)
		}
		c, _ := s.as(account.Admin)
		c.page("POST "+pages+"/retention/preview", "keep", "7d", "archive_keep", "90d").has("<b>destroy</b>")
		c.page("POST "+pages+"/retention/preview", "keep", "soon").is(400).has("such as 90d")
		testkit.Equal(t, "the policy", testkit.Must(s.log.Retention(t.Context()))(t).Keep, 0)
		c.page("POST "+pages+"/retention", "keep", "7d", "archive_keep", "90d", "confirmation", "destroy").is(200).has("to the age of 90d")
		checkpoint := c.page("POST " + pages + "/health/checkpoint").text
		c.page("POST " + pages + "/retention/prune").has("Archived 3 events")
		c.page("GET " + pages + "/events/3").has(">archived<")
		c.page("POST "+pages+"/health/verify", "checkpoint", strings.ReplaceAll(checkpoint, "\n", "\r\n")).has("Verified.")
	})
}

func TestTextStaysText(t *testing.T) {
	s := onPostgres(t)
	s.api("POST "+v1+"/events", hostileEvent)
	c, _ := s.as(account.Admin)
	subject := s.recorded("")[0].Actor.Subject
	s.api("POST "+v1+"/accounts", `{"role":"reader","name":"<img src=x>"}`)
	user := s.api("POST "+v1+"/users", `{"name":"<img src=x>","login":"<img src=x>"}`).Get("id").Str
	raw := []string{"<img src=x", "<script>", "\x1b", "\u202e", "\r"}
	for _, path := range []string{
		"/events", "/events/1", "/events/histogram", "/people/person?subject=" + subject, "/people/erase?subject=" + subject, "/accounts", "/users", "/users/" + user,
		"/events?q=" + url.QueryEscape(markup),
	} {
		c.page("GET " + pages + path).has("&lt;img src=x").lacks(raw...)
	}

	tail := c.start("GET "+pages+"/events/tail?after=0", "")
	defer tail.Body.Close()
	lines := bufio.NewScanner(tail.Body)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
	}
	answer{t, tail, lines.Text()}.has(`\u0026lt;img src=x`, `\u003c/div\u003e"`).lacks(`\u003cimg`)

	rows := testkit.Must(csv.NewReader(strings.NewReader(c.page("POST "+pages+"/events/export", "format", "csv").is(200).text)).ReadAll())(t)
	for _, cell := range rows[1] {
		testkit.Equal(t, "a formula in "+cell, strings.HasPrefix(cell, "="), false)
	}
}

// Each link that filters by a value must find the event that has it, whatever the value holds.
func TestFiltersByClickFindTheirEvent(t *testing.T) {
	s := onPostgres(t)
	s.api("POST "+v1+"/events", hostileEvent+"\n"+`{"action":"a,b*","outcome":"x \\ \"y\"","data":{"n":7,"list":["-z"]},"targets":[{"type":"t","id":9}]}`)
	c, _ := s.as(account.Auditor)
	for _, seq := range []string{"1", "2"} {
		links := regexp.MustCompile(`class="narrow-by" href="([^"]+)"`).FindAllStringSubmatch(c.page("GET "+pages+"/events/"+seq).text, -1)
		testkit.Equal(t, "there are links", len(links) >= 4, true)
		for _, link := range links {
			found := c.page("GET " + strings.ReplaceAll(link[1], "&#43;", "+")).is(200).has(`data-seq="` + seq + `"`)
			testkit.Equal(t, link[1], strings.Count(found.text, "data-seq="), 1)
		}
	}
}

func TestWhichFieldsAreSealed(t *testing.T) {
	s := onPostgres(t)
	s.api("POST "+v1+"/events", anaEvent+"\n"+`{"action":"a","data":{"ben@example.org":{"n":1},"fake":"[redacted]"}}`)
	testkit.Equal(t, "sealed", s.api("GET "+v1+"/events/1", "").Get("fields.#(sealed==true)#.path").Raw, `["actor.id","actor.name","actor.email","context.ip","data.note"]`)
	testkit.Equal(t, "erased", s.api("GET "+v1+"/events/2", "").Get("fields.#(erased==true)#.path").Raw, `[]`)
	s.callAPI("GET "+v1+"/events/1?q=action:a", "").is(404)
	s.callAPI("GET "+v1+"/events/99", "").is(404)
}

func TestALostKeyIsNotShownAsAnErasure(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	s := newSite(t, database, server.Options{})
	subject := s.addAna().Actor.Subject
	s.api("POST "+v1+"/events", benEvent)
	db := testdb.Open(t, database)
	defer db.Close()
	testkit.Must(db.Exec(`DELETE FROM lethe_keys WHERE subject = $1`, subject))(t)
	s.api("POST "+v1+"/erasures", `{"alias":"ben@example.org"}`) // which empties the cache of keys
	c, _ := s.as(account.Auditor)
	c.page("GET "+pages+"/events/1").has(">key lost<").lacks(">erased<", "holds erased")
	c.with("HX-Request", "true").page("GET "+pages+"/health").has("At fault", "critical")
}

func TestHealthShowsWhatAWitnessHasCosigned(t *testing.T) {
	t.Parallel()
	cosigner := testserver.StartWitness(t, "witness.example")
	s := newSite(t, testdb.Postgres(t), server.Options{}, testkit.Must(witness.New(cosigner.Key, cosigner.URL))(t))
	c, _ := s.as(account.Admin)
	health := func() answer { return c.with("HX-Request", "true").page("GET " + pages + "/health").is(200) }
	health().has("witness.example", `"Cosigned">0<`)
	cosigner.Admit(t, s.log.PublicKey())
	c.page("POST " + pages + "/health/checkpoint").is(200)
	c.page("POST " + pages + "/health/repair").is(200)
	health().has(`"Cosigned">2<`)
	c.page("POST "+pages+"/health/verify", "witnesses", cosigner.Key+"\r\n").has("witness.example had seen 2 events")
	report := c.page("POST "+pages+"/health/report", "since", "2026-01-01").is(200).has("<html")
	testkit.Equal(t, "the report", report.Header.Get("Content-Disposition"), `attachment; filename="report.html"`)
}

func TestChangingADestinationKeepsItsPlace(t *testing.T) {
	s := onPostgres(t)
	s.addAna()
	c, _ := s.as(account.Admin)
	here := pages + "/forwarding/siem"
	first := c.page("POST "+pages+"/forwarding", "name", "siem", "kind", "webhook", "url", "https://old.example/in", "history", "1", "index", "of-another-kind").is(200)
	c.page("POST "+here, "url", "https://new.example/a-secret", "secret", "").is(200).has("new.example").lacks("whsec_", "a-secret")
	c.page("POST "+here, "new_key", "1").is(200).has("whsec_").lacks(regexp.MustCompile(`whsec_[^<]+`).FindString(first.text))
	testkit.Equal(t, "the cursor", s.api("GET "+v1+"/destinations/siem", "").Get("sent").Int(), 0)
}

func TestWhatGoesWrongIsAPage(t *testing.T) {
	s := onPostgres(t)
	c, _ := s.as(account.Admin)
	c.page("GET " + pages).is(200).has("<h1>Events")
	c.page("GET "+pages+"/nothing").is(404).has("<h1>Not found", "Back to the console")
	// The server refuses to dial this, its own address.
	c.page("POST "+pages+"/providers", "name", "okta", "issuer", s.origin, "client_id", "a", "client_secret", "b").is(200)
	newClient(t, s.origin).page("GET /console/sign-in/default/okta").is(502).has("<h1>", "egress-allow", "Back to the console")
}
