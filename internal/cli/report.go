package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/report"
)

func (a *app) reportCommand() *cobra.Command {
	var since, until string
	command := &cobra.Command{
		Use:   "report",
		Short: "Write an HTML page about a period, for an auditor",
		Long: `Verify the log, and write one self-contained HTML page with the result and, for a
period, the policy and its changes, prunes, erasures, holds and who read personal data.
The page holds nothing personal. If verification fails, the page says so and the exit
code is 1.`,
		Example: "  lethe report --since 2026-01-01 --until 2026-04-01 -o q1.html",
		Args:    noArguments,
	}
	command.Flags().StringVar(&since, "since", "", "the period's start: a `DATE`, a time, or a period ago such as 90d")
	command.Flags().StringVar(&until, "until", "", "the first `DATE` or time after the period")
	output, trust := takesOutput(command), a.takesTrust(command, "Verifying")
	command.RunE = a.action(func(ctx context.Context, _ []string) (err error) {
		var options report.Options
		if options.Since, err = query.ParseBound("--since", since, time.Now()); err != nil {
			return err
		}
		if options.Until, err = query.ParseBound("--until", until, time.Now()); err != nil {
			return err
		}
		if options.Verify, err = trust(); err != nil {
			return err
		}
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			var verified lethe.Report
			err := a.writeOutput(*output, func(w io.Writer) (err error) {
				verified, err = report.Write(ctx, w, log, options)
				return err
			})
			if err != nil {
				return err
			}
			if *output != standardStream {
				a.notef("Wrote the report to %s.", *output)
			}
			return failureOf(verified)
		})
	})
	return command
}
