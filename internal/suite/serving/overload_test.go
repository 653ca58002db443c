package serving

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// hold starts a request, and returns once the server has taken the body and waits for
// more. finish ends the body, and returns the status.
func (r *replica) hold(c client, route, body string) (finish func() int) {
	r.t.Helper()
	content, writer := io.Pipe()
	request, recorder := c.request(r.t.Context(), route, content), httptest.NewRecorder()
	request.ContentLength = -1
	var serving sync.WaitGroup
	serving.Go(func() {
		defer content.Close()
		r.server.ServeHTTP(recorder, request)
	})
	finish = func() int {
		_ = writer.Close()
		serving.Wait()
		return recorder.Code
	}
	r.t.Cleanup(func() { finish() })
	testkit.Must(io.WriteString(writer, body))(r.t)
	testkit.Must(io.WriteString(writer, " "))(r.t)
	return finish
}

func (c client) toldToWait(status int, code, route string, body ...string) {
	c.t.Helper()
	testkit.Equal(c.t, "Retry-After", c.refused(status, code, route, body...).header.Get("Retry-After"), "1")
}

func TestRequestsAreLimitedPerAccount(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		r := s.serve(server.Options{Limits: gate.Limits{PerSecond: 3, PerCaller: 2}})
		busy, other := r.as(account.Writer), r.as(account.Writer)
		for range 3 {
			busy.ok("POST events", benEvent)
		}
		busy.toldToWait(429, "rate_limited", "POST events", benEvent)
		other.ok("POST events", benEvent)

		r.advance(time.Second)
		finish := r.hold(busy, "POST events", benEvent)
		r.hold(busy, "POST events", benEvent)
		busy.toldToWait(429, "rate_limited", "POST events", benEvent)
		other.ok("POST events", benEvent)
		testkit.Equal(t, "the request under way", finish(), 200)
		busy.ok("POST events", benEvent)
	})
}

func TestAFullServerSaysWhenToComeBack(t *testing.T) {
	r := onPostgres(t).serve(server.Options{Limits: gate.Limits{InFlight: 2}})
	finish := r.hold(r.client, "POST events", benEvent)
	r.hold(r.client, "POST events", benEvent)
	r.toldToWait(503, "overloaded", "POST events", benEvent)
	r.withKey("").toldToWait(503, "overloaded", "GET events")
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		r.ok("GET " + path)
	}
	testkit.Equal(t, "the request under way", finish(), 200)
	testkit.Equal(t, "the next", r.ok("POST events", benEvent).get("last_seq").Int(), 2)
}

func TestBodiesShareABoundedMemory(t *testing.T) {
	r := onPostgres(t).serve(server.Options{Limits: gate.Limits{BodyBytes: 100 << 10}})
	large := `{"action":"a","data":"` + strings.Repeat("-", 60<<10) + `"}`
	finish := r.hold(r.client, "POST events", large)
	r.toldToWait(503, "overloaded", "POST events", large)
	r.toldToWait(503, "overloaded", "POST events", gzipped(t, large))
	r.toldToWait(503, "overloaded", "POST erasures", `{"alias":"a","reason":"`+strings.Repeat("-", 60<<10)+`"}`)
	r.ok("POST events", benEvent)
	testkit.Equal(t, "the request under way", finish(), 200)
	testkit.Equal(t, "one request alone always fits", r.ok("POST events", large, large, large).get("last_seq").Int(), 5)
}

func TestSlowWorkDoesNotCrowdOutAppends(t *testing.T) {
	r := onPostgres(t).serve(server.Options{Limits: gate.Limits{Patience: time.Nanosecond}})
	finish := r.hold(r.client, "POST verify", "{}")
	r.hold(r.client, "POST verify", "{}")
	r.toldToWait(503, "overloaded", "GET doctor")
	r.ok("POST events", benEvent)
	r.ok("GET events")
	testkit.Equal(t, "the request under way", finish(), 200)
	r.ok("GET doctor")
}

func TestMetricsAndLogLinesNameNobody(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.createLog("tenant-7")
		r.ok("POST /v1/logs/tenant-7/events", anaEvent)
		r.ok("GET /v1/logs/tenant-7/events?q=actor:ana@example.org")
		testkit.Equal(t, "appends timed", r.metric("lethe_append_duration_seconds_count"), "1")
		testkit.Equal(t, "a write waits for its checkpoint", r.metric("lethe_checkpoint_age_seconds") != "0", true)

		r.server.Handle(gate.Route{Method: "GET", Path: "/panic", Role: account.Admin}, func(*gate.Call, *http.Request) error { panic("Ana Quist") })
		testkit.Lacks(t, r.refused(500, "internal", "GET /panic").body, personal...)
		for _, route := range []string{"GET /ana@example.org", "u_ana17 /v1/logs", "GET /v1/logs/u_ana17", "GET subjects/ana@example.org"} {
			r.with("User-Agent", "Ana Quist").with("X-Forwarded-For", "203.0.113.77").call(route)
		}
		r.withKey("ana@example.org").want(401, "GET events")

		metrics, logged := r.ok("GET /metrics").body, r.logged.String()
		testkit.Lacks(t, metrics+logged, append([]string{r.key, "127.0.0.1"}, personal...)...)
		testkit.Lacks(t, metrics, "tenant-7", r.id)
		testkit.Contains(t, metrics, `lethe_http_requests_total{route="POST /v1/logs/{log}/events",status="200"} 1`)
		testkit.Contains(t, logged, `"route":"GET /v1/logs/{log}/events","status":200`, `"caller":"`+r.id+`","log":"tenant-7"`, "a handler panicked")
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(metrics, -1) {
			testkit.Contains(t, "route status le quantile version", label[1])
		}
	})
}

func TestReadinessFollowsTheDatabaseAndTheShutdown(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		a.ok("GET /readyz")
		a.server.Drain()
		a.toldToWait(503, "stopping", "GET /readyz")
		a.ok("GET /healthz")

		testkit.Equal(t, "up", b.metric("lethe_database_up"), "1")
		testkit.Check(t, b.store.Close())
		b.toldToWait(503, "unavailable", "GET /readyz")
		b.toldToWait(503, "unavailable", "GET events") // and not 401, for which a caller would give up
		b.ok("GET /healthz")
		testkit.Equal(t, "up", b.metric("lethe_database_up"), "0")
	})
}

func TestAClientThatHangsUpCostsNoConnection(t *testing.T) {
	s := onPostgres(t)
	name := uniqueName("hangup")
	r := s.serve(server.Options{}, func(o *lethe.Options) { o.Database += "&application_name=" + name })
	r.ok("POST events", anaEvent)
	db := testdb.Open(t, s.database)
	for route, body := range map[string]string{"GET events": "", "GET export": "", "GET retention": "", "POST events": benEvent, "POST erasures": eraseAna} {
		// With the table locked, the request is in the middle of a statement when its client leaves.
		lock := testkit.Must(db.Begin())(t)
		testkit.Must(lock.Exec(`LOCK TABLE lethe_heads`))(t)
		ctx, hangUp := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() { r.server.ServeHTTP(httptest.NewRecorder(), r.request(ctx, route, strings.NewReader(body))) })
		var pid string
		eventually(t, route+" waits", func() bool {
			return db.QueryRow(`SELECT pid FROM pg_stat_activity WHERE application_name = $1 AND wait_event_type = 'Lock'`, name).Scan(&pid) == nil
		})
		hangUp()
		testkit.Check(t, lock.Rollback())
		serving.Wait()
		eventually(t, route+" has left its connection", func() bool {
			return s.text(`SELECT count(*) FROM pg_stat_activity WHERE pid = $1 AND state <> 'idle'`, pid) == "0"
		})
		r.ok("GET retention")
		testkit.Equal(t, "the connection of "+route, s.text(`SELECT count(*) FROM pg_stat_activity WHERE pid = $1`, pid), "1")
	}
	testkit.Lacks(t, r.logged.String(), "ERROR")
}

// What a gzipped body takes is known only once it has been unpacked.
func TestFewBodiesAreUnpackedAtOnce(t *testing.T) {
	r := onPostgres(t).serve(server.Options{Limits: gate.Limits{Patience: time.Nanosecond}})
	packed := gzipped(t, benEvent)
	for range 3 {
		r.hold(r.client, "POST events", packed) // one that is still arriving has no place yet
		r.ok("POST events", packed)
	}
	var places []func()
	r.server.Handle(gate.Route{Method: "POST", Path: "/unpack", Role: account.Admin}, func(call *gate.Call, request *http.Request) error {
		_, leave, err := call.PackedBody(request, 1<<10)
		places = append(places, leave)
		return err
	})
	for range 2 {
		r.server.ServeHTTP(httptest.NewRecorder(), r.request(t.Context(), "POST /unpack", strings.NewReader(packed)))
	}
	r.toldToWait(503, "overloaded", "POST events", packed)
	r.ok("POST events", benEvent)
	places[0]()
	r.ok("POST events", packed)
}
