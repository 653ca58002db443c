package console

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testkit"
)

const listed = `"origins":["https://app.example.org"]`

// viewer returns the URL that the viewer's pages are below.
func (c client) viewer(settings string) string {
	c.t.Helper()
	return strings.TrimSuffix(c.api("POST "+v1+"/viewer-tokens", "{"+listed+settings+"}").Get("url").Str, "/events")
}

func TestAViewerCannotBeWidened(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.api("POST "+v1+"/events", benEvent+"\n"+anaEvent)
		base := s.viewer(`,"filter":"target:p_9","show_personal":true`)
		outside := []string{"member.left", "ben@example.org", "lethe.viewer"}
		page := s.page("GET "+base+"/events").is(200).has("Ana Quist").lacks(outside...).lacks("/console/logs", s.key)
		testkit.Equal(t, "who may frame it", strings.HasSuffix(page.Header.Get("Content-Security-Policy"), "; frame-ancestors https://app.example.org"), true)
		testkit.Equal(t, "cookies", page.Header.Get("Set-Cookie"), "")
		for _, typed := range []string{"target:p_other", ",p_other", `"`, `"\`, "-target:p_9", "*", "action:lethe.*", "\x00"} {
			for _, route := range []string{"GET %/events", "GET %/events/histogram", "POST %/events/export", "GET %/events/1"} {
				s.page(strings.Replace(route, "%", base, 1), "q", typed, "reads", "1").lacks(outside...)
			}
		}
		s.page("GET " + base + "/events/1").is(404)
		s.page("GET "+base+"/events/2").is(200).lacks("/proof", "/people")
		s.page("GET " + base + "/events/2/proof").is(404)
		s.page("GET " + base + "/events/histogram").has("1 event<")

		tail := s.start("GET "+base+"/events/tail?after=0", "")
		defer tail.Body.Close()
		lines := bufio.NewScanner(tail.Body)
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
		}
		answer{t, tail, lines.Text()}.has("member.invited")

		holder := newClient(t, s.origin)
		holder.key = base[strings.LastIndex(base, "/")+1:]
		holder.callAPI("GET "+v1+"/events", "").is(401)
		holder.with("Cookie", "lethe_session="+holder.key).page("GET " + pages + "/events").isSignIn()
		holder.page("POST /console/sign-in", "link", holder.key).is(403)
		holder.page("GET " + base[:len(base)-4] + "/events").is(403)
		holder.key = "console"
		holder.callAPI("GET "+v1+"/events", "").is(401)
	})
}

func TestAViewerShowsPseudonymsAndIsRecorded(t *testing.T) {
	s := onPostgres(t)
	s.addAna()
	base := s.viewer(`,"viewer":{"name":"Ben Okafor","email":"ben@example.org"}`)
	for _, route := range []string{"GET %/events", "GET %/events/1", "POST %/events/export"} {
		s.page(strings.Replace(route, "%", base, 1)).is(200).has("[sealed]").lacks(personal...)
	}
	var actions []string
	for _, event := range s.recorded("actor:ben@example.org") {
		actions = append(actions, event.Action)
	}
	testkit.Equal(t, "the record", actions, []string{"lethe.viewer.viewed", "lethe.viewer.viewed", "lethe.events.exported"})
	s.api("POST "+v1+"/erasures", `{"alias":"ben@example.org"}`)
	s.callAPI("GET "+v1+"/export", "").lacks("Okafor", "ben@")
}

func TestAViewerEndsWithItsTimeAndItsIssuer(t *testing.T) {
	s := onPostgres(t)
	issuer, id := s.as(account.Auditor)
	short, usual, orphan := s.viewer(`,"seconds":60`), s.viewer(""), issuer.viewer("")
	s.page("GET " + orphan + "/events").is(200)
	s.api("POST "+v1+"/accounts/"+id+"/revoke", "")
	s.advance(time.Minute)
	s.page("GET " + usual + "/events").is(200)
	s.page("GET " + orphan + "/events").is(403)
	ended := s.page("GET " + short + "/events").is(403).has("Reload the page")
	testkit.Equal(t, "the message can be framed", strings.HasSuffix(ended.Header.Get("Content-Security-Policy"), "https://app.example.org"), true)
	s.advance(14 * time.Minute)
	s.page("GET " + usual + "/events").is(403)
}

func TestWhatAViewerTokenRefuses(t *testing.T) {
	s := onPostgres(t)
	s.addAna()
	for body, cause := range map[string]string{
		`"origins":[]`: "origins", `"origins":["*"]`: "wildcard", `"origins":["https://*.example.org"]`: "wildcard",
		`"origins":["https://a.example; script-src *"]`: "wildcard", `"origins":["https://a.example\r\nX: y"]`: "wildcard",
		listed + `,"seconds":3601`: "seconds", listed + `,"filter":"a:\""`: "term 1", listed + `,"viewer":{"name":"Ana Quist"}`: "no erasure",
		listed + `,"filter":"-actor:u_ana17"`: "show_personal", listed + `,"filter":"actor:ana@example.org"`: "show_personal",
	} {
		s.callAPI("POST "+v1+"/viewer-tokens", "{"+body+"}").is(400).has(cause).lacks(personal...)
	}
	testkit.Equal(t, "events", len(s.recorded("")), 1)
}

func TestAViewerDoesNotBringAnErasedPersonBack(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		base := s.viewer(`,"viewer":{"id":"u_ben","name":"Ben Okafor","email":"ben@example.org"}`)
		s.page("GET " + base + "/events").is(200)
		s.api("POST "+v1+"/erasures", `{"alias":"ben@example.org"}`)
		s.advance(time.Second)
		after := s.page("GET " + base + "/events")
		s.callAPI("GET "+v1+"/export", "").lacks("Okafor", "ben@", "u_ben")
		after.is(403)
	})
}

func TestAViewerMayHaveAnyName(t *testing.T) {
	s := onPostgres(t)
	for _, name := range []string{"viewer", "viewer_token", "0", "01", "user", "all", "[redacted]"} {
		s.page("GET " + s.viewer(`,"viewer":{"id":"`+name+`-1","name":"`+name+`"}`) + "/events").is(200)
	}
	testkit.Equal(t, "views", len(s.recorded("action:lethe.viewer.viewed")), 7)
}

func TestAViewerDoesNotOpenALaterLogOfItsName(t *testing.T) {
	s := onPostgres(t)
	base := s.viewer(`,"show_personal":true`)
	testkit.Must(s.store.DestroyLog(t.Context(), "default"))(t)
	s.api("POST /v1/logs", `{"name":"default"}`)
	s.api("POST "+v1+"/events", anaEvent)
	s.page("GET " + base + "/events").lacks(personal...).is(403)
}
