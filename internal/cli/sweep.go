package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/sweep"
)

func (a *app) sweepCommand() *cobra.Command {
	var path string
	var check bool
	var options sweep.RunOptions
	command := &cobra.Command{
		Use:   "sweep --rules FILE",
		Short: "Delete old rows from an application's own tables",
		Long: `Delete the rows whose time is over from an application's SQLite or PostgreSQL
database, in short batches. It needs no store. The rules name the database:

  database: sqlite:app.db        # or postgres://…
  classes:
    security: 30d
  tables:
    sessions: {class: security, ends_at: [expires_at, revoked_at]}
    devices: {goes_with: sessions}
    teams: {exempt: "structure, never deleted by time"}

A table with a class may also have or_else, unit, where and blank.

It shows what it would delete and asks. Without a terminal it needs --yes.`,
		Example: `  lethe sweep --rules sweep.yaml --check
  lethe sweep --rules sweep.yaml --dry-run
  lethe sweep --rules sweep.yaml --budget 1h --yes`,
		Args: noArguments,
	}
	command.Flags().StringVar(&path, "rules", "", "the rules `FILE`")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "count what is due, and change nothing")
	command.Flags().BoolVar(&check, "check", false, "name the tables that the rules do not cover, and change nothing")
	command.Flags().DurationVar(&options.Budget, "budget", 0, "stop after this `TIME`, such as 10m, and leave the rest to the next run")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		switch {
		case path == "":
			return usagef("sweep needs --rules FILE")
		case command.Flags().Changed("database"):
			return usagef("--database names a store: the database to sweep is named in the rules")
		case options.Budget < 0:
			return usagef("--budget cannot be negative")
		}
		rules, err := readSweepRules(path)
		if err != nil {
			return err
		}
		changes := !check && !options.DryRun
		if err := a.canAsk("a sweep", "--dry-run"); err != nil && changes {
			return err
		}
		if rules.db.DB, err = rules.connect(ctx, changes); err != nil {
			return err
		}
		defer rules.db.DB.Close()
		coverage, err := rules.registry.Check(ctx, rules.db, sweep.CheckOptions{})
		if err != nil {
			return err
		}
		if check {
			return a.showCoverage(ctx, rules.registry, coverage, options)
		}
		return a.sweep(ctx, rules, coverage, options)
	})
	return command
}

func (a *app) sweep(ctx context.Context, rules *sweepRules, coverage sweep.Coverage, options sweep.RunOptions) error {
	// One of the two claims may be an exemption, which the other would overrule.
	if i := slices.IndexFunc(coverage, func(f sweep.Finding) bool { return f.Fate == sweep.Contested }); i >= 0 {
		return fmt.Errorf("table %s: %s; nothing was deleted", coverage[i].Table, coverage[i].Fault)
	}
	if !a.yes && !options.DryRun {
		// The cutoffs that are agreed to stay, however late the answer comes.
		options.AsOf = time.Now()
		if err := a.confirmSweep(ctx, rules, options.AsOf); err != nil {
			return err
		}
	}
	swept, failed := runSweep(ctx, rules.registry, options)
	err := both(failed, a.show(swept, func(swept *sweepResult) error { return swept.describe(a.out) }))
	for _, table := range swept.Tables {
		if table.Unreadable > 0 {
			a.notef("Kept %s of %s whose time cannot be read. A time is text such as 2026-03-01T09:30:00Z, or a number in the rule's unit.",
				display.Count(table.Unreadable, "row"), table.Table)
		}
	}
	if faults := countFaults(coverage); faults > 0 {
		a.notef("The rules do not cover %s. Add --check to see why.", display.Count(faults, "table"))
	}
	return err
}

func (a *app) confirmSweep(ctx context.Context, rules *sweepRules, asOf time.Time) error {
	// A rule that fails is shown as failed here, and is reported by the run.
	due, _ := runSweep(ctx, rules.registry, sweep.RunOptions{DryRun: true, AsOf: asOf})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var shown strings.Builder
	if err := due.tabulate(&shown, 0); err != nil {
		return err
	}
	question := display.Escape(fmt.Sprintf("Delete %s in %s?", due.changes("blank"), rules.shown))
	return a.confirm(ctx, shown.String()+"\n"+question+" It cannot be undone.", "nothing was deleted")
}

// runSweep returns each failure by itself, so that each gets its own message.
func runSweep(ctx context.Context, registry *sweep.Registry, options sweep.RunOptions) (*sweepResult, error) {
	report, err := registry.Run(ctx, options)
	result := &sweepResult{Purged: report.Purged, DryRun: options.DryRun, Tables: []sweptTable{}}
	for _, outcome := range report.Outcomes {
		table := sweptTable{Table: outcome.Tables[0], Class: outcome.Class, Cutoff: outcome.Cutoff.UTC(), Purged: outcome.Purged}
		if outcome.Err != nil {
			table.Error = outcome.Err.Error()
		}
		result.Tables = append(result.Tables, table)
	}
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		err = failures(joined.Unwrap())
	}
	return result, err
}
