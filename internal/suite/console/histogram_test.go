package console

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// countedBySearch is the histogram's own periods, filled from a search.
func countedBySearch(t *testing.T, h lethe.Histogram, events []lethe.StoredEvent) (counts []int64, total int64) {
	counts = make([]int64, len(h.Counts))
	for _, event := range events {
		if period := (event.When().Unix() - h.Start.Unix()) / max(h.Seconds, 1); event.Seq <= h.Uncounted {
			continue
		} else if event.When().Before(h.Start) || period >= int64(len(counts)) {
			t.Fatalf("event %d is outside the histogram", event.Seq)
		} else {
			counts[period]++
			total++
		}
	}
	return counts, total
}

func (s *site) checkHistogram(query string, options lethe.HistogramOptions, partial bool) lethe.Histogram {
	s.t.Helper()
	h := testkit.Must(s.log.Histogram(s.t.Context(), lethe.Query{Text: query}, options))(s.t)
	counts, total := countedBySearch(s.t, h, s.recorded(query))
	testkit.Equal(s.t, "counts of "+query, h.Counts, counts)
	testkit.Equal(s.t, "total of "+query, h.Total, total)
	testkit.Equal(s.t, "partial: "+query, h.Uncounted > 0, partial)
	return h
}

func (s *site) fill(count int) {
	random := rand.New(rand.NewPCG(7, 7))
	events := make([]lethe.Event, count)
	for i := range events {
		events[i] = lethe.Event{Action: fmt.Sprint("a.", random.IntN(20)), Outcome: fmt.Sprint(random.IntN(30))}
		if i < 100 || i%9 != 0 { // the first are old, and some have only their recording time
			events[i].Time = start.Add(-time.Duration(random.IntN(40*24))*time.Hour).AddDate(0, 0, -100*max(1-i/100, 0))
		}
	}
	testkit.Must(s.log.Append(s.t.Context(), events...))(s.t)
}

var histogramQueries = []string{
	"action:a.1", "action:a.1* -action:a.1,a.10,a.11,a.12,a.13", "action:a.2 since:2026-05-20 until:2026-05-22", "action:a.3 -since:10d", "outcome:7 action:a.1*", "action:none",
}

func TestTheHistogramAgreesWithASearch(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.fill(200)
		testkit.Must(s.log.Append(t.Context(), lethe.Event{Action: "a.3", Time: time.Date(1931, 1, 1, 0, 0, 0, 0, time.UTC)}))(t)
		for _, query := range append(histogramQueries, "", "a.1") {
			s.checkHistogram(query, lethe.HistogramOptions{}, false)
		}
		days := s.checkHistogram("since:60d", lethe.HistogramOptions{Offset: 9 * time.Hour}, false)
		testkit.Equal(t, "the first day", fmt.Sprint(days.Start.Format(time.RFC3339), " ", days.Seconds), "2026-04-01T15:00:00Z 86400")
		testkit.Equal(t, "not counted", s.checkHistogram("a", lethe.HistogramOptions{Reads: 50}, true).Uncounted, 151)
		c, _ := s.as(account.Reader)
		c.page("GET "+pages+"/events/histogram", "q", "a.", "bound", "50").has("At least", "partial count", "Count further")
	})
}

// It is on one database, because a whole block is slow to write under the race detector.
func TestTheHistogramOfBlocksAndSegments(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	s := newSite(t, database, server.Options{})
	s.fill(index.BlockSize + 50)
	fewReads := lethe.HistogramOptions{Reads: 8} // what the index costs
	testkit.Equal(t, "all", testkit.Must(s.log.Histogram(t.Context(), lethe.Query{}, fewReads))(t).Total, index.BlockSize+50)
	for _, query := range histogramQueries[:4] {
		s.checkHistogram(query, fewReads, false)
	}

	testkit.Check(t, s.log.SetRetention(t.Context(), lethe.Retention{Keep: 90 * lethe.Day}))
	testkit.Must(s.log.Checkpoint(t.Context()))(t)
	testkit.Equal(t, "pruned", testkit.Must(s.log.Prune(t.Context(), lethe.PruneOptions{}))(t).Pruned, 100)
	s.checkHistogram("since:200d action:a.*", fewReads, true)
	for _, query := range histogramQueries {
		s.checkHistogram(query, lethe.HistogramOptions{}, false)
	}

	db := testdb.Open(t, database)
	defer db.Close()
	testkit.Must(db.Exec(`UPDATE lethe_blocks SET content = substr(content, 1, 90) WHERE part = $1`, index.TimesPart))(t)
	testkit.Equal(t, "changed times verify", testkit.Must(s.log.Verify(t.Context(), lethe.VerifyOptions{}))(t).OK, false)
	testkit.Must(db.Exec(`DELETE FROM lethe_blocks WHERE part = $1`, index.TimesPart))(t)
	s.checkHistogram("action:a.1", lethe.HistogramOptions{}, false)
	testkit.Equal(t, "a block without times verifies", testkit.Must(s.log.Verify(t.Context(), lethe.VerifyOptions{}))(t).OK, false)
}
