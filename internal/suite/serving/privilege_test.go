package serving

import (
	"crypto/rand"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func uniqueName(start string) string { return start + "_" + strings.ToLower(rand.Text()) }

// granting keeps tests from changing the database's own privileges at once, which fails.
var granting sync.Mutex

// newRole returns a role with no privileges, and the URL that connects as it.
func (s *site) newRole(purpose string) (name, database string) {
	name, password := uniqueName(purpose), rand.Text()
	s.exec("CREATE ROLE " + name + " LOGIN PASSWORD '" + password + "'")
	s.t.Cleanup(func() { s.grant("DROP OWNED BY " + name + "; DROP ROLE " + name) })
	place := testkit.Must(url.Parse(s.database))(s.t)
	place.User = url.UserPassword(name, password)
	return name, place.String()
}

func (s *site) grant(script string) {
	granting.Lock()
	defer granting.Unlock()
	s.exec(script)
}

var inviters = lethe.Projection{
	Name: "inviters", Log: logName,
	Schema:   `CREATE TABLE inviters (seq BIGINT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL)`,
	Personal: []lethe.PersonalColumns{{Table: "inviters", Subject: "subject", Columns: []string{"name"}}},
	Handlers: []lethe.Handler{{Action: "member.invited", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO inviters VALUES ($1, $2, $3)`, event.Seq, event.Actor.Subject, event.Actor.Name)
	}}},
}

func withInviters(o *lethe.Options) { o.Projections = []lethe.Projection{inviters} }

// withRoles makes the store as its owner, and returns the URLs of the two other roles.
func (s *site) withRoles() (application, maintenance string) {
	applicationRole, application := s.newRole("app")
	maintenanceRole, maintenance := s.newRole("maintenance")
	owner := s.open(withInviters)
	s.grant(testkit.Must(owner.Grants(s.t.Context(), applicationRole, maintenanceRole))(s.t))
	testkit.Check(s.t, owner.Close())
	return application, maintenance
}

func TestTheTwoRolesAreEnoughForEverything(t *testing.T) {
	s := onPostgres(t)
	application, maintenance := s.withRoles()
	relay := testserver.StartPostgresRelay(t, maintenance)
	alone := s.serve(server.Options{}, withInviters, func(o *lethe.Options) { o.Database = application })
	r := s.serve(server.Options{}, withInviters, func(o *lethe.Options) { o.Database, o.MaintenanceDatabase = application, relay.Database })

	r.once("k").ok("POST events", anaEvent, `{"action":"member.invited","stream":"team-1","actor":{"id":"u_ben","name":"Ben"}}`)
	writer := r.newWriter()
	r.ok("POST accounts/" + writer.id + "/revoke")
	r.once("d").want(204, "DELETE accounts/"+writer.id)
	r.want(201, "POST /v1/logs", `{"name":"other"}`)
	r.ok("PATCH retention", `{"keep":"1d"}`)
	tx := testkit.Must(r.store.DB().Begin())(t)
	testkit.Check(t, r.log.AppendTx(t.Context(), tx, lethe.Event{Action: "queued"}))
	testkit.Check(t, tx.Commit())
	testkit.Equal(t, "from the inbox", len(r.search("action:queued")), 1)
	r.round()
	r.ok("POST prune")
	made, _ := relay.Connections()
	testkit.Equal(t, "connections with nothing to prune", made, 0)

	r.advance(3 * day)
	r.once("k").ok("POST events", benEvent)
	r.ok("GET checkpoint")
	testkit.Contains(t, alone.call("POST prune").body+alone.logged.String(), "may not delete events")
	testkit.Equal(t, "pruned by the application's role alone", r.info().Pruned, 0)
	r.round()
	testkit.Equal(t, "pruned", r.info().Pruned, 7)
	made, _ = relay.Connections()
	testkit.Equal(t, "connections for the prune", made, 1)
	eventually(t, "that connection is closed", func() bool {
		_, open := relay.Connections()
		return open == 0
	})

	testkit.Equal(t, "the erasure", r.once("e").ok("POST erasures", eraseAna).get("state").Str, "complete")
	names := func() string { return s.text(`SELECT string_agg(name, ' ' ORDER BY seq) FROM inviters`) }
	testkit.Equal(t, "the projection", names(), "[redacted] Ben")
	for _, body := range []string{`{}`, `{"from_archive":true}`} {
		r.ok("POST rebuild", body)
		testkit.Equal(t, "the projection, rebuilt", names(), "[redacted] Ben")
	}
	r.advance(3 * day)
	r.ok("POST events", benEvent)
	r.ok("GET checkpoint")
	restarted := s.serve(server.Options{}, withInviters, as(application, maintenance))
	testkit.Equal(t, "a prune after the erasure", restarted.ok("POST prune").get("pruned").Int() > 0, true)
	r.advance(40 * day) // past the late window, and the periods of the operational tables
	r.round()
	for _, route := range []string{"POST repair", "GET doctor", "POST verify"} {
		testkit.Equal(t, route, r.ok(route).get("ok").Bool(), true)
	}
	testkit.Lacks(t, r.ok("GET export").body, personal...)
	testkit.Lacks(t, r.logged.String(), "ERROR", "WARN")
	testkit.Check(t, r.store.Close())
}

func TestEachRoleCanDoNoMore(t *testing.T) {
	s := onPostgres(t)
	application, maintenance := s.withRoles()
	neither := []string{
		"UPDATE lethe_events SET record = ''", "TRUNCATE lethe_events", "ALTER TABLE lethe_events DISABLE TRIGGER USER", "DROP TABLE lethe_events",
		"DELETE FROM lethe_nodes", "DELETE FROM lethe_heads", "DELETE FROM lethe_ledger", "DELETE FROM lethe_keys", "CREATE TABLE more (n integer)",
	}
	for database, statements := range map[string][]string{
		application: {"DELETE FROM lethe_events", "INSERT INTO lethe_prune_guard (prune_place) VALUES (1)"},
		maintenance: {
			"SELECT * FROM lethe_keys", "SELECT * FROM lethe_aliases", "SELECT * FROM lethe_accounts", "SELECT * FROM lethe_answers",
			"SELECT * FROM inviters", "SELECT key_check FROM lethe_store", "SELECT hash FROM lethe_late",
		},
	} {
		db := testdb.Open(t, database)
		for _, statement := range append(statements, neither...) {
			if _, err := db.Exec(statement); err == nil || !strings.Contains(err.Error(), "42501") {
				t.Errorf("%s: got %v, want a lack of privilege", statement, err)
			}
		}
	}
}
