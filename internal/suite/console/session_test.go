package console

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/console"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (s *site) newLink() string {
	return testkit.Must(url.Parse(testkit.Must(console.NewLink(s.store, s.origin))(s.t)))(s.t).Query().Get("link")
}

func TestALinkWorksOnceAndNotForLong(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		link, late := s.newLink(), s.newLink()
		s.page("GET /console/sign-in", "link", link).is(200) // as a preview of the link does
		var admitted atomic.Int64
		var racing sync.WaitGroup
		for range 4 {
			racing.Go(func() {
				if newClient(t, s.origin).page("POST /console/sign-in", "link", link).StatusCode == 200 {
					admitted.Add(1)
				}
			})
		}
		racing.Wait()
		testkit.Equal(t, "sign-ins", admitted.Load(), 1)
		testkit.Equal(t, "accounts", s.api("GET /v1/logs/lethe/accounts", "").Get("accounts.#").Int(), 2)
		s.page("POST /console/sign-in", "link", newSite(t, testdb.Postgres(t), server.Options{}).newLink()).is(403)
		s.advance(console.LinkPeriod)
		s.page("POST /console/sign-in", "link", late).is(403).has("lethe console link")
	})
}

// copied is someone else with the same cookie.
func (c client) copied() client {
	other, origin := newClient(c.t, c.origin), testkit.Must(url.Parse(c.origin))(c.t)
	other.http.Jar.SetCookies(origin, c.http.Jar.Cookies(origin))
	other.page("GET " + pages + "/events").is(200).has("<h1>Events")
	return other
}

func TestWhatEndsASession(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		byKey, _ := s.as(account.Auditor)
		byLink := newClient(t, s.origin)
		byLink.page("POST /console/sign-in", "link", s.newLink()).is(200)
		for _, c := range []client{byKey, byLink} {
			other := c.copied()
			c.page("POST /console/sign-out").isSignIn()
			other.page("GET " + pages + "/events").isSignIn()
		}
		byKey.api("GET "+v1, "")

		revoked, id := s.as(account.Reader)
		tail := revoked.start("GET "+pages+"/events/tail", "")
		defer tail.Body.Close()
		testkit.Must(bufio.NewReader(tail.Body).ReadString('\n'))(t)
		s.api("POST "+v1+"/accounts/"+id+"/revoke", "")
		s.api("POST "+v1+"/events", benEvent)
		answer{t, tail, func() string { rest, _ := io.ReadAll(tail.Body); return string(rest) }()}.has("event: problem").lacks("member.left")
		revoked.page("GET " + pages + "/events").isSignIn()

		old, _ := s.as(account.Reader)
		s.advance(8 * time.Hour)
		old.page("GET " + pages + "/events").isSignIn()
	})
}

func TestSignInThroughAProviderUntilDisabled(t *testing.T) {
	s, provider := withProvider(t)
	admin, _ := s.as(account.Admin)
	admin.addProvider(provider, "auditor")
	admin.page("GET "+pages+"/providers", "edit", "okta").has("cn=staff = reader")

	user := newClient(t, s.origin)
	link := user.page("GET " + pages + "/retention").has("Continue with okta").link("/console/sign-in/")
	user.page("GET " + link).is(200).has("<h1>Retention").lacks("lethe_user_")

	id := s.api("GET "+v1+"/users", "").Get("users.0.id").Str
	admin.page("POST " + pages + "/users/" + id + "/disable").is(200)
	user.page("GET " + pages + "/events").isSignIn()
	user.page("GET " + link).is(403).has("Ask an administrator")
}

func TestSignInGoesOnOnlyToTheConsole(t *testing.T) {
	s := onPostgres(t)
	s.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, next := range []string{"//example.org", "https://example.org/console/logs", "/console/logs/../../docs", `/\example.org`, "/console/logs/%2e%2e/%2e%2e/docs", `/console/logs\..\..\docs`} {
		testkit.Equal(t, next, s.page("POST /console/sign-in", "key", s.key, "next", next).Header.Get("Location"), "/console/")
	}
	writer := s.api("POST "+v1+"/accounts", `{"name":"w","role":"writer"}`).Get("key").Str
	s.page("POST /console/sign-in", "key", writer).is(403).has("cannot read").lacks(writer)
}

func TestCookiesAndPaths(t *testing.T) {
	t.Parallel()
	for public, want := range map[string]string{
		"":                              `^lethe_session=[\w-]+; Path=/; HttpOnly; SameSite=Lax /console/$`,
		"https://lethe.example.org/log": `^__Host-lethe_session=[\w-]+; Path=/; HttpOnly; Secure; SameSite=Lax /log/console/$`,
	} {
		s := newSite(t, testdb.Postgres(t), server.Options{PublicURL: public})
		request, answer := httptest.NewRequest("POST", "/console/sign-in", strings.NewReader("key="+s.key)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		s.server.ServeHTTP(answer, request)
		if got := answer.Header().Get("Set-Cookie") + " " + answer.Header().Get("Location"); !regexp.MustCompile(want).MatchString(got) || strings.Contains(got, s.key) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

var parameter = regexp.MustCompile(`\{[^}]*\}`)

func TestEveryRouteIsGuarded(t *testing.T) {
	s := onPostgres(t)
	s.addAna()
	admin, _ := s.as(account.Admin)
	s.api("POST /v1/logs", `{"name":"other"}`)
	s.api("POST /v1/logs/other/events", anaEvent)
	stranger, before, routes := newClient(t, s.origin), len(s.recorded("")), 0
	for _, route := range s.server.Routes() {
		if route.Lane != gate.Relay {
			continue
		}
		routes++
		in := func(log string) string {
			return route.Method + " " + parameter.ReplaceAllString(strings.NewReplacer("{log}", log, "{$}", "").Replace(route.Path), "1")
		}
		got := stranger.page(in("default")).lacks(personal...).lacks("member.invited")
		testkit.Equal(t, route.Path+" may be kept", got.Header.Get("Cache-Control"), "no-store")
		for got.Request.Response != nil { // the route's own answer, before any redirect
			got.Response = got.Request.Response
		}
		testkit.Equal(t, route.Path, got.Header.Get("Content-Security-Policy"),
			"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		if strings.HasPrefix(route.Path, "/console/logs") {
			stranger.page(in("default")).isSignIn()
			admin.page(in("other")).lacks(personal...).lacks("member.invited")
		}
		if route.Method != "GET" {
			admin.with("Sec-Fetch-Site", "same-site").page(in("default")).is(403).has("another site")
			admin.with("Origin", "http://127.0.0.1:1").page(in("default")).is(403).has("another site")
		}
	}
	testkit.Equal(t, "there are routes", routes > 40, true)
	testkit.Equal(t, "events", len(s.recorded("")), before)
}
