// Bench measures Lethe beside its peers, on the same events in the same run.
//
//	make bench
//	make bench BENCHFLAGS='-quick -chart targets.svg'
//	make bench BENCHFLAGS='-rows bulk,import -events 100000 -runs 5'
//	make bench BENCHFLAGS='-rows bulk -cpuprofile cpu.prof'
//	make bench BENCHFLAGS='-width 1000000,10000000'
//	make bench BENCHFLAGS='-width 10000 -shapes all -databases sqlite -features export,erase'
//
// # The work
//
// Each event is 600 bytes of JSON with a random id, a time, and a person's name,
// address and IP. There are 10,000 actors, of whom 100 cause a fifth of the
// events, and 50,000 targets. The events come from a fixed seed and are written
// to a file before any clock starts; every side streams that file.
//
// The event-sourcing rows turn each line into a typed event of the same size, whose
// name, address and IP are tagged. Their one projection upserts a row for the actor,
// with the name, the address and a count. Their peer inserts the line through pgx, one
// autocommit row at a time, into a table with a primary key and three more indexes.
//
// # The method
//
// A trial is one side doing one row's work in a process of its own, on a new
// store. Each round runs every trial once, so that a slow minute falls on all
// sides, and the table shows medians over the rounds. A target names its peer.
// Where that peer runs with several settings, the fastest counts. A slow peer gets
// a tenth of the events, and so has smaller indexes. A trial that cannot count its work
// afterwards fails the run; a missed target is only reported.
//
// Every write is durable. Stores are made under TMPDIR, which must be on a real
// disk. PostgreSQL is the server in LETHE_TEST_POSTGRES, and is refused if it
// does not sync its commits.
//
// The clock runs from an open store until the last write is acknowledged. For
// Lethe that includes parsing, sealing and indexing, and for the command also
// its start and exit. For immudb it runs until the indexes have caught up. Rows
// that read get their store from another process, and find it in the page cache.
//
// Memory is the process's peak resident size when the clock stops, without
// PostgreSQL's server. No figure is below this program's own size, because Linux
// starts a child's peak at its parent's. Disk is the closed store with its archive,
// without PostgreSQL's WAL.
//
// # The width
//
// With -width, no rows run. For each database, shape and size, one store is filled
// with four days of events, and every feature is then timed on it through the library,
// the command and HTTP, each in a process of its own. The events are made as they are
// appended, which is on the clock of the feature bulk; no file holds them all. A store of
// 10,000,000 takes about 20 GB with its backup, and is removed before the next is made.
//
// Short work is repeated and its median shown, so the library and the server are warm,
// and the command always starts anew. The server does no background work. Each interface
// prunes a day, and the features after that find three quarters of the events in the
// archive. Bulk work is judged when the run also has a size a tenth as large.
//
// To add a row or a peer, write a function that does one trial and list it in
// table.go or rows.go. The features are listed in width_features.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	run := compare
	if len(os.Args) == 2 && os.Args[1] == childArgument {
		run = serveTrial
	}
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context) (err error) {
	chosen, err := parseFlags()
	if err != nil {
		return err
	}
	if chosen.dir, err = os.MkdirTemp("", "lethe-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(chosen.dir)) }()
	run := chosen.runRows
	if len(chosen.sizes) > 0 {
		run = chosen.run
	}
	verdicts, err := run(ctx, os.Stdout)
	if err = errors.Join(err, printVerdicts(os.Stdout, verdicts)); len(verdicts) == 0 || chosen.chart == "" {
		return err
	}
	return errors.Join(err, writeChart(chosen.chart, verdicts))
}
