package serving

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

// pages follows the cursor to the end, and returns the sequence numbers.
func pages(c client, parameters string, between func(page int)) (seqs []int64) {
	c.t.Helper()
	for page, cursor := 0, ""; page == 0 || cursor != ""; page++ {
		got := c.ok("GET events?" + parameters + "&cursor=" + cursor)
		for _, seq := range got.get("events.#.seq").Array() {
			seqs = append(seqs, seq.Int())
		}
		cursor = got.get("next_cursor").Str
		between(page)
	}
	return seqs
}

func descending(last int64) (seqs []int64) {
	for seq := last; seq > 0; seq-- {
		seqs = append(seqs, seq)
	}
	return seqs
}

func TestPagingDuringWritesAndAPruneGivesEachEventOnce(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.ok("POST events", eventsAt(start.Add(-10*day), 25), eventsAt(start, 15))
		r.ok("PATCH retention", `{"keep":"5d"}`)
		r.ok("GET checkpoint")
		seqs := pages(r.client, "limit=4&q=action:tick", func(page int) {
			r.ok("POST events", eventsAt(start, 3))
			if page == 4 {
				testkit.Equal(t, "pruned", r.ok("POST prune").get("pruned").Int(), 25)
			}
		})
		testkit.Equal(t, "events", seqs, descending(40))

		cursor := r.ok("GET events?limit=1").get("next_cursor").Str
		r.createLog("other")
		r.refused(400, "invalid", "GET /v1/logs/other/events?cursor="+cursor)
	})
}

func TestAPageOfLargeEventsEndsEarly(t *testing.T) {
	r := onPostgres(t).serve(server.Options{})
	r.ok("POST events", slices.Repeat([]string{`{"action":"a","data":"` + strings.Repeat("-", 900_000) + `"}`}, 6)...)
	count := 0
	testkit.Equal(t, "events", pages(r.client, "limit=50", func(int) { count++ }), descending(6))
	testkit.Equal(t, "pages", count, 2)
}

func TestADamagedEventIsNeverPassedOver(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		large := `{"action":"large","data":"` + strings.Repeat("-", 70_000) + `"}`
		r.ok("POST events", large, anaEvent, benEvent)
		r.tamper(2, "p_9", "p_8")
		testkit.Equal(t, "the page", r.ok("GET events").get("[events.#.seq,faults.#.seq]").Raw, "[[3,1],[2]]")
		tail, _ := r.tail("after=1")
		testkit.Equal(t, "the tail", []string{tail.next()["event"], tail.next()["id"]}, []string{"fault", "3"})
		r.refused(500, "damaged", "GET export?q=action:member.*")
		if got, err := r.try("GET export", ""); err == nil {
			t.Errorf("part of an export passed for the whole: %d bytes", len(got.body))
		}
		testkit.Equal(t, "verified", r.ok("POST verify").get("[ok,faults.0.seq]").Raw, "[false,2]")
	})
}

func TestATailResumes(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, b := s.serve(server.Options{}), s.serve(server.Options{})
		reader := a.as(account.Reader)
		a.ok("POST events", benEvent)
		tail, from := reader.tail("q=action:member.*")
		testkit.Equal(t, "the start", from, "2")
		want := func(seq int) {
			t.Helper()
			message := tail.next()
			testkit.Equal(t, "the message", []string{message["id"], gjson.Get(message["data"], "seq").Raw}, []string{strconv.Itoa(seq), strconv.Itoa(seq)})
		}
		b.ok("POST events", eventsAt(start, 1), benEvent)
		want(4)
		testkit.Check(t, tail.Close())
		b.ok("POST events", benEvent, benEvent)
		tail, _ = reader.at(b.client).with("Last-Event-ID", "4").tail("after=0&q=action:member.*")
		want(5)
		want(6)

		b.server.Drain()
		rest, err := io.ReadAll(tail.lines)
		testkit.Check(t, err)
		testkit.Lacks(t, string(rest), "problem")
	})
}

func TestRevokingEndsATail(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		a, b := s.serve(server.Options{}), s.serve(server.Options{})
		auditor := a.as(account.Auditor)
		tail, _ := auditor.tail("q=action:member.*")
		b.ok("POST accounts/" + auditor.id + "/revoke")
		b.ok("POST events", anaEvent)
		message := tail.next()
		testkit.Equal(t, "the message", []string{message["event"], gjson.Get(message["data"], "code").Str}, []string{"problem", "unauthorized"})
		testkit.Equal(t, "what follows", tail.next(), nil)
	})
}
