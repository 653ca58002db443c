package forwarding

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
)

func TestEventsArriveInOrderAcrossFailuresAndRestarts(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		r.fill(2)
		r.create(h.spec("siem"))
		r.fill(4)
		recorded := r.now().UTC()
		h.on(func(w http.ResponseWriter, got request) {
			if got.Get("data.seq").Int() == 5 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		r.round()
		r.round()
		first := h.take()
		testkit.Equal(t, "requests up to the failure, and none during the back-off", len(first), 3)
		d := r.get("siem")
		testkit.Equal(t, "the state", fmt.Sprint(d.State, d.Sent, d.Lag, d.WaitingSince), fmt.Sprint(forward.Failing, 4, 3, recorded))
		testkit.Equal(t, "the failure", d.LastFailure, "the receiver answered 500 Internal Server Error")
		testkit.Equal(t, "the summary", testkit.Must(r.Summary(t.Context()))(t), forward.Summary{Lag: 3, Failing: 1})
		testkit.Equal(t, "findings", r.findings(), []string{"destination_failing"})

		testkit.Check(t, r.store.Close())
		r = r.open()
		h.on(nil)
		r.retry()
		second := h.take()
		testkit.Equal(t, "requests after the restart", len(second), 3)
		testkit.Equal(t, "a retry's id", second[0].header.Get("webhook-id"), first[2].header.Get("webhook-id"))
		d = r.get("siem")
		testkit.Equal(t, "the state", fmt.Sprint(d.State, d.Sent, d.Lag, d.Failures), fmt.Sprint(forward.Active, 7, 0, 0))
		r.retry()
		testkit.Equal(t, "requests with nothing new", h.seqs(), nil)

		r.change("siem", forward.Change{After: new(int64(0))})
		r.round()
		testkit.Equal(t, "a replay", h.seqs(), span(1, 8))
	})
}

func TestTheBackOffDoublesAndHeedsTheReceiver(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(h.spec("siem"))
	wait := func() time.Duration {
		r.round()
		d := r.get("siem")
		r.advance(d.RetryAt.Sub(r.now()) + time.Microsecond)
		return d.RetryAt.Sub(d.FailedAt)
	}
	h.answer(http.StatusBadGateway)
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		if got, most := wait(), seconds*time.Second; got > most || got < most*3/4 {
			t.Errorf("waited %s, want about %s", got, most)
		}
	}
	h.answer(http.StatusTooManyRequests, "Retry-After", "900")
	testkit.Equal(t, "the wait that was asked for", wait(), 15*time.Minute)
	h.answer(http.StatusServiceUnavailable, "Retry-After", r.now().Add(9*day).UTC().Format(http.TimeFormat))
	testkit.Equal(t, "the longest wait", wait(), time.Hour)

	r.round()
	h.on(nil)
	testkit.Equal(t, "a test", testkit.Must(r.Test(t.Context(), r.log, "siem"))(t), forward.TestResult{OK: true})
	r.round()
	testkit.Equal(t, "the lag straight after a good test", r.get("siem").Lag, 0)
}

func TestOneReplicaSendsAndAnotherTakesOver(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h, other := newHook(t), r.open()
		r.create(h.spec("siem"))
		r.fill(5)
		arrived, letGo := h.hangAt(t, 4)
		wait := meanwhile(r.round)
		<-arrived
		testkit.Equal(t, "the first replica's", h.seqs(), span(1, 4))
		other.round()
		testkit.Equal(t, "the other's while that has the destination", h.seqs(), nil)

		r.advance(time.Minute)
		other.round()
		testkit.Equal(t, "the other's once the lease has run out", h.seqs(), span(1, 6))
		letGo()
		wait()
		testkit.Equal(t, "the first replica's when it wakes", h.seqs(), nil)
		testkit.Equal(t, "the cursor", r.get("siem").Sent, 6)
	})
}

func TestACrashRepeatsOnlyTheLastSecond(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(h.spec("siem"))
	r.fill(5)
	h.on(func(_ http.ResponseWriter, got request) {
		if seq := got.Get("data.seq").Int(); seq == 3 {
			r.advance(time.Second)
		} else if seq == 5 {
			testkit.Equal(t, "the stored cursor", r.count("lethe_destinations WHERE sent = 3"), 1)
		}
	})
	r.round()
	testkit.Equal(t, "sent", h.seqs(), span(1, 6))
}

func TestReplicasThatRaceSendEachEventOnce(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		r.create(h.spec("siem"))
		var group sync.WaitGroup
		for _, replica := range []*replica{r, r.open(), r} {
			group.Go(func() {
				for range 4 {
					replica.fill(2)
					replica.round()
				}
			})
		}
		group.Wait()
		r.round()
		testkit.Equal(t, "sent", h.seqs(), span(1, 25))
	})
}

func TestDeadReceiversHoldUpNothing(t *testing.T) {
	r, live := onPostgres(t), newHook(t)
	ctx, stop := context.WithCancel(t.Context())
	var hanging []chan struct{}
	for i := range int64(forward.MaxDestinations - 1) {
		dead := newHook(t)
		r.create(dead.spec(fmt.Sprint("dead", i)))
		arrived, _ := dead.hangAt(t, i+1)
		hanging = append(hanging, arrived)
	}
	wait := meanwhile(func() { r.Run(ctx) })
	for _, arrived := range hanging {
		<-arrived
	}
	arrived, _ := live.hangAt(t, forward.MaxDestinations+3)
	r.create(live.spec("live"))
	r.fill(3)
	<-arrived
	stop()
	wait()
	testkit.Equal(t, "destinations that timed out first, or kept a lease", r.count("lethe_destinations WHERE failures > 0 OR held_until > 0"), 0)
	testkit.Equal(t, "the cursor after a clean stop", r.get("live").Sent, forward.MaxDestinations+2)
}

func TestAChangeStopsTheSenderAtItsNextRequest(t *testing.T) {
	r := onPostgres(t)
	for name, end := range map[string]func(string){
		"deleted": func(name string) { testkit.Must(r.Delete(t.Context(), r.log, name))(t) },
		"paused":  func(name string) { r.change(name, forward.Change{Paused: new(true)}) },
	} {
		h := newHook(t)
		r.create(h.spec(name))
		arrived, letGo := h.hangAt(t, r.size())
		r.fill(3)
		wait := meanwhile(r.round)
		<-arrived
		end(name)
		letGo()
		wait()
		r.retry()
		testkit.Equal(t, "requests when "+name, len(h.take()), 1)
	}
	testkit.Equal(t, "the summary", testkit.Must(r.Summary(t.Context()))(t), forward.Summary{})
	r.change("paused", forward.Change{Paused: new(false)})
	r.round()
	testkit.Equal(t, "the lag after resuming", r.get("paused").Lag, 0)
}

func TestAFilterLetsErasuresThrough(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	spec := h.spec("siem")
	spec.Actions = []string{"member.*", "login"}
	r.create(spec)
	r.fill(1)
	r.append(lethe.Event{Action: "member.added"}, lethe.Event{Action: "login.failed"}, lethe.Event{Action: "login"})
	r.erase(ana)
	r.fill(1)
	r.round()
	testkit.Equal(t, "sent", h.actions(), []string{"member.added", "login", "lethe.erased"})
	testkit.Equal(t, "the lag", r.get("siem").Lag, 0)
}

func TestARoundWithNothingToSendStartsNoSender(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(h.spec("siem"))
	idle := testkit.Must(r.store.CreateLog(t.Context(), "idle"))(t)
	testkit.Must(idle.Append(t.Context(), lethe.Event{Action: "a"}))(t)
	r.round()
	// A sender would fail to write there, and say so.
	options := r.options()
	options.ReadOnly = true
	store := testkit.Must(lethe.Open(t.Context(), options))(t)
	defer store.Close()
	var logged strings.Builder
	reader := forward.New(store, forward.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	testkit.Check(t, reader.Round(t.Context()))
	testkit.Equal(t, "logged", logged.String(), "")
	r.fill(1)
	testkit.Check(t, reader.Round(t.Context()))
	testkit.Contains(t, logged.String(), "forwarding failed")
}
