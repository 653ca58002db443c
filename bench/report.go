package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
)

func report(out io.Writer, plan plan, all results) error {
	fmt.Fprintf(out, "\nMedians; runs: %d; %s, %s/%s, %d cores\n\n",
		plan.rounds, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tEVENTS\tSIDE\tPER SECOND\tRANGE\tµs EACH\tPEAK MiB\tDISK B/EVENT\tLETHE/PEER")
	var verdicts []string
	for _, row := range plan.rows {
		var lethe measurement
		var fastestPeer *measurement
		for i, side := range row.sides() {
			runs := all[resultKey{side.name, row.eventsOf(side)}]
			got, heading, ratio := medians(runs), "\t", ""
			if i == 0 {
				lethe, heading = got, row.name+"\t"+grouped(float64(row.events))
			} else {
				if side.tenth {
					heading += grouped(float64(row.eventsOf(side)))
				}
				ratio = fmt.Sprintf("%.2fx", lethe.Rate/got.Rate)
				if fastestPeer == nil || got.Rate > fastestPeer.Rate {
					fastestPeer = &got
				}
			}
			rates := sorted(runs, func(m measurement) float64 { return m.Rate })
			fmt.Fprintf(table, "%s\t%s\t%s\t%s to %s\t%.1f\t%.0f\t%s\t%s\n", heading, side.name,
				grouped(got.Rate), grouped(rates[0]), grouped(rates[len(rates)-1]),
				1e6/got.Rate, got.PeakMiB, grouped(got.DiskPerEvent), ratio)
		}
		verdicts = append(verdicts, judge(row, lethe, fastestPeer)...)
	}
	fmt.Fprintln(table)
	for _, verdict := range verdicts {
		fmt.Fprintln(table, verdict)
	}
	return table.Flush()
}

func judge(row row, lethe measurement, peer *measurement) (verdicts []string) {
	for _, target := range row.targets {
		finding, met := target(lethe, peer)
		switch {
		case met:
			verdicts = append(verdicts, "met\t"+row.name+"\t"+finding)
		case finding != "":
			verdicts = append(verdicts, "MISSED\t"+row.name+"\t"+finding)
		}
	}
	return verdicts
}

// medians takes the median of each figure by itself.
func medians(runs []measurement) measurement {
	median := func(figure func(measurement) float64) float64 {
		values := sorted(runs, figure)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return measurement{
		Rate:            median(func(m measurement) float64 { return m.Rate }),
		PeakMiB:         median(func(m measurement) float64 { return m.PeakMiB }),
		DiskPerEvent:    median(func(m measurement) float64 { return m.DiskPerEvent }),
		LastOverFirst:   median(func(m measurement) float64 { return m.LastOverFirst }),
		LastOverFastest: median(func(m measurement) float64 { return m.LastOverFastest }),
		LongestAppendMs: median(func(m measurement) float64 { return m.LongestAppendMs }),
	}
}

func sorted(runs []measurement, figure func(measurement) float64) []float64 {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = figure(run)
	}
	slices.Sort(values)
	return values
}

// grouped rounds to a whole number, with commas between the thousands.
func grouped(value float64) string {
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
