package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) doctorCommand() *cobra.Command {
	var options lethe.DoctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Report the log's health, and how to mend what is wrong",
		Long: `Try every key, and compare the database with the archive and the projections with
the events. Each finding comes with its fix, and a critical one makes the exit code 1.

Nothing is changed without --repair.`,
		Example: `  lethe doctor
  lethe doctor --repair`,
		Args: noArguments,
	}
	command.Flags().BoolVar(&options.Repair, "repair", false,
		"first destroy erased keys that came back, finish pending erasures, catch projections up, and delete accounts whose rows were changed")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		checked := false
		err := a.withLog(ctx, unlessDry(!options.Repair, reads), func(log *lethe.Log) error {
			health, err := log.Doctor(ctx, options)
			if err != nil {
				return err
			}
			checked = true
			return a.showHealth(health, true)
		})
		if checked {
			return err
		}
		if finding, ok := a.findingOf(err); ok {
			return a.showHealth(lethe.Health{Log: a.settings.Log, CheckedAt: time.Now().UTC(), Findings: []lethe.Finding{finding}}, false)
		}
		return err
	})
	return command
}

// findingOf turns a fault that keeps the log from opening into what doctor is
// asked to report.
func (a *app) findingOf(err error) (finding lethe.Finding, ok bool) {
	finding = lethe.Finding{Severity: lethe.SeverityCritical, Message: hidePasswords(err.Error())}
	switch {
	case errors.Is(err, lethe.ErrBehindArchive):
		finding.Code, finding.Fix = "behind_archive", "restore a newer copy of the database if there is one, and then: lethe recover"
	case errors.Is(err, lethe.ErrDamaged):
		finding.Code, finding.Fix = "damaged", "lethe verify --log "+a.settings.Log
	}
	return finding, finding.Code != ""
}

// showHealth leaves out the figures of a log that did not open.
func (a *app) showHealth(health lethe.Health, opened bool) error {
	health.Findings = append([]lethe.Finding{}, health.Findings...) // a list for scripts, never null
	shown := a.show(health, func(health lethe.Health) error {
		a.out.linef("Log                %s", health.Log)
		if opened {
			a.describeFigures(health)
		}
		a.describeFindings(health)
		return nil
	})
	if health.OK {
		return shown
	}
	critical := 0
	for _, finding := range health.Findings {
		if finding.Severity == lethe.SeverityCritical {
			critical++
		}
	}
	return both(fmt.Errorf("the log is not healthy: %s", display.Count(critical, "critical finding")), shown)
}

func (a *app) describeFigures(health lethe.Health) {
	when := func(t time.Time) string {
		return fmt.Sprintf("%s ago (%s)", display.Age(health.CheckedAt.Sub(t)), display.Time(t))
	}
	oldest, prune, checkpoint := "none", "none", "none"
	if !health.OldestLive.IsZero() {
		oldest = when(health.OldestLive)
	}
	if health.Pruned > 0 {
		prune = fmt.Sprintf("through event %d", health.Pruned)
	}
	if !health.PrunedAt.IsZero() {
		prune += ", " + when(health.PrunedAt)
	}
	if health.Expired > 0 {
		prune += fmt.Sprintf("; events up to %d have expired", health.Expired)
	}
	if health.Checkpoint > 0 {
		checkpoint = fmt.Sprintf("at event %d", health.Checkpoint)
	}
	if !health.CheckpointAt.IsZero() {
		checkpoint = fmt.Sprintf("at event %d, %s", health.Checkpoint, when(health.CheckpointAt))
	}
	a.out.linef("Events             %s", display.Number(health.Events))
	a.out.linef("Oldest live event  %s", oldest)
	a.out.linef("Retention period   %s", health.Keep)
	a.out.linef("Last prune         %s", prune)
	a.out.linef("Newest checkpoint  %s", checkpoint)
}

func (a *app) describeFindings(health lethe.Health) {
	if len(health.Repaired) > 0 {
		a.out.line("")
	}
	for _, repair := range health.Repaired {
		a.out.linef("REPAIRED  %s", repair)
	}
	for _, finding := range health.Findings {
		a.out.line("")
		a.out.linef("%-8s  %s", strings.ToUpper(string(finding.Severity)), finding.Message)
		if len(finding.Subjects) > 0 {
			a.out.linef("          Subjects: %s", strings.Join(finding.Subjects, " "))
		}
		if finding.Fix != "" {
			a.out.linef("          Fix: %s", a.program.spell(finding.Fix))
		}
	}
	if health.OK {
		a.out.line("")
		a.out.line("OK: nothing is critical.")
	}
}
