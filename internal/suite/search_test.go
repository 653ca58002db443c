package suite

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestCursorsAreStableDuringWritesAndAcrossAPrune(t *testing.T) {
	type direction struct {
		oldestFirst bool
		want        []int64
	}
	eachCase(t, map[string]direction{
		"oldest first": {true, span(1, 12)},
		"newest first": {false, reversed(span(1, 12))},
	}, func(t *testing.T, f *fixture, d direction) {
		f.fill(12)
		query := lethe.Query{Text: "action:session.opened", OldestFirst: d.oldestFirst, Limit: 2}
		write := func() { f.append(lethe.Event{Action: "other"}) }
		var got []int64
		for _, between := range []func(){
			write, func() { f.erase(ana.ID) }, f.pruneAll, f.reopen, write, f.pruneAll,
		} {
			page := f.query(query)
			got, query.Cursor = append(got, seqsOf(page)...), page[len(page)-1].Cursor
			between()
		}
		testkit.Equal(t, "the pages", got, d.want)
		testkit.Equal(t, "the page after the last", f.query(query), nil)

		// Only a reader that goes forward meets what is appended later.
		f.append(by(ben))
		testkit.Equal(t, "a later event is met", len(f.query(query)) == 1, d.oldestFirst)
	})
}

func TestASearchUnderWayMissesNothingThatIsPrunedMeanwhile(t *testing.T) {
	eachCase(t, map[string]bool{"oldest first": true, "newest first": false}, func(t *testing.T, f *fixture, oldestFirst bool) {
		f.readyToPrune(150) // more than the first page
		var got []int64
		for event, err := range f.log.Search(f.ctx, lethe.Query{OldestFirst: oldestFirst}) {
			testkit.Check(t, err)
			if got = append(got, event.Seq); len(got) == 1 {
				testkit.Equal(t, "pruned", f.open().prune().Pruned, 150)
			}
		}
		if !oldestFirst {
			got = reversed(got)
		}
		testkit.Equal(t, "events", got, span(1, 151))
	})
}

func TestFollowYieldsLaterEventsOfAnyReplicaUntilTheContextEnds(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(by(ana), by(admin))
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		// Ben is a stranger when the search starts.
		next, stop := iter.Pull2(f.log.Search(ctx, lethe.Query{Text: "actor:u_ana,u_ben", Follow: true}))
		defer stop()
		yields := func(seq int64, name string) {
			event, err, _ := next()
			testkit.Check(t, err)
			testkit.Equal(t, "event", event.Seq, seq)
			testkit.Equal(t, "name", event.Actor.Name, name)
		}
		yields(1, ana.Name)
		replica := f.open()
		replica.append(by(admin), by(ben))
		yields(4, ben.Name)

		replica.append(by(ana))
		replica.erase(ana.ID)
		replica.append(by(ben))
		replica.pruneAll()
		yields(7, ben.Name)

		cancel()
		_, err, _ := next()
		failsWith(t, err, context.Canceled)
		_, _, more := next()
		testkit.Equal(t, "the search goes on", more, false)
	})
}

func TestABadQueryIsRefusedWithItsCause(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for words, query := range map[string]lethe.Query{
			"unknown field": {Text: "acter:ana"},
			"quote":         {Text: `actor:"ana`},
			"empty value":   {Text: "actor:"},
			"wildcard":      {Text: "actor:ana*"},
			"date":          {Text: "since:yesterday"},
			"16 KiB":        {Text: strings.Repeat("x", 16<<10+1)},
			"cursor":        {Cursor: "12"},
			"limit":         {Limit: -1},
		} {
			failsWith(t, testkit.ErrOf(collect(f.ctx, f.log, query)), lethe.ErrInvalid, words)
		}
		f.finds(strings.Repeat("x", 16<<10))
	})
}
