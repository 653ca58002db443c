package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/sweep"
)

type sweepResult struct {
	sweep.Purged
	DryRun bool         `json:"dry_run"`
	Tables []sweptTable `json:"tables"`
}

type sweptTable struct {
	Table  string    `json:"table"`
	Class  string    `json:"class"`
	Cutoff time.Time `json:"cutoff"`
	sweep.Purged
	Error string `json:"error,omitempty"`
}

func (r *sweepResult) tabulate(w io.Writer, screen int) error {
	deleted, blanked := "DELETED", "BLANKED"
	if r.DryRun {
		deleted, blanked = "TO DELETE", "TO BLANK"
	}
	table := display.NewTable(w, screen, display.Column{Title: "TABLE", Share: 1}, display.Column{Title: "CLASS"}, display.Column{Title: "ENDED BEFORE"},
		display.Column{Title: deleted, Right: true}, display.Column{Title: blanked, Right: true, Optional: true},
		display.Column{Title: "SKIPPED", Right: true}, display.Column{Title: "STATE", Optional: true})
	for _, swept := range r.Tables {
		var blanked, state string
		if r.Blanked > 0 {
			blanked = display.Number(swept.Blanked)
		}
		if swept.Error != "" {
			state = "failed"
		} else if swept.More {
			state = "unfinished"
		}
		err := table.Add(swept.Table, swept.Class, display.Time(swept.Cutoff), display.Number(swept.Deleted), blanked, display.Number(swept.Skipped), state)
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

// changes counts what follows a form of "delete", given that form of "blank".
func (r *sweepResult) changes(blank string) string {
	if r.Blanked == 0 {
		return display.Count(r.Deleted, "row")
	}
	return fmt.Sprintf("%s and %s %s", display.Count(r.Deleted, "row"), blank, display.Number(r.Blanked))
}

func (r *sweepResult) describe(out *output) error {
	err := r.tabulate(out, out.screen)
	switch {
	case len(r.Tables) == 0:
		out.line("Nothing to sweep: no table has a class with a period.")
	case r.DryRun:
		out.linef("Would delete %s. Nothing was changed.", r.changes("blank"))
	default:
		out.linef("Deleted %s.", r.changes("blanked"))
	}
	if refused := r.Skipped - r.Unreadable; refused > 0 {
		out.linef("Skipped %s that a constraint or a lock holds. The next run tries again.", display.Count(refused, "row"))
	}
	if r.More {
		out.line("Stopped before the end. The next run does the rest.")
	}
	return err
}

type coverageResult struct {
	OK       bool           `json:"ok"`
	Coverage sweep.Coverage `json:"coverage"`
	// sweepResult is set if a dry run was asked for too.
	*sweepResult
}

func countFaults(coverage sweep.Coverage) (faults int) {
	for _, finding := range coverage {
		if finding.Fault != "" {
			faults++
		}
	}
	return faults
}

func (a *app) showCoverage(ctx context.Context, registry *sweep.Registry, coverage sweep.Coverage, options sweep.RunOptions) (err error) {
	result := coverageResult{OK: coverage.Err() == nil, Coverage: append(sweep.Coverage{}, coverage...)}
	if options.DryRun {
		result.sweepResult, err = runSweep(ctx, registry, options)
	}
	err = both(err, a.show(result, a.describeCoverage))
	for _, finding := range coverage {
		err = both(err, sweep.Coverage{finding}.Err())
	}
	return err
}

func (a *app) describeCoverage(result coverageResult) error {
	table := a.out.table(display.Column{Title: "TABLE", Share: 1}, display.Column{Title: "COVERED"},
		display.Column{Title: "FATE"}, display.Column{Title: "DETAIL", Share: 1})
	for _, finding := range result.Coverage {
		covered := "yes"
		if finding.Fault != "" {
			covered = "no"
		}
		if err := table.Add(finding.Table, covered, string(finding.Fate), finding.Detail); err != nil {
			return err
		}
	}
	err := table.Flush()
	if result.OK {
		a.out.line("Every table is covered.")
	}
	if err != nil || result.sweepResult == nil {
		return err
	}
	a.out.line("")
	return result.describe(a.out)
}
