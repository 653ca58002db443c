package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/testkit"
)

// gains are the routes of a log that each role adds to the one before. The rest are an admin's.
var gains = []struct {
	role   account.Role
	routes []string
}{
	{account.Reader, []string{"GET ", "GET /events", "GET /events/{seq}", "GET /events/histogram", "GET /events/tail", "POST /events/export", "GET /retention"}},
	{account.Auditor, []string{
		"GET /events/{seq}/proof", "GET /events/{seq}/proof.json", "GET /people", "POST /people", "GET /people/person",
		"GET /health", "POST /health/verify", "POST /health/checkpoint", "POST /health/report",
		"GET /users", "POST /users/search", "GET /users/{id}", "GET /groups", "GET /groups/{id}",
	}},
	{account.Privacy, []string{"POST /people/export", "GET /people/erase", "POST /people/erase", "POST /people/holds", "POST /people/holds/{id}/release"}},
}

func TestEveryPageWithEveryRole(t *testing.T) {
	s := onPostgres(t)
	subject := s.addAna().Actor.Subject
	var allowed []string
	for _, gain := range gains {
		c, _ := s.as(gain.role)
		allowed = append(allowed, gain.routes...)
		for _, route := range s.server.Routes() {
			path, ofLog := strings.CutPrefix(route.Path, "/console/logs/{log}")
			if route.Lane != gate.Relay || !ofLog || path == "/events/tail" {
				continue
			}
			filled := parameter.ReplaceAllString(strings.Replace(path, "{seq}", "1", 1), subject)
			got := c.page(route.Method+" "+pages+filled, "subject", subject, "alias", "ana@example.org", "confirmation", "erase", "reason", "a case", "keep", "7d")
			testkit.Equal(t, string(gain.role)+" is refused "+route.Method+" "+path, got.StatusCode == 403, !slices.Contains(allowed, route.Method+" "+path))
		}
	}
}

func TestGroups(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		c, _ := s.as(account.Admin)
		user := s.api("POST "+v1+"/users", `{"name":"<img src=x>","email":"ivo@example.org"}`).Get("id").Str
		c.page("GET " + pages + "/groups").is(200).has("No groups yet")
		here := c.page("POST "+pages+"/groups", "name", "<img src=y>", "role", "auditor").is(200).has("&lt;img src=y", "No members yet").lacks("<img src=y").Request.URL.Path
		c.page("POST "+here+"/members", "alias", "nobody@example.org").is(400).has("No user has that")
		c.page("POST "+here+"/members", "alias", "IVO@example.org").is(200).has("&lt;img src=x", "ivo@example.org").lacks("<img src=x")
		c.page("POST "+here, "name", "privacy team", "role", "privacy").is(200)
		groups := func() string { return s.api("GET "+v1+"/users/"+user, "").Get("groups.#.[name,role]").Raw }
		testkit.Equal(t, "the user's groups", groups(), `[["privacy team","privacy"]]`)
		c.page("GET " + pages + "/users/" + user).has(`href="` + here + `"`)
		c.page("POST " + here + "/members/" + user + "/remove").is(200).has("No members yet")
		testkit.Equal(t, "the user's groups", groups(), `[]`)
		c.page("POST " + here + "/delete").is(200).has("No groups yet")
	})
}
