package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
)

func report(out io.Writer, plan plan, all results) (verdicts []verdict, err error) {
	fmt.Fprintf(out, "\nMedians; runs: %d; %s\n\n", plan.rounds, machine())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tEVENTS\tSIDE\tPER SECOND\tRANGE\tµs EACH\tPEAK MiB\tDISK B/EVENT\tLETHE/PEER")
	for _, row := range plan.rows {
		runsOf := func(s side) []measurement { return all[resultKey{s.name, row.eventsOf(s)}] }
		lethe := medians(runsOf(row.lethe))
		for i, side := range row.sides() {
			got, name, ratio := medians(runsOf(side)), "", ""
			if i > 0 {
				ratio = fmt.Sprintf("%.2fx", lethe.Rate/got.Rate)
			} else if name = row.name; got.LongestWriteMs > 0 {
				ratio = "longest write: " + rounded(got.LongestWriteMs) + " ms"
			}
			rates := sorted(runsOf(side), func(m measurement) float64 { return m.Rate })
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s to %s\t%.1f\t%.0f\t%s\t%s\n", name, grouped(float64(row.eventsOf(side))), side.name,
				grouped(got.Rate), grouped(rates[0]), grouped(rates[len(rates)-1]),
				1e6/got.Rate, got.PeakMiB, grouped(got.DiskPerEvent), ratio)
		}
		for _, target := range row.targets {
			var fastest measurement
			for _, side := range target.peers {
				if got := medians(runsOf(side)); got.Rate > fastest.Rate {
					fastest = got
				}
			}
			verdicts = append(verdicts, target.judge(lethe, fastest).about(row.work))
		}
	}
	return verdicts, table.Flush()
}

func machine() string {
	return fmt.Sprintf("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
}

func printVerdicts(out io.Writer, verdicts []verdict) error {
	if len(verdicts) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tWORK\tTARGET\tRESULT")
	for _, v := range verdicts {
		outcome := "MISSED"
		if v.met() {
			outcome = "met"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", outcome, v.subject, v.goal, v.finding)
	}
	return table.Flush()
}

// medians takes the median of each figure by itself.
func medians(runs []measurement) measurement {
	median := func(figure func(measurement) float64) float64 {
		values := sorted(runs, figure)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return measurement{
		Rate:           median(func(m measurement) float64 { return m.Rate }),
		PeakMiB:        median(func(m measurement) float64 { return m.PeakMiB }),
		DiskPerEvent:   median(func(m measurement) float64 { return m.DiskPerEvent }),
		SegmentsRead:   median(func(m measurement) float64 { return m.SegmentsRead }),
		IndexesRead:    median(func(m measurement) float64 { return m.IndexesRead }),
		GrowthPercent:  median(func(m measurement) float64 { return m.GrowthPercent }),
		LongestWriteMs: median(func(m measurement) float64 { return m.LongestWriteMs }),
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

// rounded keeps the fraction of a small value.
func rounded(value float64) string {
	if value < 100 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return grouped(value)
}
