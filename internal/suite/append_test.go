package suite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestNanosecondsBigIntegersAndKeyOrderSurvive(t *testing.T) {
	const values = `{"z":123456789012345678901234567890,"a":[9007199254740993,1.10,-0,1E400],"m":{"y":null,"b":"\u0000é😀<&>"}}`
	const given = `"time":"2026-03-01T09:30:00.123456789+05:45","action":"a.b","id":"7f3c9a","data":` + values +
		`,"actor":{"name":"Ana","id":18446744073709551617,"personal":` + values + `},"context":` + values + `}`
	added := regexp.MustCompile(`,"subject":"\w{26}"`)
	each(t, func(t *testing.T, f *fixture) {
		f.clock.advance(987654321)
		f.appendJSON("{" + given)
		for _, phase := range []func(){f.reopen, f.pruneAll} {
			phase()
			event := f.event(1)
			testkit.Equal(t, "the event", added.ReplaceAllString(string(event.JSON), ""), `{"seq":1,"recorded_at":"2026-06-01T12:00:00.987654321Z",`+given)
			testkit.Equal(t, "the time", event.Time.UTC(), time.Date(2026, 3, 1, 3, 45, 0, 123456789, time.UTC))
			testkit.Equal(t, "the data", string(event.Data), values)
		}
		f.verifies()
	})
}

func TestTwoProcessesAppendingToAnEmptyLogMakeOneGaplessHistory(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		// They also race to make the store and the log, and both send events 31 to 50.
		s.race(order{Append: oldEvents(1, 50)}, order{Append: oldEvents(31, 80)})
		f := s.open()
		testkit.Equal(t, "rows", f.liveSeqs(), span(1, 80))
		ids := map[string]bool{}
		for _, event := range f.search("") {
			ids[event.ID] = true
		}
		testkit.Equal(t, "distinct events", len(ids), 80)
		f.verifies()
	})
}

func TestAnAcknowledgedEventIsFoundByTheNextSearchOfAnyReplica(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		replicas := []*fixture{f, f.open()}
		for n := int64(1); n <= 6; n++ {
			replicas[n%2].fill(1)
			for _, replica := range replicas {
				replica.finds("action:session.opened", span(1, n)...)
			}
		}
	})
}

func TestAnAppendIsAllOrNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.refuse(databaseStep{"INSERT", "lethe_events", "NEW.record LIKE '%poison%'"})
		ended, cancel := context.WithCancel(f.ctx)
		cancel()
		f.changesNothing(func() {
			for words, bad := range map[string]lethe.Event{
				"required":       {},
				"Lethe's own":    {Action: actionPruned},
				"e-mail address": {Action: "mail." + ana.Email},
				"no erasure":     by(lethe.Party{Name: ana.Name}),
				"JSON":           {Action: "a", Data: jsonf("{")},
			} {
				_, err := f.log.Append(f.ctx, by(ana), bad)
				failsWith(t, err, lethe.ErrInvalid, words)
				testkit.Equal(t, "the item", errorAs[*lethe.EventError](t, err).Item, 2)
			}
			failsWith(t, testkit.ErrOf(f.log.AppendDrafts(f.ctx, lethe.Draft{})), lethe.ErrInvalid)
			failsSaying(t, testkit.ErrOf(f.log.Append(f.ctx, by(ana), lethe.Event{Action: "poison"})), refusal)
			failsWith(t, testkit.ErrOf(f.log.Append(ended, by(ana))), context.Canceled)
			testkit.Equal(t, "an empty append", f.append(), lethe.Appended{})
		})
		// The key that the failed append proposed must not count as stored.
		testkit.Equal(t, "the next append", f.append(by(ana)), lethe.Appended{Appended: 1, LastSeq: 1})
		f.verifies()
	})
}

func nested(levels int) lethe.Event {
	// The event's own object is the first level.
	return lethe.Event{Action: "a", Data: jsonf("%s%s", strings.Repeat("[", levels-1), strings.Repeat("]", levels-1))}
}

func ofSize(bytes int) lethe.Event {
	const frame = `{"id":"big","action":"a","data":""}`
	return lethe.Event{ID: "big", Action: "a", Data: jsonf(`"%s"`, strings.Repeat("x", bytes-len(frame)))}
}

func naming(people int) lethe.Event {
	event := lethe.Event{Action: "a"}
	for n := range people {
		event.Targets = append(event.Targets, lethe.Party{ID: fmt.Sprint("u_", n)})
	}
	return event
}

func TestAnEventIsStoredAtEachLimitAndRefusedByNameJustPastIt(t *testing.T) {
	type limit struct {
		event func(int) lethe.Event
		at    int
	}
	limits := map[string]limit{"1 MiB": {ofSize, lethe.MaxEventBytes}, "64 levels": {nested, lethe.MaxDepth}, "1,000 people": {naming, lethe.MaxPeople}}
	each(t, func(t *testing.T, f *fixture) {
		for name, l := range limits {
			failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, l.event(l.at+1))), lethe.ErrInvalid, name)
			event := l.event(l.at)
			f.append(event)
			stored := f.query(lethe.Query{Limit: 1})[0]
			if string(stored.Data) != string(event.Data) || len(stored.Targets) != len(event.Targets) {
				t.Errorf("the event of %s does not read back", name)
			}
		}
		testkit.Equal(t, "events", f.info().Events, 3)
	})
}

func TestABatchIsTakenAtEachLimitAndRefusedByNameJustPastIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// The drafts repeat, so that little has to be stored.
		small := testkit.Must(lethe.NewDraft(lethe.Event{ID: "small", Action: "a"}))(t)
		for name, batch := range map[string][]lethe.Draft{
			"10,000": slices.Repeat([]lethe.Draft{small}, lethe.MaxBatchEvents),
			"32 MiB": slices.Repeat([]lethe.Draft{testkit.Must(lethe.NewDraft(ofSize(1 << 16)))(t)}, lethe.MaxBatchBytes>>16),
		} {
			failsWith(t, testkit.ErrOf(f.log.AppendDrafts(f.ctx, append(batch, small)...)), lethe.ErrInvalid, name)
			testkit.Equal(t, "duplicates", testkit.Must(f.log.AppendDrafts(f.ctx, batch...))(t).Duplicates, len(batch)-1)
		}
		failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, make([]lethe.Event, lethe.MaxBatchEvents+1)...)), lethe.ErrInvalid, "10,000")
	})
}

func TestABulkRunKeepsItsOrderAndEndsAtTheFirstFailure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.refuse(databaseStep{"INSERT", "lethe_events", `NEW.record LIKE '%"e-4"%'`})
		bulk := f.log.Bulk()
		for _, event := range oldEvents(1, 6) {
			_ = bulk.Append(f.ctx, testkit.Must(lethe.NewDraft(event))(t)) // Wait repeats the error
		}
		total, err := bulk.Wait(f.ctx)
		failsSaying(t, err, refusal)
		testkit.Equal(t, "the total", total, lethe.Appended{Appended: 3, LastSeq: 3})
		for n := int64(1); n <= 3; n++ {
			f.finds(fmt.Sprint("id:e-", n), n)
		}
		testkit.Equal(t, "events", f.info().Events, 3)
	})
}
