package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// RunOptions adjust a run.
type RunOptions struct {
	// Class, if set, leaves out the participants of other classes.
	Class string
	// Budget is how long the run may take. Give it the interval of the job, so that
	// runs do not pile up. Zero sets no limit.
	Budget time.Duration
	// DryRun counts what is due, and changes nothing. It cannot tell which rows a
	// constraint would refuse.
	DryRun bool
	// AsOf is the time from which cutoffs are taken, if not the present. It lets a
	// run keep to what a dry run showed. It cannot be in the future.
	AsOf time.Time
}

// Report is what a run did. Its More says that the run stopped early.
type Report struct {
	Purged
	// Outcomes has one for each participant with a period, in order.
	Outcomes []Outcome
}

// Outcome is what one participant did in a run.
type Outcome struct {
	Class  string
	Tables []string
	Cutoff time.Time
	Purged
	// Err is why the participant failed, or nil.
	Err error
}

// Run calls each participant in the order of registration, for as long as it has
// more. It goes on after one fails, and the error joins every failure. The report
// is valid also then. Reaching the budget is no error: the next run does the rest.
func (r *Registry) Run(ctx context.Context, options RunOptions) (Report, error) {
	start := r.options.Now()
	switch {
	case options.Class != "" && !slices.Contains(r.Classes(), options.Class):
		return Report{}, fmt.Errorf("no participant has the class %q", options.Class)
	case options.Budget < 0:
		return Report{}, fmt.Errorf("a budget of %s is negative", options.Budget)
	case options.AsOf.After(start):
		return Report{}, errors.New("a sweep cannot be run as of a time in the future")
	case options.AsOf.IsZero():
		options.AsOf = start
	}
	run := run{r.options, options, start}
	limited := ctx
	if options.Budget > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, options.Budget)
		defer cancel()
	}

	var report Report
	var failures []error
	for _, m := range r.members {
		if m.period == Never || options.Class != "" && m.Class != options.Class || options.DryRun && m.Count == nil {
			continue
		}
		outcome := run.sweep(limited, m)
		if outcome.Err != nil {
			failures = append(failures, fmt.Errorf("sweeping %s: %w", strings.Join(m.Tables, ", "), outcome.Err))
		}
		report.add(outcome.Purged)
		report.More = report.More || outcome.More
		report.Outcomes = append(report.Outcomes, outcome)
	}
	if report.More {
		failures = append(failures, ctx.Err())
	}
	return report, errors.Join(failures...)
}

type run struct {
	Options
	RunOptions
	start time.Time
}

func (r run) hasTime(ctx context.Context) bool {
	return ctx.Err() == nil && (r.Budget == 0 || r.Now().Sub(r.start) < r.Budget)
}

func (r run) sweep(ctx context.Context, m *member) Outcome {
	outcome := Outcome{Class: m.Class, Tables: m.Tables, Cutoff: r.AsOf.Add(-max(m.period, 0)), More: true}
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return outcome
	}
	for outcome.More && r.hasTime(ctx) {
		var purged Purged
		var err error
		if r.DryRun {
			purged, err = m.Count(ctx, outcome.Cutoff)
		} else {
			purged, err = m.Purge(ctx, outcome.Cutoff, r.BatchSize)
		}
		outcome.add(purged)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			break // it was cut short, and did not fail
		}
		outcome.Err, outcome.More = err, purged.More && err == nil && !r.DryRun
	}
	return outcome
}
