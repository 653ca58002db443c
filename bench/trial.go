package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

// childArgument makes the program read one trial from standard input, and write
// its measurement to standard output.
const childArgument = "trial"

// A trial is one run of one side.
type trial struct {
	Side    string
	Prepare bool
	// Shape and Cell take the place of Side in a trial of the width.
	Shape string
	Cell  cell
	// Input is an NDJSON file of so many Events.
	Input  string
	Events int
	// Dir is for the store. Database is its PostgreSQL URL, if it has one.
	Dir      string
	Database string
	// Command is the path of the lethe command.
	Command string
	Profile string

	databaseName string
	result       measurement
}

type measurement struct {
	// Rate is in operations a second: events, or searches.
	Rate         float64
	PeakMiB      float64
	DiskPerEvent float64
	// LongestWriteMs is set where a writer runs beside the work.
	LongestWriteMs float64
	// These are set by the rows that judge them.
	SegmentsRead, IndexesRead, GrowthPercent float64
}

func serveTrial(ctx context.Context) error {
	var t trial
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return err
	}
	step := timeCell
	if t.Side != "" {
		side, err := findSide(t.Side)
		if err != nil {
			return err
		} else if step = side.run; t.Prepare {
			step = side.prepare
		}
	}
	if err := step(ctx, &t); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(t.result)
}

// measure times work that does so many operations.
func (t *trial) measure(operations int, work func() error) (err error) {
	if t.Profile != "" {
		var file *os.File
		if file, err = os.Create(t.Profile); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	if err := work(); err != nil {
		return err
	}
	t.result.Rate = float64(operations) / time.Since(start).Seconds()

	var usage syscall.Rusage
	err = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	t.result.PeakMiB = peakMiB(&usage)
	return err
}

func peakMiB(usage *syscall.Rusage) float64 {
	if runtime.GOOS == "darwin" { // which counts bytes, where others count KiB
		return float64(usage.Maxrss) / (1 << 20)
	}
	return float64(usage.Maxrss) / (1 << 10)
}

func checkCount(what string, got int64, want int) error {
	if got != int64(want) {
		return fmt.Errorf("counted %d %s, not %d", got, what, want)
	}
	return nil
}

func checkAtLeast(what string, got int64, want int) error {
	return checkCount(what, min(got, int64(want)), want)
}
