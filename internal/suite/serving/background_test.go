package serving

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

func (r *replica) round() { r.server.Round(r.t.Context()) }

func (r *replica) due() string {
	r.t.Helper()
	return strings.Join(testkit.Must(r.store.DueForUpkeep(r.t.Context()))(r.t), " ")
}

// metric is the value of a series.
func (c client) metric(series string) string {
	c.t.Helper()
	_, rest, found := strings.Cut(c.ok("GET /metrics").body, "\n"+series+" ")
	if !found {
		c.t.Fatalf("there is no metric %s", series)
	}
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestARoundPrunesOnceAnEventIsADayOverdue(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", eventsAt(start, 5))
		r.advance(1000 * day)
		r.round()
		testkit.Equal(t, "pruned with no policy", r.info().Pruned, 0)

		r.ok("PATCH retention", `{"keep":"1010d"}`)
		r.round()
		testkit.Equal(t, "due while all is young", r.due(), "")
		r.advance(11 * day)
		r.round()
		testkit.Equal(t, "pruned a day after the period", r.info().Pruned, 0)
		testkit.Equal(t, "the lag", r.metric("lethe_prune_lag_seconds"), "86400")
		r.advance(time.Minute)
		r.round()
		testkit.Equal(t, "pruned later", r.info().Pruned, 5)
		testkit.Equal(t, "metrics", []string{r.metric("lethe_prune_lag_seconds"), r.metric("lethe_pruned_events_total")}, []string{"0", "5"})
		r.round()
		testkit.Equal(t, "due at the end", r.due(), "")
	})
}

func TestAQuietLogMakesASegmentADay(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("PATCH retention", `{"keep":"1d"}`)
		for range 4 * 6 {
			r.ok("POST events", eventsAt(r.now(), 1))
			r.advance(4 * time.Hour)
			r.round()
		}
		testkit.Equal(t, "after four days", r.ok("POST verify").get("[ok,segments]").Raw, "[true,2]")
		// Its prune events do not keep a log busy once it is idle.
		for range 4 {
			r.advance(3 * day)
			r.round()
		}
		testkit.Equal(t, "due", r.due(), "")
	})
}

func TestAnIdleLogIsNotVisited(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.createLog("idle")
		r.createLog("empty")
		r.ok("POST /v1/logs/idle/events", benEvent)
		r.ok("PATCH /v1/logs/idle/retention", `{"keep":"7y"}`)
		r.round()
		visits := func() string {
			return r.text(`SELECT count(*) FROM lethe_upkeep WHERE verified_at = $1`, r.now().UnixMicro())
		}
		testkit.Equal(t, "visits, to idle and lethe", visits(), "2")
		r.advance(day)
		r.round()
		testkit.Equal(t, "visits a day later", visits(), "0")
		r.ok("POST events", benEvent)
		r.round()
		testkit.Equal(t, "visits after a write", visits(), "1")
		testkit.Equal(t, "covered", r.ok("GET doctor").get("[checkpoint,verified]").Raw, "[1,1]")
	})
}

func TestARoundFinishesAnErasure(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		a.ok("POST events", anaEvent)
		a.archive.refuse("/erasures/")
		receipt := a.ok("POST erasures", eraseAna)
		b.round()
		testkit.Equal(t, "while the archive fails", []string{receipt.get("state").Str, b.metric("lethe_pending_erasures")}, []string{"pending", "1"})
		testkit.Contains(t, b.logged.String(), "background work failed")
		a.archive.mend()
		b.round()
		testkit.Equal(t, "pending afterwards", a.metric("lethe_pending_erasures"), "0")
	})
}

func TestAFailureInOneLogStopsNoOther(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		for _, name := range []string{logName, "keyless", "sound"} {
			r.createLog(name)
			r.ok("POST /v1/logs/"+name+"/events", eventsAt(start.Add(-10*day), 3))
			r.ok("PATCH /v1/logs/"+name+"/retention", `{"keep":"1d"}`)
		}
		r.tamper(2, "tick", "tock")
		r.exec(`DELETE FROM lethe_keys WHERE log = (SELECT number FROM lethe_logs WHERE name = 'keyless')`)

		r = r.serve(server.Options{})
		r.round()
		testkit.Equal(t, "pruned", r.ok("GET /v1/logs").get("logs.#.[name,pruned]").Raw, `[["default",0],["keyless",0],["lethe",0],["sound",3]]`)
		testkit.Equal(t, "metrics", []string{r.metric("lethe_background_failures_total"), r.metric("lethe_failed_verifications")}, []string{"2", "1"})
		testkit.Contains(t, r.logged.String(), `"log":"default","error":"verifying: event 2`, `"log":"keyless"`)
		testkit.Contains(t, r.ok("GET doctor").body, "verification_failed")

		r.tamper(2, "tock", "tick")
		r.round()
		testkit.Equal(t, "pruned once it is mended", r.info().Pruned, 3)
		testkit.Equal(t, "failed verifications", r.metric("lethe_failed_verifications"), "0")
	})
}

// wantFault changes an event, sees upkeep find that, and changes it back.
func (r *replica) wantFault(seq int64) {
	r.t.Helper()
	r.tamper(seq, "tick", "tock")
	if _, err := r.log.Upkeep(r.t.Context()); err == nil || !strings.Contains(err.Error(), "verifying") {
		r.t.Errorf("with event %d changed, upkeep gave %v", seq, err)
	}
	r.tamper(seq, "tock", "tick")
}

func (r *replica) upkeep() lethe.Upkept {
	r.t.Helper()
	return testkit.Must(r.log.Upkeep(r.t.Context()))(r.t)
}

func TestUpkeepVerifiesWhatIsNew(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", eventsAt(start.Add(-10*day), 5))
		testkit.Equal(t, "verified at first", r.upkeep().Verified, 5)
		r.ok("POST events", eventsAt(start.Add(-10*day), 3))
		r.wantFault(6)
		r.wantFault(8)
		testkit.Equal(t, "verified next", r.upkeep().Verified, 3)

		// A prune takes events that upkeep has not seen.
		r.ok("POST events", eventsAt(start.Add(-10*day), 2), eventsAt(start, 2))
		r.ok("PATCH retention", `{"keep":"5d"}`)
		r.ok("GET checkpoint")
		testkit.Equal(t, "pruned", r.ok("POST prune").get("pruned").Int(), 10)
		r.wantFault(11)
		mend := r.damageSegment()
		if _, err := r.log.Upkeep(t.Context()); err == nil || !strings.Contains(err.Error(), "archive file") {
			t.Errorf("with a changed segment, upkeep gave %v", err)
		}
		mend()
		testkit.Equal(t, "verified across the prune", r.upkeep().Verified, 6)
		r.ok("POST events", eventsAt(start, 1))
		r.wantFault(15)
		testkit.Equal(t, "verified after it", r.upkeep().Verified, 1)
	})
}

func TestOneReplicaAtATimeWorksOnALog(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		a.ok("POST events", eventsAt(start.Add(-10*day), 3))
		a.ok("PATCH retention", `{"keep":"1d"}`)
		var once sync.Once
		a.archive.beforePut(func(name string) error {
			if strings.Contains(name, "/data/") {
				once.Do(func() {
					for _, r := range []*replica{a, b} {
						if done, err := r.log.Upkeep(t.Context()); err != nil || done.Skipped == "" {
							t.Errorf("a second upkeep gave %+v, %v", done, err)
						}
					}
					testkit.Contains(t, b.ok("POST prune").get("reason").Str, "under way")
					b.ok("POST events", benEvent)
				})
			}
			return nil
		})
		testkit.Equal(t, "pruned", a.upkeep().Pruned.Pruned, 3)
		testkit.Equal(t, "pruned by the other", b.upkeep().Pruned.Pruned, 0)
		testkit.Equal(t, "the log", b.ok("POST verify").get("[ok,segments,events]").Raw, "[true,1,6]")
	})
}

func TestServeRepeatsItsRounds(t *testing.T) {
	r := onPostgres(t).serve(server.Options{Interval: 500 * time.Millisecond})
	r.listen(nil)
	for range 2 {
		r.ok("POST events", benEvent)
		eventually(t, "a round has verified the event", func() bool { return r.due() == "" })
	}
}
