package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// widthDays are one for each interface to prune, and one that stays in the database.
const (
	widthDays   = 4
	fillFeature = "bulk"
)

type feature struct {
	name string
	kind kind
	// calls is how many each interface makes. Their median counts.
	calls int
	call  func(job) call
	// opens is set if the library's call opens the store itself.
	opens bool
}

// A kind says how a feature is shown, and what it is judged by.
type kind int

const (
	shortWork kind = iota
	bulkWork
	indexedSearch
	startUp
)

// allFeatures are in the order in which they run: what only reads comes before what changes the store.
func allFeatures() []feature {
	rare, absent := "actor:"+rareActor(0), "actor:"+rareActor(rarePeople)
	minutes := "since:" + startOf(2).Add(-15*time.Minute).Format(time.RFC3339) + " until:" + startOf(2).Format(time.RFC3339)
	return []feature{
		{name: fillFeature, kind: bulkWork, calls: 1, call: fillCall, opens: true},
		{name: "start", kind: startUp, calls: 5, call: startCall, opens: true},
		{name: "search-rare", kind: indexedSearch, calls: 11, call: searchCall(rare, rareEvents)},
		{name: "search-absent", kind: indexedSearch, calls: 11, call: searchCall(absent, 0)},
		{name: "search-time", kind: indexedSearch, calls: 11, call: searchCall(minutes, 1)},
		{name: "search-word", calls: 1, call: searchCall(rareWord, rareEvents)},
		{name: "export", kind: bulkWork, calls: 1, call: exportCall},
		{name: "prove-event", calls: 11, call: inclusionCall},
		{name: "prove-growth", calls: 11, call: consistencyCall},
		{name: "subject-export", calls: 5, call: subjectExportCall},
		{name: "verify", kind: bulkWork, calls: 1, call: verifyCall},
		{name: "doctor", calls: 1, call: doctorCall},
		{name: "backup", kind: bulkWork, calls: 1, call: backupCall},
		{name: "append", calls: 21, call: appendCall},
		{name: "prune", kind: bulkWork, calls: 1, call: pruneCall},
		{name: "search-archive", calls: 11, call: func(j job) call {
			c := searchCall(rare, rareEvents)(j)
			c.before = j.checkPruned
			return c
		}},
		{name: "erase", calls: 1, call: eraseCall},
		{name: "import", kind: bulkWork, calls: 3, call: importCall},
		{name: "rebuild-directory", calls: 1, call: rebuildDirectoryCall},
		{name: "rebuild", kind: bulkWork, calls: 1, call: rebuildCall, opens: true},
		{name: "sweep", kind: bulkWork, calls: 1, call: sweepCall, opens: true},
	}
}

func (f feature) ways() []way {
	c := f.call(job{ctx: context.Background(), trial: &trial{}, history: historyOf(allShapes()[0], 0, widthDays)})
	has := map[way]bool{library: c.library != nil, byCommand: c.command != nil, overHTTP: c.request != ""}
	return slices.DeleteFunc(allWays(), func(through way) bool { return !has[through] })
}

// startCall opens the store and reads its newest event.
func startCall(j job) call {
	return call{command: []string{"search", "--limit", "1"}, count: lines, want: 1, library: func() (found int64, err error) {
		err = j.open(func(log *lethe.Log) (err error) {
			found, err = countEvents(log.Search(j.ctx, lethe.Query{Limit: 1}))
			return err
		})
		return found, err
	}}
}

// eventsIn counts events, because no other object has this field.
func eventsIn(output io.Reader) (int64, error) { return mentions(`"recorded_at":`)(output) }

// searchCall asks for one page. It may find more than it wants, as the server records searches.
func searchCall(query string, want int) func(job) call {
	return func(j job) call {
		return call{
			library: func() (int64, error) {
				return countEvents(j.log.Search(j.ctx, lethe.Query{Text: query, Limit: searchLimit}))
			},
			command: []string{"search", query}, request: "GET /events?q=" + url.QueryEscape(query),
			count: eventsIn, want: want, orMore: want > 0 && !strings.HasPrefix(query, "actor:"),
		}
	}
}

func exportCall(j job) call {
	return call{
		library: func() (int64, error) { return countEvents(j.log.Search(j.ctx, lethe.Query{OldestFirst: true})) },
		command: []string{"export"}, request: "GET /export?format=ndjson", count: lines, want: j.events(), orMore: true,
	}
}

// somewhere is another event in each call, spread over the history.
func (j job) somewhere() int64 { return int64(1 + (j.number+1)*j.events()/40) }

func inclusionCall(j job) call {
	return call{
		library: func() (int64, error) {
			proof, err := j.log.ProveInclusion(j.ctx, j.somewhere())
			return proof.Seq, err
		},
		command: []string{"prove", fmt.Sprint(j.somewhere())}, request: fmt.Sprint("GET /proofs/inclusion/", j.somewhere()),
		count: field("seq"), want: int(j.somewhere()),
	}
}

func consistencyCall(j job) call {
	return call{
		library: func() (int64, error) {
			proof, err := j.log.ProveConsistency(j.ctx, j.somewhere())
			return proof.OldSize, err
		},
		command: []string{"prove", "--from", fmt.Sprint(j.somewhere())}, request: fmt.Sprint("GET /proofs/consistency/", j.somewhere()),
		count: field("old_size"), want: int(j.somewhere()),
	}
}

// naming writes the body of a request about a person.
func (j job) naming(person string) func() error {
	return func() error { return os.WriteFile(j.input(), fmt.Appendf(nil, `{"alias":%q}`, person), 0o600) }
}

func subjectExportCall(j job) call {
	person := rareActor(0)
	return call{
		library: func() (int64, error) {
			export, err := j.log.ExportPerson(j.ctx, lethe.Who{Names: []string{person}})
			if err != nil {
				return 0, err
			}
			return countEvents(export.Events)
		},
		before: j.naming(person), command: []string{"subject", "export", person}, request: "POST /subjects/export",
		count: eventsIn, want: rareEvents, orMore: true,
	}
}

func verifyCall(j job) call {
	return call{
		library: func() (int64, error) { return verifiedEvents(j.ctx, j.log) },
		command: []string{"verify"}, request: "POST /verify", count: field("events"), want: j.events(), orMore: true,
	}
}

func doctorCall(j job) call {
	return call{
		library: func() (int64, error) {
			health, err := j.log.Doctor(j.ctx, lethe.DoctorOptions{})
			if err == nil && !health.OK {
				err = fmt.Errorf("the log is not healthy: %v", health.Findings)
			}
			return health.Events, err
		},
		command: []string{"doctor"}, request: "GET /doctor", count: field("events"), want: j.events(), orMore: true,
	}
}

func backupCall(j job) call {
	path := j.scratch("backup")
	return call{
		library: func() (int64, error) {
			file, err := os.Create(path)
			if err != nil {
				return 0, err
			}
			backup, err := j.log.Store().Backup(j.ctx, file, lethe.BackupOptions{})
			return backup.Events, errors.Join(err, file.Sync(), file.Close())
		},
		command: []string{"backup", "-o", path}, count: field("events"), want: j.events(), orMore: true,
	}
}
