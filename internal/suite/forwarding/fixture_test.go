package forwarding

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	day = 24 * time.Hour
	// pathSecret is in the URL of every hook.
	pathSecret = "t0ken-in-the-path"
)

var (
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	ana      = lethe.Party{ID: "u_quist17", Name: "Ana Quist", Email: "ana.quist@example.org"}
	ben      = lethe.Party{ID: "u_okafor9", Name: "Ben Okafor", Email: "ben.okafor@example.org"}
)

// site is the parts of one store, and its clock.
type site struct {
	t             *testing.T
	dir, database string
	start         time.Time
	elapsed       atomic.Int64
}

func (s *site) now() time.Time           { return s.start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

func (s *site) options() lethe.Options {
	return forward.With(lethe.Options{Dir: s.dir, Database: s.database, Now: s.now})
}

// replica is one process.
type replica struct {
	*site
	*forward.Forwarder
	store *lethe.Store
	log   *lethe.Log
}

func newSite(t *testing.T, database string) *site {
	t.Parallel()
	return &site{t: t, dir: t.TempDir(), database: database, start: time.Now().Truncate(time.Second)}
}

func each(t *testing.T, run func(*testing.T, *replica)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) { run(t, newSite(t, database).open()) })
}

// onPostgres is for what does not depend on the database.
func onPostgres(t *testing.T) *replica { return newSite(t, testdb.Postgres(t)).open() }

func (s *site) open() *replica { return s.openWith(s.options()) }

func (s *site) openWith(options lethe.Options) *replica {
	t := s.t
	t.Helper()
	r := &replica{site: s, store: testkit.Must(lethe.Open(t.Context(), options))(t)}
	t.Cleanup(func() { _ = r.store.Close() }) // a damaged store cannot make its last checkpoint
	r.log = testkit.Must(r.store.CreateLog(t.Context(), "default"))(t)
	r.Forwarder = forward.New(r.store, forward.Options{Allow: loopback, Logger: slog.New(slog.NewJSONHandler(discreet{t}, nil))})
	return r
}

// discreet fails the test on a log line that names a person or holds a secret.
type discreet struct{ t *testing.T }

func (d discreet) Write(line []byte) (int, error) {
	testkit.Lacks(d.t, strings.ToLower(string(line)), "quist", "okafor", pathSecret, "whsec_")
	return len(line), nil
}

func (r *replica) create(spec forward.Spec) (secret string) {
	r.t.Helper()
	_, secret, err := r.Create(r.t.Context(), r.log, spec)
	testkit.Check(r.t, err)
	return secret
}

func (r *replica) change(name string, change forward.Change) (secret string) {
	r.t.Helper()
	_, secret, err := r.Change(r.t.Context(), r.log, name, change)
	testkit.Check(r.t, err)
	return secret
}

func (r *replica) get(name string) forward.Destination {
	r.t.Helper()
	return testkit.Must(r.Get(r.t.Context(), r.log, name))(r.t)
}

func (r *replica) round() {
	r.t.Helper()
	testkit.Check(r.t, r.Round(r.t.Context()))
}

// retry is a round after the longest back-off.
func (r *replica) retry() {
	r.t.Helper()
	r.advance(5 * time.Minute)
	r.round()
}

func (r *replica) append(events ...lethe.Event) {
	r.t.Helper()
	testkit.Must(r.log.Append(r.t.Context(), events...))(r.t)
}

func (r *replica) fill(count int) {
	r.t.Helper()
	r.append(slices.Repeat([]lethe.Event{{Action: "doc.read", Actor: &ana}}, count)...)
}

func (r *replica) size() int64 { return testkit.Must(r.log.Info(r.t.Context()))(r.t).Events }

func (r *replica) search(query string) (events []gjson.Result) {
	r.t.Helper()
	for event, err := range r.log.Search(r.t.Context(), lethe.Query{Text: query, OldestFirst: true}) {
		events = append(events, gjson.ParseBytes(testkit.Must(event, err)(r.t).JSON))
	}
	return events
}

func (r *replica) exec(statement string, args ...any) {
	r.t.Helper()
	testkit.Must(r.store.DB().Exec(statement, args...))(r.t)
}

func (r *replica) count(from string) (count int) {
	r.t.Helper()
	testkit.Check(r.t, r.store.DB().QueryRow(`SELECT count(*) FROM `+from).Scan(&count))
	return count
}

func (r *replica) findings() (codes []string) {
	r.t.Helper()
	for _, finding := range testkit.Must(r.log.Doctor(r.t.Context(), lethe.DoctorOptions{}))(r.t).Findings {
		if strings.HasPrefix(finding.Code, "destination") {
			codes = append(codes, finding.Code)
		}
	}
	return codes
}

type request struct {
	gjson.Result
	header     http.Header
	path, body string
}

// hook is a receiver of HTTP that keeps every request, whatever it answers.
type hook struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
	handle   func(http.ResponseWriter, request)
}

func newHook(t *testing.T) *hook {
	h := unstartedHook(t)
	h.Start()
	return h
}

func unstartedHook(t *testing.T) *hook {
	h := &hook{}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part fails the test's comparison
		got := request{gjson.ParseBytes(body), r.Header, r.URL.Path, string(body)}
		h.mu.Lock()
		handle := h.handle
		h.requests = append(h.requests, got)
		h.mu.Unlock()
		if handle != nil {
			handle(w, got)
		}
	}))
	h.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(h.Close)
	return h
}

func (h *hook) spec(name string) forward.Spec {
	return forward.Spec{Name: name, Kind: forward.Webhook, URL: h.URL + "/" + pathSecret}
}

func (h *hook) personal(name string) forward.Spec {
	spec := h.spec(name)
	spec.Personal = true
	return spec
}

func (h *hook) on(handle func(http.ResponseWriter, request)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handle = handle
}

// answer also echoes the request, as error pages do.
func (h *hook) answer(status int, header ...string) {
	h.on(func(w http.ResponseWriter, got request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, got.body)
	})
}

// hangAt keeps the first request for an event waiting, from arrived until letGo.
func (h *hook) hangAt(t *testing.T, seq int64) (arrived chan struct{}, letGo func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var seen atomic.Bool
	h.on(func(_ http.ResponseWriter, got request) {
		if got.Get("data.seq").Int() == seq && !seen.Swap(true) {
			close(arrived)
			<-released
		}
	})
	letGo = sync.OnceFunc(func() { close(released) })
	t.Cleanup(letGo)
	return arrived, letGo
}

// take returns the requests since the last call.
func (h *hook) take() (requests []request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests, h.requests = h.requests, nil
	return requests
}

func (h *hook) seqs() (seqs []int64) {
	for _, got := range h.take() {
		seqs = append(seqs, got.Get("data.seq").Int())
	}
	return seqs
}

func (h *hook) actions() (actions []string) {
	for _, got := range h.take() {
		actions = append(actions, strings.TrimPrefix(got.Get("type").Str, "lethe.destination"))
	}
	return actions
}

func span(first, last int64) (seqs []int64) {
	for seq := first; seq <= last; seq++ {
		seqs = append(seqs, seq)
	}
	return seqs
}

// meanwhile starts work, and returns what waits for it.
func meanwhile(work func()) (wait func()) {
	var group sync.WaitGroup
	group.Go(work)
	return group.Wait
}
