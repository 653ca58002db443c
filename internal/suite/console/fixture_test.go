package console

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	pages = "/console/logs/default"
	v1    = "/v1/logs/default"

	anaEvent = `{"action":"member.invited","actor":{"id":"u_ana17","name":"Ana Quist","email":"ana@example.org"},` +
		`"targets":[{"type":"project","id":"p_9"}],"context":{"ip":"203.0.113.77"},"data":{"to":"admin","note":"asked by Ana Quist"}}`
	benEvent = `{"action":"member.left","actor":{"id":"u_ben","email":"ben@example.org"},"targets":[{"type":"project","id":"p_other"}]}`
	// markup is also a formula, and tries to leave an attribute.
	markup = `=1+1"'><img src=x onerror=alert(1)><script>alert(2)</script>{{.}}`
)

// personal are the values of anaEvent that are sealed.
var personal = []string{"ana@example.org", "Ana Quist", "u_ana17", "203.0.113.77"}

// hostileEvent has markup in every field, and line breaks and escape codes in each that takes them.
var hostileEvent = func() string {
	plain, _ := json.Marshal(markup)
	wild, _ := json.Marshal(markup + "\r\n\ndata: x\n\n\x1b[31m\u202e")
	return strings.NewReplacer("PLAIN", string(plain), "WILD", string(wild)).Replace(
		`{"action":PLAIN,"id":WILD,"source":PLAIN,"stream":PLAIN,"outcome":WILD,"actor":{"id":WILD,"name":WILD},` +
			`"targets":[{"type":WILD,"id":WILD,"name":WILD}],"context":{WILD:WILD},"data":{WILD:[WILD],"plain":WILD}}`)
}()

var start = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// site is a server in this process. As a client it has the key of an admin of all logs.
type site struct {
	client
	store   *lethe.Store
	log     *lethe.Log
	server  *server.Server
	elapsed atomic.Int64
}

func newSite(t *testing.T, database string, options server.Options, witnesses ...lethe.Witness) *site {
	s := &site{}
	s.store = testkit.Must(lethe.Open(t.Context(), directory.With(lethe.Options{Dir: t.TempDir(), Database: database, Now: s.now, Witnesses: witnesses})))(t)
	t.Cleanup(func() { _ = s.store.Close() })
	s.log, s.server = testkit.Must(s.store.CreateLog(t.Context(), "default"))(t), testkit.Must(server.New(s.store, options))(t)
	listening := httptest.NewServer(s.server)
	t.Cleanup(listening.Close)
	s.client = newClient(t, listening.URL)
	accounts := testkit.Must(account.New(s.store, account.Options{}))(t)
	var err error
	_, s.key, err = accounts.Create(t.Context(), testkit.Must(s.store.OwnLog(t.Context()))(t), account.Spec{Name: "all", Role: account.Admin, AllLogs: true})
	testkit.Check(t, err)
	return s
}

// onPostgres is for what does not depend on the database.
func onPostgres(t *testing.T) *site {
	t.Parallel()
	return newSite(t, testdb.Postgres(t), server.Options{})
}

func each(t *testing.T, run func(*testing.T, *site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database, server.Options{}))
	})
}

func (s *site) now() time.Time           { return start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

// as makes an account in the default log, and signs in with it.
func (s *site) as(role account.Role) (c client, id string) {
	s.t.Helper()
	made := s.api("POST "+v1+"/accounts", `{"name":"a-`+string(role)+`","role":"`+string(role)+`"}`)
	c = newClient(s.t, s.origin)
	c.key = made.Get("key").Str
	c.page("POST /console/sign-in", "key", c.key).is(200).has("<h1>Events")
	return c, made.Get("id").Str
}

// recorded returns the events that match, without recording that.
func (s *site) recorded(query string) (events []lethe.StoredEvent) {
	s.t.Helper()
	for event, err := range s.log.Search(s.t.Context(), lethe.Query{Text: query, OldestFirst: true}) {
		testkit.Check(s.t, err)
		events = append(events, event)
	}
	return events
}

// addAna appends anaEvent, and returns it as it is stored.
func (s *site) addAna() lethe.StoredEvent {
	s.t.Helper()
	s.api("POST "+v1+"/events", anaEvent)
	return s.recorded("action:member.invited")[0]
}
