package users

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	day = 24 * time.Hour
	// nobody is a well-formed id that nothing has.
	nobody = "01KJMC00000000000000000002"
	sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
)

var (
	ana = directory.Profile{Name: "Ana Quist", Email: "ana.quist@example.org", Login: "aquist17"}
	ben = directory.Profile{Name: "Ben Okafor", Email: "ben.okafor@example.org", Login: "bokafor9"}
)

// site is the parts of one store.
type site struct {
	t             *testing.T
	dir, database string
	start         time.Time
	elapsed       atomic.Int64
}

func (s *site) now() time.Time           { return s.start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

// replica is one process's store, and its server.
type replica struct {
	*site
	store  *lethe.Store
	log    *lethe.Log
	users  *directory.Directory
	server *server.Server
	url    string
}

func newSite(t *testing.T, database string) *site {
	return &site{t: t, dir: t.TempDir(), database: database, start: time.Now()}
}

func each(t *testing.T, run func(*testing.T, *replica)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database).open())
	})
}

// onPostgres is for what does not depend on the database.
func onPostgres(t *testing.T) *replica {
	t.Parallel()
	return newSite(t, testdb.Postgres(t)).open()
}

func withoutDirectory(o *lethe.Options) { o.Projections, o.Listeners, o.Checks = nil, nil, nil }
func withoutListeners(o *lethe.Options) { o.Listeners = nil }

func (s *site) open(changes ...func(*lethe.Options)) *replica {
	t := s.t
	t.Helper()
	options := directory.With(lethe.Options{Dir: s.dir, Database: s.database, Now: s.now})
	for _, change := range changes {
		change(&options)
	}
	r := &replica{site: s, store: testkit.Must(lethe.Open(t.Context(), options))(t)}
	t.Cleanup(func() { _ = r.store.Close() }) // a damaged store cannot make its last checkpoint
	if log, err := r.store.Log(t.Context(), "default"); errors.Is(err, lethe.ErrNoLog) {
		r.log = testkit.Must(r.store.CreateLog(t.Context(), "default"))(t)
	} else {
		r.log = testkit.Must(log, err)(t)
	}
	r.users = directory.Of(r.log)
	return r.serve(server.Options{Egress: testkit.Must(egress.ParsePolicy("127.0.0.1"))(t)})
}

// serve returns the same store behind another server.
func (r replica) serve(options server.Options) *replica {
	options.Logger = slog.New(slog.NewJSONHandler(impersonal{r.t}, nil))
	r.server = testkit.Must(server.New(r.store, options))(r.t)
	r.listen(r.server)
	return &r
}

func (r *replica) listen(handler http.Handler) {
	listening := httptest.NewServer(handler)
	r.t.Cleanup(listening.Close)
	r.url = listening.URL
}

// impersonal fails the test on a log line that names a person.
type impersonal struct{ t *testing.T }

func (i impersonal) Write(line []byte) (int, error) {
	testkit.Lacks(i.t, strings.ToLower(string(line)), "quist", "okafor", "example.org", directory.TokenPrefix)
	return len(line), nil
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	db := testdb.Open(s.t, s.database)
	defer db.Close()
	testkit.Must(db.Exec(statement, args...))(s.t)
}

func (r *replica) count(from string) (count int) {
	r.t.Helper()
	testkit.Check(r.t, r.store.DB().QueryRow(`SELECT count(*) FROM `+from).Scan(&count))
	return count
}

// keys counts the subjects' keys ever made.
func (r *replica) keys() int { return r.count(`lethe_keys WHERE purpose = 'subject'`) }

func (r *replica) size() int64 { return testkit.Must(r.log.Info(r.t.Context()))(r.t).Events }

func (r *replica) search(query string, after int64) (events []lethe.StoredEvent) {
	r.t.Helper()
	for event, err := range r.log.Search(r.t.Context(), lethe.Query{Text: query, After: after, OldestFirst: true}) {
		events = append(events, testkit.Must(event, err)(r.t))
	}
	return events
}

// appends checks the actions of the events that work appends, apart from those for a recovery.
func (r *replica) appends(work func(), actions ...string) {
	r.t.Helper()
	before := r.size()
	work()
	var got []string
	for _, event := range r.search("", before) {
		if event.Action != "lethe.access.withdrawn" {
			got = append(got, strings.TrimPrefix(event.Action, "directory."))
		}
	}
	testkit.Equal(r.t, "the events appended", got, actions)
}

// forgot checks that neither the database nor any event gives one of some values.
func (r *replica) forgot(values ...string) {
	r.t.Helper()
	all := testdb.Dump(r.t, r.database)
	for _, event := range r.search("", 0) {
		all = append(all, event.JSON...)
	}
	for _, value := range values {
		if bytes.Contains(all, []byte(value)) {
			r.t.Errorf("the store still holds %q", value)
		}
	}
}

func (r *replica) create(profile directory.Profile) directory.User {
	r.t.Helper()
	return testkit.Must(r.users.CreateUser(r.t.Context(), profile))(r.t)
}

func (r *replica) user(id string) directory.User {
	r.t.Helper()
	return testkit.Must(r.users.User(r.t.Context(), id))(r.t)
}

func (r *replica) update(id string, change directory.UserChange) {
	r.t.Helper()
	testkit.Must(r.users.UpdateUser(r.t.Context(), id, change))(r.t)
}

func (r *replica) provision(id, name string) {
	r.t.Helper()
	r.update(id, directory.UserChange{Provisioning: new(true), AccountName: &name, SSHKeys: &[]string{sshKey + " a comment"}})
}

func (r *replica) feed() []directory.Account {
	r.t.Helper()
	return testkit.Must(r.users.Feed(r.t.Context(), "", 0))(r.t).Accounts
}

func (r *replica) findings(repair bool) (codes []string) {
	r.t.Helper()
	for _, finding := range testkit.Must(r.log.Doctor(r.t.Context(), lethe.DoctorOptions{Repair: repair}))(r.t).Findings {
		if finding.Severity != lethe.SeverityInfo && finding.Code != "master_key_beside_database" && finding.Code != "checkpoint_overdue" {
			codes = append(codes, finding.Code)
		}
	}
	return codes
}

func present(id, name string) directory.Account {
	return directory.Account{User: id, State: directory.Present, Name: name, SSHKeys: []string{sshKey}}
}

func absent(id string) directory.Account { return directory.Account{User: id, State: directory.Absent} }

// client calls a server with one key.
type client struct {
	t         *testing.T
	url, key  string
	onceByKey string
}

func (r *replica) with(key string) client { return client{t: r.t, url: r.url, key: key} }

func (r *replica) as(role account.Role) client { return r.named("a program", role, r.log) }

// provider is a SCIM client.
func (r *replica) provider(name string) client { return r.named(name, account.SCIM, r.log) }

func (r *replica) named(name string, role account.Role, log *lethe.Log) client {
	accounts := testkit.Must(account.New(r.store, account.Options{}))(r.t)
	_, key, err := accounts.Create(r.t.Context(), log, account.Spec{Name: name, Role: role, AllLogs: log.Name() == lethe.OwnLogName})
	return r.with(testkit.Must(key, err)(r.t))
}

type answer struct {
	gjson.Result
	status int
	header http.Header
}

func (a answer) id() string { return a.Get("id").Str }

func send(t *testing.T, c *http.Client, request *http.Request) answer {
	t.Helper()
	response, err := c.Do(request)
	testkit.Check(t, err)
	defer response.Body.Close()
	return answer{gjson.ParseBytes(testkit.Must(io.ReadAll(response.Body))(t)), response.StatusCode, response.Header}
}

// call reads "GET users" as below the log's API, and "GET Users" as below its SCIM.
func (c client) call(route string, body ...string) answer {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if path[0] >= 'a' {
		path = "/v1/logs/default/" + path
	} else if path[0] != '/' {
		path = "/scim/v2/default/" + path
	}
	request := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(strings.Join(body, ""))))(c.t)
	if request.Header.Set("Idempotency-Key", c.onceByKey); c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	return send(c.t, http.DefaultClient, request)
}

func (c client) want(status int, route string, body ...string) answer {
	c.t.Helper()
	got := c.call(route, body...)
	if got.status != status {
		c.t.Fatalf("%.200s %.300s: got %d, want %d: %.500s", route, body, got.status, status, got.Raw)
	}
	return got
}

func (c client) ok(route string, body ...string) answer {
	c.t.Helper()
	return c.want(http.StatusOK, route, body...)
}

func errorOf[T any](_ T, err error) error { return err }
