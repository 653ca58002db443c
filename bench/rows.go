package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A row is one piece of work, done by Lethe and by the peers that its targets name.
type row struct {
	name   string
	work   string
	events int
	// fixedSize keeps -quick from halving the events.
	fixedSize bool
	lethe     side
	targets   []target
	// others are peers that are only shown.
	others []side
}

// A side is one way to do a row's work. Rows with the same side and number of
// events share its trials, so a name must mean one thing.
type side struct {
	name     string
	postgres bool
	// tenth gives the side a tenth of the row's events.
	tenth bool
	// prepare, if set, runs first and in another process, so that its memory is
	// not counted.
	prepare step
	// reads names a store that run does not change. It is prepared once, for every
	// round and every side that names it.
	reads string
	// run calls [trial.measure] once, and then checks that the work was done.
	run step
}

type step func(context.Context, *trial) error

func (s side) withTenth() side {
	s.tenth = true
	return s
}

type database struct {
	name, suffix string
	postgres     bool
}

var (
	sqlite    = database{"SQLite", "", false}
	postgres  = database{"PostgreSQL", "-pg", true}
	databases = []database{sqlite, postgres}
)

func (s side) on(d database) side {
	s.name, s.postgres = s.name+", "+d.name, d.postgres
	return s
}

func (r row) on(d database) row {
	r.name, r.work, r.lethe = r.name+d.suffix, r.work+", "+d.name, r.lethe.on(d)
	return r
}

func onBoth(rows ...row) (both []row) {
	for _, r := range rows {
		both = append(both, r.on(sqlite), r.on(postgres))
	}
	return both
}

func (r row) sides() []side {
	sides := []side{r.lethe}
	for _, target := range r.targets {
		sides = append(sides, target.peers...)
	}
	return append(sides, r.others...)
}

func (r row) withoutPeers() row {
	r.others, r.targets = nil, slices.DeleteFunc(r.targets, func(t target) bool { return len(t.peers) > 0 })
	return r
}

func (r row) eventsOf(s side) int {
	if s.tenth {
		return max(r.events/10, 1)
	}
	return r.events
}

func featureRows() []row {
	rows := []row{
		rebuildRow().on(sqlite),
		row{name: "writer", work: "One writer", events: 10_000, lethe: appendFrom(1)}.on(postgres),
	}
	return slices.Concat(rows, importRows(), pruneRows(), sourcingRows(), serverRows(), consoleRows(), directoryRows(), sweepRows(), erasureRows(), rotationRows(), forwardRows())
}

func allRows() []row { return append(tableRows(), featureRows()...) }

// chooseRows takes the names of rows and of groups.
func chooseRows(names string) (chosen []row, err error) {
	groups := map[string][]row{"table": tableRows(), "features": featureRows()}
	for name := range strings.SplitSeq(names, ",") {
		if chosen = append(chosen, groups[name]...); groups[name] == nil {
			row, err := find(allRows(), name, func(r row) string { return r.name })
			if chosen = append(chosen, row); err != nil {
				return nil, err
			}
		}
	}
	return chosen, nil
}

func findSide(name string) (side, error) {
	var sides []side
	for _, row := range allRows() {
		sides = append(sides, row.sides()...)
	}
	return find(sides, name, func(s side) string { return s.name })
}

func find[T any](all []T, name string, nameOf func(T) string) (found T, _ error) {
	for _, one := range all {
		if strings.EqualFold(nameOf(one), name) {
			return one, nil
		}
	}
	return found, fmt.Errorf("there is no %q: -help lists the names", name)
}
