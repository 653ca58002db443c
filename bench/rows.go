package main

import (
	"context"
	"fmt"
	"slices"
)

// A row is one piece of work, done by Lethe and by any peers.
type row struct {
	name    string
	work    string
	events  int
	lethe   side
	peers   []side
	targets []target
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
	prepare func(context.Context, *trial) error
	// run calls [trial.measure] once, and then checks that the work was done.
	run func(context.Context, *trial) error
}

func (r row) sides() []side { return append([]side{r.lethe}, r.peers...) }

func (r row) eventsOf(s side) int {
	if s.tenth {
		return max(r.events/10, 1)
	}
	return r.events
}

func allRows() []row {
	// Which batch size suits immudb depends on the disk.
	immudb := []side{immudbSQL(250), immudbSQL(500), immudbSQL(1000)}
	bulk := side{name: "Lethe Bulk, SQLite", run: appendInBulk}
	rows := []row{
		{
			name: "bulk", work: "Bulk append, SQLite", events: 200_000,
			lethe: bulk, peers: immudb,
			targets: []target{timesPeer(3)},
		},
		{
			name: "import", work: "Import of an NDJSON file, SQLite", events: 200_000,
			lethe: side{name: "lethe import, SQLite", run: importFile}, peers: immudb,
			targets: []target{timesPeer(3), underMiB(250)},
		},
		{
			name: "scale", work: "A long bulk append, SQLite", events: 1_000_000,
			lethe:   bulk,
			targets: []target{keepsRate(0.8), underMiB(250)},
		},
		{
			name: "bulk-pg", work: "Bulk append, PostgreSQL", events: 200_000,
			lethe: side{name: "Lethe Bulk, PostgreSQL", postgres: true, run: appendInBulk},
		},
	}
	for _, both := range []row{
		{name: "writer", work: "One writer", events: 10_000,
			lethe: side{name: "Lethe Append", run: appendFrom(1)}},
		{name: "writers", work: "64 writers", events: 100_000,
			lethe: side{name: "Lethe Append x64", run: appendFrom(64)}},
		{name: "search", work: "Newest 50 of one actor", events: 200_000,
			lethe: side{name: "Lethe Search", prepare: fill, run: searchActors}},
		{name: "verify", work: "Verify", events: 200_000,
			lethe: side{name: "Lethe Verify", prepare: fill, run: verify}},
		{name: "export", work: "Export as NDJSON", events: 200_000,
			lethe: side{name: "Lethe Search of all", prepare: fill, run: export}},
		{name: "prune", work: "Prune", events: 200_000,
			lethe: side{name: "Lethe Prune", prepare: fillForPrune, run: prune}},
	} {
		rows = append(rows, both.on("SQLite", "", false), both.on("PostgreSQL", "-pg", true))
	}
	return slices.Concat(rows, importRows(), sourcingRows(), serverRows(), consoleRows(), directoryRows(), sweepRows(), erasureRows(), rotationRows(), forwardRows())
}

func (r row) on(database, suffix string, postgres bool) row {
	r.name += suffix
	r.work += ", " + database
	r.lethe.name += ", " + database
	r.lethe.postgres = postgres
	return r
}

func findRow(name string) (row, error) {
	for _, row := range allRows() {
		if row.name == name {
			return row, nil
		}
	}
	return row{}, fmt.Errorf("there is no row %q: -help lists them", name)
}

func findSide(name string) (side, error) {
	for _, row := range allRows() {
		for _, side := range row.sides() {
			if side.name == name {
				return side, nil
			}
		}
	}
	return side{}, fmt.Errorf("there is no side %q", name)
}
