package users

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/lethetest"
	"github.com/lethe/lethe/masterkey"
)

func TestTaggedFieldsAreSealed(t *testing.T) {
	t.Parallel()
	lethetest.CheckTypes(t, lethetest.Database(testdb.Postgres(t)))
}

func TestAReplayGivesTheSameDirectory(t *testing.T) {
	t.Parallel()
	options := directory.With(lethe.Options{})
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		lethetest.CheckReplay(t, func(f *lethetest.Fixture) {
			lethetest.CheckTables(t, f.Store)
			ctx, r := t.Context(), &replica{site: &site{t: t}, users: directory.Of(f.Log)}
			testkit.Check(t, r.users.SetProvider(ctx, directory.Provider{Name: "okta", Issuer: "https://id.example.org", ClientID: "lethe", TrustedDomains: []string{"example.org"}}, "secret"))
			first := testkit.Must(r.users.AddLink(ctx, directory.Link{Provider: "okta", OutsideID: "00u-quist", Profile: ana, Attributes: `{"title":"Treasurer"}`, Active: true}))(t).User
			second, third := r.create(ben).ID, r.create(directory.Profile{Login: "leaver77"}).ID
			_, _, err := r.users.SignIn(ctx, directory.Identity{Provider: "okta", Issuer: "https://id.example.org", OutsideID: "sub-okafor", Email: ben.Email, EmailVerified: true})
			testkit.Check(t, err)
			group := directory.GroupChange{Name: new("Security")}
			group.Add(first, second, third)
			testkit.Must(r.users.CreateGroup(ctx, group))(t)
			r.provision(first, "unixquist")
			r.provision(second, "unixokafor")
			r.provision(third, "unixleaver")
			r.update(second, directory.UserChange{Active: new(false)})
			// No guard can tell that a field with no tag is personal.
			for event, err := range f.Log.Search(ctx, lethe.Query{Pseudonyms: true}) {
				testkit.Lacks(t, string(testkit.Must(event.JSON, err)(t)), "uist", "kafor", "leaver", "Treasurer", sshKey)
			}
			f.Prune()
			f.Erase("leaver77")
		}, lethetest.Database(database), lethetest.Projections(options.Projections...), lethetest.Listeners(options.Listeners...))
	})
}

// routes lists a server's routes for the guard.
type routes struct{ *server.Server }

func (r routes) Patterns() (patterns []string) {
	for _, route := range r.Routes() {
		if route.Lane != gate.Relay { // those act through the others
			patterns = append(patterns, route.Method+" "+route.Path)
		}
	}
	return patterns
}

// A new route that is not a GET fails here until the workload makes it append.
func TestEveryHandlerThatChangesStateAppendsAnEvent(t *testing.T) {
	r, nextKey := onPostgres(t), masterkey.File(filepath.Join(t.TempDir(), "next.key"))
	testkit.Must(nextKey.Open(t.Context(), true))(t)
	r = r.serve(server.Options{Egress: testkit.Must(egress.ParsePolicy("127.0.0.1"))(t), Rotation: lethe.RotateOptions{To: nextKey}})
	const log = "/v1/logs/{log}"
	lethetest.CheckHandlers(t, r.store, routes{r.server}, func(watched http.Handler) {
		r.listen(watched)
		admin, okta := r.named("all", account.Admin, testkit.Must(r.store.OwnLog(t.Context()))(t)), r.provider("okta")
		admin.want(201, "POST /v1/logs", `{"name":"other"}`)
		key := admin.want(201, "POST accounts", `{"name":"a","role":"writer"}`).id()
		admin.ok("POST accounts/" + key + "/revoke")
		admin.want(204, "DELETE accounts/"+key)
		admin.ok("POST events", `{"action":"a","actor":{"email":"a@example.org"},"targets":[{"email":"b@example.org"}]}`)
		admin.want(201, "POST viewer-tokens", `{"origins":["https://app.example.org"]}`)
		admin.ok("POST erasures", `{"alias":"a@example.org"}`)
		admin.ok("POST subjects/search", `{"alias":"b@example.org"}`)
		admin.ok("POST subjects/export", `{"alias":"b@example.org"}`)
		admin.ok("POST holds/" + admin.want(201, "POST holds", `{"reason":"a lawsuit"}`).id() + "/release")
		admin.ok("POST signing-key")
		admin.ok("POST /v1/destructions", `{"log":"other"}`)
		admin.ok("POST /v1/rotations")
		admin.ok("POST /v1/backups")
		var backup strings.Builder
		testkit.Must(r.store.Backup(t.Context(), &backup, lethe.BackupOptions{}))(t)
		admin.ok("POST /v1/restores?dry_run=true", backup.String())
		admin.want(201, "POST /v1/logs", `{"name":"newer"}`)
		admin.ok("GET /v1/logs/newer/checkpoint")
		r.exec(`DELETE FROM lethe_logs WHERE name = 'newer'`) // as in a copy from before it
		admin.ok("POST /v1/recoveries")

		receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer receiver.Close()
		admin.want(201, "POST destinations", `{"name":"a","kind":"webhook","url":"`, receiver.URL, `"}`)
		admin.ok("POST destinations/a/test")
		admin.ok("PATCH destinations/a", `{"paused":true}`)
		admin.want(204, "DELETE destinations/a")

		id := admin.want(201, "POST users", anaByAPI).id()
		admin.ok("PATCH users/"+id, `{"provisioning":true,"account_name":"ana"}`)
		admin.ok("POST users/search", `{"alias":"aquist17"}`)
		admin.ok("POST provisioning/acknowledgements", `{"agent":"a","cursor":`, admin.ok("GET provisioning/feed").Get("cursor").Raw, `}`)
		group := admin.want(201, "POST groups", `{"name":"a"}`).id()
		admin.ok("PATCH groups/"+group, `{"add":["`, id, `"]}`)
		admin.want(204, "DELETE groups/"+group)
		admin.ok("PUT directory", `{"erase_disabled_after":"30d"}`)
		r.addProvider(admin, `"trusted_domains":["example.org"]`)
		r.with(r.signIn(200, anaClaims).Get("token").Str).want(204, "POST /auth/sign-out")
		admin.want(204, "DELETE providers/okta")
		admin.ok("DELETE users/" + id)

		id, group = okta.want(201, "POST Users", anaBySCIM).id(), okta.want(201, "POST Groups", `{"displayName":"a"}`).id()
		okta.ok("PUT Users/"+id, `{"userName":"another"}`)
		okta.ok("PATCH Users/"+id, patch(`{"op":"add","path":"title","value":"Chair"}`))
		okta.ok("PUT Groups/"+group, `{"displayName":"b"}`)
		okta.ok("PATCH Groups/"+group, patch(`{"op":"add","path":"members","value":[{"value":"`+id+`"}]}`))
		okta.want(204, "DELETE Groups/"+group)
		okta.want(204, "DELETE Users/"+id)

		admin.ok("PATCH retention", `{"keep":"1d"}`)
		r.advance(3 * day)
		admin.ok("GET checkpoint")
		for _, route := range []string{"POST prune", "POST verify", "POST repair", "POST rebuild"} {
			admin.ok(route, `{}`)
		}
		lost := r.create(ben).ID
		r.exec(`DELETE FROM lethe_keys WHERE subject = $1`, lost)
		admin.ok("POST erasures", `{"alias":"b@example.org"}`) // which empties the cache of keys
		admin.ok("POST losses", `{"subjects":["`, lost, `"]}`)
	},
		lethetest.ChangesNothing("POST "+log+"/subjects/search", "it is a read whose name must not be in a URL"),
		lethetest.ChangesNothing("POST "+log+"/users/search", "it is a read whose name must not be in a URL"),
		lethetest.ChangesNothing("POST /v1/logs", "a new log is empty"),
		lethetest.ChangesNothing("POST "+log+"/verify", "it is a read that may be given a checkpoint"),
		lethetest.ChangesNothing("POST "+log+"/rebuild", "it makes the rows that the events have made already"),
		lethetest.ChangesNothing("POST "+log+"/repair", "it finishes what events have recorded already"),
	)
}
