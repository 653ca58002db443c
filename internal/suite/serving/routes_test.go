package serving

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/testkit"
)

var parameter = regexp.MustCompile(`\{[^}]*\}`)

// fill makes a request of any route: in a log, and about a thing that does not exist.
func fill(route gate.Route, log string) string {
	path := strings.NewReplacer("{log}", log, "{$}", "").Replace(route.Path)
	return route.Method + " " + parameter.ReplaceAllLiteralString(path, nobody)
}

func guarded(r *replica) []gate.Route {
	return slices.DeleteFunc(slices.Clone(r.server.Routes()), func(route gate.Route) bool { return route.Public })
}

// holders are the roles that have each role's rights. They are written out, so that a
// fault in Role.Includes shows.
var holders = map[account.Role]string{
	"writer": "writer admin", "reader": "reader auditor privacy admin", "auditor": "auditor privacy admin",
	"privacy": "privacy admin", "scim": "scim admin", "agent": "agent admin", "admin": "admin",
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		callers := map[account.Role]client{}
		for _, role := range account.Roles() {
			callers[role] = r.as(role)
		}
		revoked := r.as(account.Admin)
		r.ok("POST accounts/" + revoked.id + "/revoke")
		wrongSecret := r.key[:len(r.key)-8] + "AAAAAAAA"

		before := r.size()
		for _, route := range guarded(r) {
			for _, key := range []string{"", "lethe_", wrongSecret, revoked.key} {
				testkit.Contains(t, r.withKey(key).want(401, fill(route, logName)).header.Get("WWW-Authenticate"), "Bearer")
			}
			for role, caller := range callers {
				if route.AllLogs || !slices.Contains(strings.Fields(holders[route.Role]), string(role)) {
					caller.want(403, fill(route, logName))
				}
			}
		}
		testkit.Equal(t, "events after the refusals", r.size(), before)

		for _, route := range guarded(r) {
			for role := range strings.FieldsSeq(holders[route.Role]) {
				caller := callers[account.Role(role)]
				if route.AllLogs {
					caller = r.keyIn(testkit.Must(r.store.OwnLog(t.Context()))(t), account.Role(role))
				}
				if got := caller.call(fill(route, logName)); got.status == 401 || got.status == 403 {
					t.Errorf("%s %s refuses the role %s: %s", route.Method, route.Path, role, got.body)
				}
			}
		}
	})
}

func TestALogOutOfScopeIsOneThatDoesNotExist(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.createLog("other")
		admin, writer, before := r.as(account.Admin), r.as(account.Writer), r.size()
		for _, route := range guarded(r) {
			if !strings.Contains(route.Path, "{log}") {
				continue
			}
			missing := r.want(404, fill(route, "missing"))
			for _, log := range []string{"other", "missing", "lethe"} {
				if !route.AllLogs {
					wantSame(t, route.Path, admin.call(fill(route, log)), missing)
				}
				wantSame(t, route.Path, writer.call(fill(route, log)), writer.call(fill(route, "missing")))
			}
			r.want(400, fill(route, "a%20b"))
		}
		testkit.Equal(t, "events", r.size(), before)
		testkit.Equal(t, "the logs of a key for one", admin.ok("GET /v1/logs").get("logs.#.name").Raw, `["default"]`)
		testkit.Equal(t, "the logs of a key for all", r.ok("GET /v1/logs").get("logs.#.name").Raw, `["default","lethe","other"]`)
	})
}

func wantSame(t *testing.T, what string, got, want answer) {
	t.Helper()
	got.header.Del("Date")
	want.header.Del("Date")
	testkit.Equal(t, what, got, want)
}

func TestAnotherLogsPersonOrAccountDoesNotExist(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		stranger := r.keyIn(r.createLog("other"), account.Auditor)
		r.ok("POST /v1/logs/other/events", anaEvent)
		subject := stranger.ok("GET /v1/logs/other/events?limit=1").get("events.0.actor.subject").Str
		admin, before := r.as(account.Admin), r.size()
		missing := admin.refused(404, "not_found", "GET /v1/logs/missing")
		for _, id := range []string{subject, stranger.id, r.id, nobody} {
			for route, body := range requestsAbout(id) {
				wantSame(t, route, admin.call(route, body), missing)
			}
		}
		wantSame(t, "erasing", admin.call("POST erasures", eraseAna), missing)
		wantSame(t, "finding", admin.call("POST subjects/search", `{"alias":"ana@example.org"}`), missing)
		for route, body := range requestsAbout("ana@example.org") {
			testkit.Lacks(t, admin.refused(400, "invalid", route, body).body, personal...)
		}
		admin.refused(400, "invalid", "GET proofs/inclusion/first")
		testkit.Equal(t, "events", r.size(), before)
	})
}

func requestsAbout(id string) map[string]string {
	subjects := `{"subjects":["` + id + `"]}`
	return map[string]string{
		"GET subjects/" + id: "", "POST subjects/search": subjects, "POST erasures": subjects, "POST losses": subjects,
		"DELETE accounts/" + id: "", "POST accounts/" + id + "/revoke": "",
	}
}

// promised is what the documented roles mean, whatever the routes say of themselves.
var promised = map[account.Role][]string{
	"writer":  {"POST /events"},
	"reader":  {"GET /events", "GET /export", "GET /tail", "GET /retention"},
	"auditor": {"GET /checkpoint", "GET /public-key", "GET /proofs/inclusion/{seq}", "GET /proofs/consistency/{size}", "POST /verify", "GET /doctor", "POST /subjects/search", "GET /subjects/{id}"},
	"privacy": {"POST /erasures"},
	"admin": {
		"POST /accounts", "GET /accounts", "POST /accounts/{id}/revoke", "DELETE /accounts/{id}", "PATCH /retention",
		"POST /prune", "POST /repair", "POST /rebuild", "POST /losses", "POST /signing-key",
	},
}

// storeWide are the routes that take an admin of all logs.
var storeWide = []string{"POST /v1/logs", "POST /v1/destructions", "POST /v1/backups", "POST /v1/restores", "POST /v1/recoveries", "POST /v1/rotations"}

func TestRoutesHaveThePromisedRoles(t *testing.T) {
	r := onPostgres(t).serve(server.Options{})
	roles := map[string]account.Role{}
	for _, route := range r.server.Routes() {
		roles[route.Method+" "+strings.TrimPrefix(route.Path, "/v1/logs/{log}")] = route.Role
		switch isSCIM := strings.HasPrefix(route.Path, "/scim/"); {
		case route.Public && (isSCIM || strings.HasPrefix(route.Path, "/v1")):
			t.Errorf("%s %s needs no key", route.Method, route.Path)
		case isSCIM && route.Role != account.SCIM, route.Role == account.Reader && route.Method != "GET", route.Role == account.Writer && route.Method == "GET":
			t.Errorf("%s %s has the role %s", route.Method, route.Path, route.Role)
		}
	}
	for role, routes := range promised {
		for _, route := range routes {
			testkit.Equal(t, route, roles[route], role)
		}
	}
	for _, route := range storeWide {
		testkit.Equal(t, route, roles[route], account.Admin)
		r.as(account.Admin).refused(403, "forbidden", route)
		r.keyIn(testkit.Must(r.store.OwnLog(t.Context()))(t), account.Privacy).refused(403, "forbidden", route)
	}
}

func TestTheDocumentHasEveryRoute(t *testing.T) {
	r := onPostgres(t).serve(server.Options{})
	anyone := r.withKey("")
	paths, page := anyone.ok("GET /openapi.json").get("paths").Map(), anyone.ok("GET /docs")
	for _, route := range guarded(r) {
		if strings.HasPrefix(route.Path, "/v1") {
			operation := paths[route.Path].Get(strings.ToLower(route.Method))
			testkit.Equal(t, route.Path, operation.Get("x-role").Str, string(route.Role))
			testkit.Contains(t, page.body, `id="`+operation.Get("operationId").Str+`"`)
			testkit.Equal(t, route.Path+" has problems", operation.Get("responses.default").Type, gjson.JSON)
		}
	}
	testkit.Lacks(t, page.body, "<script", "src=", "<link", "@import", "url(", `href="http`)
	testkit.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	for _, link := range regexp.MustCompile(`href="#([^"]+)"`).FindAllStringSubmatch(page.body, -1) {
		testkit.Contains(t, page.body, `id="`+link[1]+`"`)
	}
	testkit.Contains(t, anyone.ok("GET /").body, "Sign in to Lethe")
	anyone.refused(404, "not_found", "GET /v2")
	testkit.Equal(t, "Allow", anyone.refused(405, "method_not_allowed", "PUT events").header.Get("Allow"), "GET, POST")
}
