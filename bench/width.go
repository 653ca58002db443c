package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// width times each feature through each interface, once for every database, shape and size.
type width struct {
	plan
	databases []database
	shapes    []shape
	sizes     []int
	// features are names. The store is filled whichever they are.
	features []string
}

// A cell is one feature through one interface.
type cell struct {
	Feature string
	Through way
}

type cells map[cell]measurement

// run prints each store's table when it is done. It goes on after a feature that fails.
func (w width) run(ctx context.Context, out io.Writer) (verdicts []verdict, failures error) {
	fmt.Fprintf(out, "\nOne run of each; %s\n", machine())
	for _, database := range w.databases {
		if database.postgres {
			if err := checkPostgres(ctx); err != nil {
				return verdicts, errors.Join(failures, err)
			}
		}
		for _, shape := range w.shapes {
			bySize := map[int]cells{}
			for _, size := range slices.Sorted(slices.Values(w.sizes)) {
				title := fmt.Sprintf("%s, %s, %s", database.name, shape.name, grouped(float64(size)))
				got, disk, err := w.timeStore(ctx, database, shape, size)
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", title, err))
				}
				if len(got) == 0 || ctx.Err() != nil {
					return verdicts, failures
				}
				h := historyOf(shape, size, widthDays)
				fmt.Fprintf(out, "\n%s: %s events of %s bytes on disk\n", title, grouped(float64(h.events())), grouped(float64(disk)/float64(h.events())))
				failures = errors.Join(failures, w.print(out, got))
				bySize[size] = got
				verdicts = append(verdicts, judgeWidth(title, got, bySize[size/10])...)
			}
		}
	}
	return verdicts, failures
}

func (w width) chosen() []feature {
	return slices.DeleteFunc(allFeatures(), func(f feature) bool {
		return len(w.features) > 0 && f.name != fillFeature && !slices.Contains(w.features, f.name)
	})
}

func (w width) timeStore(ctx context.Context, database database, shape shape, size int) (got cells, disk int64, failures error) {
	t, err := w.newStore(ctx, database.postgres, size)
	if err != nil {
		return nil, 0, err
	}
	defer func() { failures = errors.Join(failures, t.removeStore(ctx)) }()
	got, t.Shape = cells{}, shape.name
	for _, f := range w.chosen() {
		for _, through := range f.ways() {
			if t.Cell, t.Profile = (cell{f.name, through}), ""; through == library && slices.Contains(w.features, f.name) {
				t.Profile = w.profile
			}
			result, err := runChild(ctx, t)
			if err == nil && f.name == fillFeature {
				disk, err = storeSize(ctx, t, "*")
			}
			if err != nil {
				if failures = errors.Join(failures, fmt.Errorf("%s, %s: %w", f.name, through, err)); len(got) == 0 || ctx.Err() != nil {
					return got, disk, failures
				}
				continue
			}
			got[t.Cell] = result
			fmt.Fprintf(os.Stderr, "%s, %s: %s\n", f.name, through, f.show(result))
		}
	}
	return got, disk, failures
}

func (f feature) show(m measurement) string {
	if f.kind == bulkWork {
		return grouped(m.Rate) + "/s"
	}
	return rounded(1000/m.Rate) + " ms"
}

func (w width) print(out io.Writer, got cells) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FEATURE\tLIBRARY\tMiB\tCOMMAND\tMiB\tHTTP\tMiB")
	for _, f := range w.chosen() {
		fmt.Fprint(table, f.name)
		for _, through := range allWays() {
			if m, timed := got[cell{f.name, through}]; timed {
				fmt.Fprintf(table, "\t%s\t%.0f", f.show(m), m.PeakMiB)
			} else if slices.Contains(f.ways(), through) {
				fmt.Fprint(table, "\tFAILED\t")
			} else {
				fmt.Fprint(table, "\t-\t")
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// judgeWidth gives each of a feature's targets the verdict of its worst interface. The cells
// of a store a tenth the size may be missing.
func judgeWidth(title string, got, tenth cells) (verdicts []verdict) {
	for _, f := range allFeatures() {
		judge := func(t target, ways ...way) {
			var each []verdict
			for _, through := range ways {
				c := cell{f.name, through}
				if got[c].Rate > 0 && (f.kind != bulkWork || tenth[c].Rate > 0) {
					each = append(each, t.judge(got[c], tenth[c]).about(fmt.Sprintf("%s: %s, %s", title, f.name, through)))
				}
			}
			if len(each) > 0 {
				verdicts = append(verdicts, slices.MinFunc(each, func(a, b verdict) int { return cmp.Compare(a.score, b.score) }))
			}
		}
		switch f.kind {
		case bulkWork:
			judge(times(0.8, peer{name: "the rate at a tenth the size"}), allWays()...)
			judge(flatMemory(), allWays()...)
		case indexedSearch:
			judge(takesUnder(10*time.Millisecond), library, overHTTP)
		case startUp:
			judge(takesUnder(100*time.Millisecond), byCommand)
		case shortWork:
		}
	}
	return verdicts
}
