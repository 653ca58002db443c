package forwarding

import (
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
)

func verifier(secret string) *webhooks.Webhook {
	v, _ := webhooks.NewWebhook(secret) // a nil one fails the test
	return v
}

func verify(secret string, got request) error {
	return verifier(secret).Verify([]byte(got.body), got.header)
}

// awkward is text that a header, a line or a terminal could take for something else.
const awkward = "<b>=1+1\"}\\ ]\r\nX-Extra: 1\n44 <0>1 - - - - - - other\x00\x1b[31m\x7f\u009b\u2028\u202e é😀"

// awkwardEvents have it wherever an event takes it, and the times that receivers refuse.
func awkwardEvents() []lethe.Event {
	data, _ := json.Marshal(map[string]string{awkward: awkward}) // it is all strings
	name := strings.ReplaceAll(awkward, "\x00", "")
	return []lethe.Event{
		{ID: awkward, Source: name, Action: name, Outcome: awkward, Data: data, Context: data,
			Actor: &lethe.Party{ID: name, Name: awkward}, Targets: []lethe.Party{{Type: name, ID: awkward, Name: awkward}}},
		{Action: "long.ago", Time: time.Date(1901, 1, 1, 0, 0, 0, 0, time.UTC), Data: []byte(`{"n": 12345678901234567890.10}`)},
		{Action: "far.ahead", Time: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)},
		{Action: "member.added", Time: time.Date(2026, 3, 1, 10, 30, 0, 123456789, time.FixedZone("", 3600))},
	}
}

func TestTheSchemesOwnLibraryVerifiesWebhooks(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	secret := r.create(h.personal("siem"))
	r.append(awkwardEvents()...)
	r.round()
	got, stored := h.take(), r.search("")
	testkit.Equal(t, "requests", len(got), 5)
	for i, one := range got {
		testkit.Check(t, verify(secret, one))
		testkit.Equal(t, "the event", one.Get("data").Raw, stored[i].Raw)
		testkit.Equal(t, "the type and the log", []string{one.Get("type").Str, one.Get("log").Str}, []string{stored[i].Get("action").Str, "default"})
		testkit.Equal(t, "headers", strings.Join(slices.Sorted(maps.Keys(one.header)), " "),
			"Accept-Encoding Content-Length Content-Type User-Agent Webhook-Id Webhook-Signature Webhook-Timestamp")
		testkit.Lacks(t, one.header.Get("webhook-id"), ".")
	}
	testkit.Equal(t, "the time", got[4].Get("timestamp").Str, "2026-03-01T09:30:00.123456789Z")
	got[0].body += " "
	testkit.Fails(t, verify(secret, got[0]), webhooks.ErrNoMatchingSignature)
}

func TestAnOldKeySignsForADay(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	old := r.create(h.spec("siem"))
	next := r.change("siem", forward.Change{Secret: new("")})
	signers := func() (accepted []bool) {
		testkit.Must(r.Test(t.Context(), r.log, "siem"))(t)
		got := h.take()[0]
		for _, secret := range []string{old, next} {
			accepted = append(accepted, verifier(secret).VerifyIgnoringTimestamp([]byte(got.body), got.header) == nil)
		}
		return accepted
	}
	testkit.Equal(t, "at first", signers(), []bool{true, true})
	r.advance(day)
	testkit.Equal(t, "a day later", signers(), []bool{false, true})
}

func TestAWebhookThatIsGoneIsLeftAlone(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(h.spec("siem"))
	h.answer(http.StatusGone)
	r.round()
	r.retry()
	testkit.Equal(t, "sent", h.seqs(), span(1, 1))
	testkit.Equal(t, "findings", r.findings(), []string{"destination_gone"})
	next := newHook(t)
	r.change("siem", forward.Change{URL: &next.URL, Paused: new(false)})
	r.round()
	testkit.Equal(t, "sent to the next URL", next.actions(), []string{".created", ".stopped", ".changed"})
}

func (r *replica) test(name string) string {
	r.t.Helper()
	result := testkit.Must(r.Test(r.t.Context(), r.log, name))(r.t)
	testkit.Equal(r.t, "ok", result.OK, result.Failure == "")
	return result.Failure
}

func TestARedirectIsNotFollowed(t *testing.T) {
	r, h, elsewhere := onPostgres(t), newHook(t), newHook(t)
	r.create(h.spec("siem"))
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		h.answer(status, "Location", elsewhere.URL)
		testkit.Contains(t, r.test("siem"), "redirects are not followed")
	}
	testkit.Equal(t, "requests elsewhere", len(elsewhere.take()), 0)
}

func TestTLSIsChecked(t *testing.T) {
	r, h := onPostgres(t), unstartedHook(t)
	h.StartTLS()
	r.create(h.spec("siem"))
	testkit.Contains(t, r.test("siem"), "unknown authority")
	r.change("siem", forward.Change{CA: new(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.Certificate().Raw})))})
	testkit.Equal(t, "with its CA", r.test("siem"), "")
	testkit.Equal(t, "requests", h.actions(), []string{".test"})
}
