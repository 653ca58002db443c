package lethetest

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/model"
)

// CheckReplay runs a workload on a new store that has the given [Projections], and
// then appends a filled value of each registered type that a handler takes.
//
// It fails the test unless every column of every projection's table is the same
// after a rebuild, a prune, a rebuild from the snapshot and one from the archive. It
// fails when a personal value of those events is in a column that is not declared
// Personal, or is beside another person's subject id. Last it erases everyone, and
// fails unless their values are gone and the tables still equal a rebuild.
//
// Listeners hear the workload only. A handler may refuse a filled value; [Sample]
// gives it one that it takes.
func CheckReplay(t testing.TB, workload func(f *Fixture), options ...Option) {
	t.Helper()
	c := configure(options)
	if len(c.Projections) == 0 {
		t.Fatalf("there is nothing to replay: pass lethetest.Projections")
	}
	var muted atomic.Bool
	c.Listeners = withMute(c.Listeners, &muted)
	r := &replay{
		Fixture: open(t, c), projections: c.Projections, filler: newFiller(c), reported: map[string]bool{},
		personal: personal{values: map[string]*personalValue{}, clear: map[string]bool{}, erased: map[string]bool{}},
	}
	workload(r.Fixture)
	muted.Store(true)
	r.findLogs()
	// After a failure the later steps would only say the same again.
	for _, step := range []func(){r.checkValues, r.plant, r.checkRebuild, r.checkPrune, r.checkErasure} {
		if len(r.reported) == 0 {
			step()
		}
	}
}

type replay struct {
	*Fixture
	projections []lethe.Projection
	filler      *filler
	logs        []*replayedLog
	tables      []lethe.Table
	personal
	reported map[string]bool
}

type replayedLog struct {
	*lethe.Log
	name        string
	projections []lethe.Projection
	// cursor is the last event whose values are known, and subjects are those named so far.
	cursor   string
	subjects map[string]int
}

// report fails the test once for each place, however many rows are wrong.
func (r *replay) report(place, problem string) {
	r.t.Helper()
	if !r.reported[place] {
		r.reported[place] = true
		r.t.Errorf("%s %s", place, problem)
	}
}

func (r *replay) findLogs() {
	r.t.Helper()
	infos, err := r.Store.Logs(r.t.Context())
	r.must("list the logs", err)
	for _, info := range infos {
		log := &replayedLog{name: info.Name, subjects: map[string]int{}}
		log.projections = slices.DeleteFunc(slices.Clone(r.projections), func(p lethe.Projection) bool { return p.Log != "" && p.Log != info.Name })
		if len(log.projections) > 0 && info.Name != strings.TrimSuffix(model.OwnPrefix, ".") {
			log.Log, err = r.Store.Log(r.t.Context(), info.Name)
			r.must("open log "+info.Name, err)
			r.must("catch up", log.CatchUp(r.t.Context()))
			r.logs = append(r.logs, log)
		}
	}
	for _, p := range r.projections {
		if p.Log != "" && !slices.ContainsFunc(r.logs, func(log *replayedLog) bool { return log.name == p.Log }) {
			r.report("projection "+p.Name, "follows the log "+p.Log+", which does not exist: create it in the workload")
		}
	}
	r.tables, err = r.Store.Tables(r.t.Context())
	r.must("list the tables", err)
	r.tables = slices.DeleteFunc(r.tables, func(table lethe.Table) bool { return table.Projection == "" })
}

func (r *replay) dump() (dumps []tableDump) {
	r.t.Helper()
	for _, table := range r.tables {
		dump, err := dumpTable(r.t.Context(), r.Store.DB(), table)
		r.must("read table "+table.Name, err)
		dumps = append(dumps, dump)
	}
	return dumps
}

// checkValues looks in every cell for the personal values of every event so far.
func (r *replay) checkValues() {
	r.t.Helper()
	for _, log := range r.logs {
		for event, err := range log.Search(r.t.Context(), lethe.Query{OldestFirst: true, Cursor: log.cursor}) {
			r.must("read the events", err)
			log.cursor = event.Cursor
			for _, subject := range r.learn(event) {
				if _, known := log.subjects[subject]; !known {
					log.subjects[subject] = len(log.subjects)
				}
			}
		}
	}
	for _, table := range r.dump() {
		for _, row := range table.rows {
			for i, column := range table.Columns {
				for _, value := range r.in(row[i].text) {
					if problem := r.misplaced(value, table, row, column); problem != "" {
						r.report("column "+table.Name+"."+column, problem)
					}
				}
			}
		}
	}
}

// unchanged does something to each log, and compares the tables before and after.
func (r *replay) unchanged(what, fix string, change func(*lethe.Log)) {
	r.t.Helper()
	if len(r.reported) > 0 {
		return
	}
	before := r.dump()
	for _, log := range r.logs {
		change(log.Log)
	}
	for i, after := range r.dump() {
		for _, difference := range before[i].differences(after) {
			r.report("after "+what+", "+difference+":", fix)
		}
	}
}

func (r *replay) rebuild(options lethe.RebuildOptions) func(*lethe.Log) {
	return func(log *lethe.Log) {
		r.t.Helper()
		r.Clock.Advance(25 * time.Hour) // so that a handler that reads it shows
		_, err := log.Rebuild(r.t.Context(), options)
		r.must("rebuild", err)
	}
}

const dependOnEvents = "let only handlers write the table, and from nothing but the event and the projection's tables"

func (r *replay) checkRebuild() {
	r.t.Helper()
	r.unchanged("a rebuild", dependOnEvents, r.rebuild(lethe.RebuildOptions{}))
}

func (r *replay) checkPrune() {
	r.t.Helper()
	r.unchanged("a prune", dependOnEvents, func(log *lethe.Log) {
		if pruned := r.prune(log); pruned.Waiting > 0 && pruned.Pruned == 0 {
			r.t.Fatalf("nothing was pruned: %s", pruned.Reason)
		}
	})
	r.plant() // events after the snapshot
	r.unchanged("a rebuild from the snapshot", dependOnEvents, r.rebuild(lethe.RebuildOptions{}))
	r.unchanged("a rebuild from the archive", dependOnEvents, r.rebuild(lethe.RebuildOptions{FromArchive: true}))
}

// checkErasure erases every other subject first, so that the rest must stay as they are.
func (r *replay) checkErasure() {
	r.t.Helper()
	const fix = "if it depends on a personal value, declare it Personal; and let no personal value decide which rows there are"
	for half := range 2 {
		for _, log := range r.logs {
			for _, subject := range slices.Sorted(maps.Keys(log.subjects)) {
				if log.subjects[subject]%2 == half {
					_, err := log.Erase(r.t.Context(), lethe.Who{Names: []string{subject}}, "")
					r.must("erase", err)
					r.erased[subject] = true
				}
			}
		}
		r.checkValues()
		r.unchanged("erasures and a rebuild from the archive", fix, r.rebuild(lethe.RebuildOptions{FromArchive: true}))
		r.unchanged("erasures and a rebuild from the snapshot", fix, r.rebuild(lethe.RebuildOptions{}))
	}
}
