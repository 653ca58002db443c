package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// parseFlags returns a plan of rows, or with sizes, a width.
func parseFlags() (w width, err error) {
	rows := flag.String("rows", "", "comma-separated `names` of rows, or the groups table and features (default both groups)")
	quick := flag.Bool("quick", false, "halve the events of the rows that write, and run only the table unless -rows is given")
	events := flag.Int("events", 0, "events in each row (default: the row's own number)")
	peers := flag.Bool("peers", true, "run the peers too")
	flag.IntVar(&w.rounds, "runs", 3, "runs of each side")
	flag.StringVar(&w.chart, "chart", "", "draw the results over their targets in an SVG `file`")
	flag.StringVar(&w.command, "lethe", "bin/lethe", "`path` of the lethe command")
	flag.StringVar(&w.profile, "cpuprofile", "", "run the library's side of one row or one feature once, and write its CPU profile to `file`")
	w.defineFlags()
	flag.Usage = usage
	flag.Parse()

	if *quick {
		*rows = cmp.Or(*rows, "table")
	}
	switch wide := len(w.sizes) > 0; {
	case flag.NArg() > 0:
		return w, fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	case w.rounds < 1 || *events < 0:
		return w, errors.New("-runs and -events must be above zero")
	case wide && (*rows != "" || *events > 0):
		return w, errors.New("-width runs no rows: leave out -rows, -quick and -events")
	case !wide && len(w.shapes)+len(w.databases)+len(w.features) > 0:
		return w, errors.New("-shapes, -databases and -features need -width")
	case !wide:
		if w.rows, err = chooseRows(cmp.Or(*rows, "table,features")); err != nil {
			return w, err
		}
	}
	if w.shapes == nil {
		w.shapes = allShapes()[:1]
	}
	if w.databases == nil {
		w.databases = databases
	}
	if w.profile != "" {
		if w.rounds, *peers = 1, false; len(w.rows)+len(w.features)*len(w.sizes)*len(w.shapes)*len(w.databases) != 1 {
			return w, errors.New("-cpuprofile needs one row, or one each of -width, -shapes, -databases and -features")
		}
	}
	for i, row := range w.rows {
		if *quick && !row.fixedSize {
			row.events /= 2
		}
		if row.events = cmp.Or(*events, row.events); !*peers {
			row = row.withoutPeers()
		}
		w.rows[i] = row
	}
	w.command, err = filepath.Abs(w.command)
	return w, err
}

func (w *width) defineFlags() {
	listFlag(&w.sizes, "width", "time every feature on stores of these comma-separated `sizes`, such as 10000,1000000,10000000", nil,
		func(text string) (int, error) {
			if size, err := strconv.Atoi(text); err == nil && size > 0 {
				return size, nil
			}
			return 0, errors.New("a size is a whole number above zero")
		})
	listFlag(&w.shapes, "shapes", "with -width: the `names` of shapes, or all (default usual)", allShapes(),
		func(name string) (shape, error) {
			return find(allShapes(), name, func(s shape) string { return s.name })
		})
	listFlag(&w.databases, "databases", "with -width: the `names` sqlite or postgresql (default both)", databases,
		func(name string) (database, error) {
			return find(databases, name, func(d database) string { return d.name })
		})
	listFlag(&w.features, "features", "with -width: the `names` of features (default all)", nil, func(name string) (string, error) {
		f, err := find(allFeatures(), name, func(f feature) string { return f.name })
		return f.name, err
	})
}

func listFlag[T any](list *[]T, name, usage string, all []T, parse func(string) (T, error)) {
	flag.Func(name, usage, func(text string) error {
		if text == "all" && all != nil {
			*list = all
			return nil
		}
		for part := range strings.SplitSeq(text, ",") {
			value, err := parse(part)
			if *list = append(*list, value); err != nil {
				return err
			}
		}
		return nil
	})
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
	fmt.Fprintln(out, "\nShapes:")
	for _, shape := range allShapes() {
		fmt.Fprintf(out, "  %-20s %s\n", shape.name, shape.about)
	}
	fmt.Fprint(out, "\nFeatures:\n ")
	for _, f := range allFeatures() {
		fmt.Fprint(out, " ", f.name)
	}
	fmt.Fprintln(out)
}
