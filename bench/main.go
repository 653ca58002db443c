// Bench measures Lethe beside its peers, on the same events in the same run.
//
//	make bench
//	make bench BENCHFLAGS='-quick -chart targets.svg'
//	make bench BENCHFLAGS='-rows bulk,import -events 100000 -runs 5'
//	make bench BENCHFLAGS='-rows bulk -cpuprofile cpu.prof'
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
// a tenth of the events, which can only help it. A trial that cannot count its work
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
// PostgreSQL's server. Disk is the closed store with its archive, without
// PostgreSQL's WAL. The first tenth of a bulk append also makes the actors'
// keys, so the last tenth is compared with the fastest one as well.
//
// To add a row or a peer, write a function that does one trial and list it in
// table.go or rows.go.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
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
	var plan plan
	names := flag.String("rows", "", "comma-separated `names` of rows, or the groups table and features (default both groups)")
	quick := flag.Bool("quick", false, "halve the events of the rows that write, and run only the table unless -rows is given")
	events := flag.Int("events", 0, "events in each row (default: the row's own number)")
	peers := flag.Bool("peers", true, "run the peers too")
	chart := flag.String("chart", "", "draw the results over their targets in an SVG `file`")
	flag.IntVar(&plan.rounds, "runs", 3, "runs of each side")
	flag.StringVar(&plan.command, "lethe", "bin/lethe", "`path` of the lethe command")
	flag.StringVar(&plan.profile, "cpuprofile", "", "run Lethe's side of one row once, and write its CPU profile to `file`")
	flag.Usage = usage
	flag.Parse()

	if *quick {
		*names = cmp.Or(*names, "table")
	}
	if plan.rows, err = chooseRows(cmp.Or(*names, "table,features")); err != nil {
		return err
	}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	case plan.rounds < 1 || *events < 0:
		return errors.New("-runs and -events must be above zero")
	case plan.profile != "" && len(plan.rows) != 1:
		return errors.New("-cpuprofile needs one row: choose it with -rows")
	case plan.profile != "":
		plan.rounds, *peers = 1, false
	}
	for i, row := range plan.rows {
		if *quick && !row.fixedSize {
			row.events /= 2
		}
		if row.events = cmp.Or(*events, row.events); !*peers {
			row = row.withoutPeers()
		}
		plan.rows[i] = row
	}

	if plan.dir, err = os.MkdirTemp("", "lethe-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(plan.dir)) }()
	results, err := plan.run(ctx)
	if err != nil {
		return err
	}
	verdicts, err := report(os.Stdout, plan, results)
	if err = errors.Join(err, printVerdicts(os.Stdout, verdicts)); err != nil || *chart == "" {
		return err
	}
	return writeChart(*chart, verdicts)
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprintln(out, "Flags:")
	flag.PrintDefaults()
	list := func(group string, rows []row) {
		fmt.Fprintf(out, "\nRows of the group %s:\n", group)
		for _, row := range rows {
			fmt.Fprintf(out, "  %-20s %s (%s events)\n", row.name, row.work, grouped(float64(row.events)))
		}
	}
	list("table", tableRows())
	list("features", featureRows())
}
