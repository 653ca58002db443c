package suite

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// The bound is the same for both databases, so one of them is spared the bytes.
func TestASegmentOfLargeEventsEndsAtItsByteBound(t *testing.T) {
	t.Parallel()
	const size = 1_000_000
	const fit = segment.TargetBytes/size + 1
	f := newSite(t, testdb.SQLite(t)).open()
	large := lethe.Event{Action: "file.read", Time: start.Add(-200 * day), Data: jsonf(`"%s"`, strings.Repeat("x", size))}
	f.append(slices.Repeat([]lethe.Event{large}, fit)...)
	f.readyToPrune(2)
	f.prune()

	// Data files are named by their hashes, so their order says nothing.
	lengths := map[int64]int{}
	for _, name := range f.files(recordsFile) {
		records := f.unpack(name)
		lengths[gjson.GetBytes(records, "seq").Int()] = bytes.Count(records, []byte("\n"))
	}
	testkit.Equal(t, "events in each segment, by its first", lengths, map[int64]int{1: fit, fit + 1: 2})
	testkit.Equal(t, "pruned events", f.info().Pruned, fit+2)
}

func TestThousandsOfEventsThatDifferOnlyInASealedValueAreEachStoredOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// More than are compared in one page.
		const count = 4200
		events := make([]lethe.Event, count)
		for n := range events {
			events[n] = by(ana)
			events[n].ID, events[n].Context = "7f3c9a", jsonf(`{"n":%d}`, n)
		}
		testkit.Equal(t, "the first half", f.append(events[:count/2]...), lethe.Appended{Appended: count / 2, LastSeq: count / 2})
		testkit.Equal(t, "all", f.append(events...), lethe.Appended{Appended: count / 2, Duplicates: count / 2, LastSeq: count})
		f.reopen()
		testkit.Equal(t, "all again", f.append(events...), lethe.Appended{Duplicates: count, LastSeq: count})
	})
}

func TestASearchByTimeOpensOnlyTheEventsOfThatTime(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		at := func(seq int) time.Time { return start.Add(-200*day + time.Duration(seq)*time.Second) }
		events := make([]lethe.Event, index.BlockSize+1)
		for i := range events {
			events[i] = lethe.Event{Action: "file.read", Time: at(i + 1)}
		}
		events[99].Time = at(5001)
		f.append(events...)
		query := "since:" + at(5000).Format(time.RFC3339) + " until:" + at(5002).Format(time.RFC3339)

		f.tamper("UPDATE lethe_events SET tag = -tag WHERE seq = 4999")
		f.finds(query, 100, 5000, 5001)
		f.finds(query+" action:file.read", 100, 5000, 5001)
		f.tamper("UPDATE lethe_events SET tag = -tag WHERE seq = 4999")
		f.pruneAll()
		f.finds(query, 100, 5000, 5001)
	})
}
