package console

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// withProvider is a site in the present time, and a provider that it may reach.
func withProvider(t *testing.T) (*site, *mockoidc.MockOIDC) {
	t.Parallel()
	provider := testkit.Must(mockoidc.Run())(t)
	t.Cleanup(func() { _ = provider.Shutdown() })
	s := newSite(t, testdb.Postgres(t), server.Options{Egress: testkit.Must(egress.ParsePolicy("127.0.0.1/32"))(t)})
	s.advance(time.Since(start))
	return s, provider
}

func (c client) addProvider(provider *mockoidc.MockOIDC, role string) {
	c.t.Helper()
	c.page("POST "+pages+"/providers", "name", "okta", "issuer", provider.Issuer(), "client_id", provider.ClientID, "client_secret", provider.ClientSecret,
		"create_users", "1", "default_role", role, "roles", "cn=staff = reader\r\n\r\n").is(200).lacks(provider.ClientSecret)
}

// provedAt is a user whose ID token has an auth_time, unless that is 0.
type provedAt struct {
	*mockoidc.MockUser
	seconds int64
}

func (u provedAt) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	return struct {
		*mockoidc.IDTokenClaims
		Name     string `json:"name"`
		Verified bool   `json:"email_verified"`
		Groups   string `json:"groups"`
		AuthTime int64  `json:"auth_time,omitempty"`
	}{base, "Ivo <Test>", true, "none", u.seconds}, nil
}

func (a answer) link(pattern string) string {
	a.t.Helper()
	found := regexp.MustCompile(`href="(` + pattern + `[^"]*)"`).FindStringSubmatch(a.text)
	if found == nil {
		a.t.Fatalf("no link to %s:\n%s", pattern, a.text)
	}
	return html.UnescapeString(found[1])
}

func TestASignInAtAProviderIsAsFreshAsItsAuthTime(t *testing.T) {
	s, provider := withProvider(t)
	subject := s.addAna().Actor.Subject
	admin, _ := s.as(account.Admin)
	admin.addProvider(provider, "privacy")
	user, now := newClient(t, s.origin), s.now().Unix()
	var asked url.Values
	user.http.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == mockoidc.AuthorizationEndpoint {
			asked = r.URL.Query()
		}
		return nil
	}
	signIn := func(link string, authTime int64) answer {
		provider.QueueUser(provedAt{mockoidc.DefaultUser(), authTime})
		return user.page("GET " + link)
	}
	erase := func() answer {
		return user.page("POST "+pages+"/people/erase", "subject", subject, "confirmation", "erase")
	}

	usual := user.page("GET "+pages+"/people/erase", "subject", subject).link("/console/sign-in/")
	for _, authTime := range []int64{0, now - 600, now * 1000} {
		preview := signIn(usual, authTime).is(200).has("Ivo &lt;Test&gt;").lacks(`name="confirmation"`)
		erase().is(403)
		again := user.page("GET " + preview.link("/console/sign-in")).link("/console/sign-in/")
		signIn(again, authTime).is(403).has("auth_time")
		testkit.Equal(t, "what the provider is asked", asked.Get("prompt")+" "+asked.Get("max_age"), "login 60")
		erase().is(403).has("last 10 minutes")
	}

	signIn(usual+"&again=1", now-540).has(`name="confirmation"`)
	s.advance(time.Minute)
	erase().is(403)
	signIn(usual, now).has(`name="confirmation"`)
	erase().is(200).has("Complete.")
}

func TestAUserWithoutARoleIsToldSo(t *testing.T) {
	s, provider := withProvider(t)
	admin, _ := s.as(account.Admin)
	admin.addProvider(provider, "")
	user := newClient(t, s.origin)
	user.page("GET /console/sign-in/default/okta").is(403).has("no role that can read", "Ask an administrator", "Sign out")
	testkit.Equal(t, "where signing out leads", user.page("POST /console/sign-out").Request.URL.RawQuery, "log=default")
}

func TestSigningInAgainEndsTheSessionBefore(t *testing.T) {
	s := onPostgres(t)
	c, _ := s.as(account.Admin)
	for _, key := range []string{s.origin + "/console/sign-in?link=" + s.newLink(), c.key} {
		before := c.copied()
		c.page("POST /console/sign-in", "key", "lethe_wrong", "again", "1").is(403).has("Sign in again")
		before.page("GET " + pages + "/events").has("<h1>Events")
		c.page("POST /console/sign-in", "key", key, "next", pages+"/retention").is(200).has("<h1>Retention")
		before.page("GET " + pages + "/events").isSignIn()
	}
}
