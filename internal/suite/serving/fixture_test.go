package serving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	day     = 24 * time.Hour
	logName = "default"
	// nobody is a well-formed id that nothing has.
	nobody = "01KJMC00000000000000000002"
)

// start is what every clock reads until a test moves it.
var start = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// The values of anaEvent that are personal, and eraseAna, which erases them.
var personal = []string{"ana@example.org", "Ana Quist", "u_ana17", "203.0.113.77", "+1 555 0177"}

const (
	anaEvent = `{"action":"member.invited","actor":{"id":"u_ana17","name":"Ana Quist","email":"ana@example.org","personal":{"phone":"+1 555 0177"}},` +
		`"targets":[{"type":"project","id":"p_9"}],"context":{"ip":"203.0.113.77"},"data":{"to":"admin","note":"asked by Ana Quist"}}`
	benEvent = `{"action":"member.left","actor":{"id":"u_ben","email":"ben@example.org"}}`
	eraseAna = `{"alias":"ana@example.org","reason":"ticket 4711"}`
)

// eventsAt is NDJSON of so many events with one time.
func eventsAt(at time.Time, count int) string {
	return strings.Repeat(fmt.Sprintf(`{"action":"tick","time":%q}`+"\n", at.Format(time.RFC3339)), count)
}

// site is the parts of one store.
type site struct {
	t             *testing.T
	dir, database string
	elapsed       atomic.Int64
	archive       *watchedArchive
}

func newSite(t *testing.T, database string) *site {
	s := &site{t: t, dir: t.TempDir(), database: database}
	s.archive = &watchedArchive{Archive: archive.Dir(filepath.Join(s.dir, "archive"))}
	return s
}

// eachSite runs a test on both databases, where there is no store yet.
func eachSite(t *testing.T, run func(*testing.T, *site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database))
	})
}

// each runs a test on both databases, with one server.
func each(t *testing.T, run func(*testing.T, *replica)) {
	eachSite(t, func(t *testing.T, s *site) { run(t, s.serve(server.Options{})) })
}

// onPostgres is for what does not depend on the database, or needs this one.
func onPostgres(t *testing.T) *site {
	t.Parallel()
	return newSite(t, testdb.Postgres(t))
}

func (s *site) now() time.Time           { return start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

func (s *site) open(changes ...func(*lethe.Options)) *lethe.Store {
	s.t.Helper()
	options := lethe.Options{Dir: s.dir, Database: s.database, Archive: s.archive, Now: s.now}
	for _, change := range changes {
		change(&options)
	}
	store := testkit.Must(lethe.Open(s.t.Context(), options))(s.t)
	s.t.Cleanup(func() { _ = store.Close() }) // a damaged store cannot make its last checkpoint
	return store
}

// exec changes the database behind Lethe's back.
func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	db := testdb.Open(s.t, s.database)
	defer db.Close()
	testkit.Must(db.Exec(statement, args...))(s.t)
}

// text is the one value of a query.
func (s *site) text(query string, args ...any) (value string) {
	s.t.Helper()
	db := testdb.Open(s.t, s.database)
	defer db.Close()
	testkit.Check(s.t, db.QueryRow(query, args...).Scan(&value))
	return value
}

// replica is a server with a store of its own. As a client it is an admin of all logs.
type replica struct {
	*site
	client
	t        *testing.T
	store    *lethe.Store
	log      *lethe.Log
	accounts *account.Accounts
	server   *server.Server
	logged   *lines
}

func (s *site) serve(options server.Options, changes ...func(*lethe.Options)) *replica {
	s.t.Helper()
	t := s.t
	r := &replica{site: s, t: t, store: s.open(changes...), logged: &lines{}}
	options.Logger = slog.New(slog.NewJSONHandler(r.logged, nil))
	r.server, r.accounts = testkit.Must(server.New(r.store, options))(t), testkit.Must(account.New(r.store, account.Options{}))(t)
	listening := httptest.NewServer(r.server)
	t.Cleanup(listening.Close)
	r.log, r.client = r.createLog(logName), newClient(t, listening.URL)
	r.client = r.keyIn(testkit.Must(r.store.OwnLog(t.Context()))(t), account.Admin)
	return r
}

// listen runs the server as the command does, on another port, and returns the address.
func (r *replica) listen(certificate *server.Certificate) string {
	t := r.t
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := r.server.Serve(t.Context(), listener, certificate); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return listener.Addr().String()
}

func (r *replica) createLog(name string) *lethe.Log {
	r.t.Helper()
	return testkit.Must(r.store.CreateLog(r.t.Context(), name))(r.t)
}

func (r *replica) keyIn(log *lethe.Log, role account.Role) client {
	r.t.Helper()
	made, key, err := r.accounts.Create(r.t.Context(), log, account.Spec{Name: "a-" + string(role), Role: role, AllLogs: log.Name() == lethe.OwnLogName})
	testkit.Check(r.t, err)
	c := r.client
	c.id, c.key = made.ID, key
	return c
}

func (r *replica) as(role account.Role) client { return r.keyIn(r.log, role) }

func (r *replica) withKey(key string) client {
	c := r.client
	c.id, c.key = "", key
	return c
}

// size counts the events of all logs, and records nothing.
func (r *replica) size() (events int64) {
	r.t.Helper()
	for _, info := range testkit.Must(r.store.Logs(r.t.Context()))(r.t) {
		events += info.Events
	}
	return events
}

func (r *replica) info() lethe.LogInfo { return testkit.Must(r.log.Info(r.t.Context()))(r.t) }

// lines is a log that is read while it is written.
type lines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// watchedArchive lets a test see, hold up or refuse each write.
type watchedArchive struct {
	archive.Archive
	hook atomic.Pointer[func(name string) error]
}

func (a *watchedArchive) beforePut(hook func(name string) error) { a.hook.Store(&hook) }
func (a *watchedArchive) mend()                                  { a.hook.Store(nil) }

var errRefused = errors.New("refused by the test")

// refuse fails the writes whose name has some text in it.
func (a *watchedArchive) refuse(part string) {
	a.beforePut(func(name string) error {
		if strings.Contains(name, part) {
			return errRefused
		}
		return nil
	})
}

func (a *watchedArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if hook := a.hook.Load(); hook != nil {
		if err := (*hook)(name); err != nil {
			return err
		}
	}
	return a.Archive.Put(ctx, name, content, size)
}

func (s *site) dialect(sqlite, postgres string) string {
	if testdb.IsPostgres(s.database) {
		return postgres
	}
	return sqlite
}

// tamper changes the text of one of the default log's events, as someone who can switch
// the triggers off.
func (s *site) tamper(seq int64, from, to string) {
	s.t.Helper()
	s.exec(s.dialect(`DROP TRIGGER IF EXISTS lethe_events_no_update`, `ALTER TABLE lethe_events DISABLE TRIGGER lethe_events_no_update`))
	s.exec(`UPDATE lethe_events SET record = replace(record, $1, $2) WHERE seq = $3 AND log = (SELECT number FROM lethe_logs WHERE name = $4)`, from, to, seq, logName)
}

// damageSegment changes a byte of the first segment in the archive.
func (s *site) damageSegment() (mend func()) {
	s.t.Helper()
	path := testkit.Must(filepath.Glob(filepath.Join(s.dir, "archive/logs/*/1/data/*.ndjson.zst")))(s.t)[0]
	content := testkit.Must(os.ReadFile(path))(s.t)
	flip := func() {
		content[len(content)/2] ^= 1
		testkit.Check(s.t, os.WriteFile(path, content, 0o600))
	}
	flip()
	return flip
}
