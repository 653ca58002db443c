package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) pruneCommand() *cobra.Command {
	var options lethe.PruneOptions
	command := &cobra.Command{
		Use:   "prune",
		Short: "Move old events to the archive, and destroy what is past its period",
		Long: `Move the events that are older than the retention period from the database to
signed segments in the archive. Searches, erasures and proofs still reach them.

If the policy has --archive-keep or --context-keep, also destroy what is older than
those, unless a hold keeps it. That cannot be undone.`,
		Args: noArguments,
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would move or expire, and change nothing")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		return a.withLog(ctx, unlessDry(options.DryRun, reads), func(log *lethe.Log) error {
			options.Progress = a.messages.Progress("Pruning", display.Events)
			pruned, err := log.Prune(ctx, options)
			if err != nil && pruned.Pruned == 0 && pruned.Expired == 0 && pruned.ExpiredDays == 0 {
				return err
			}
			// A backlog is several prunes, and those before a failure stand.
			return both(err, a.show(pruned, func(pruned lethe.Pruned) error {
				a.describePruned(pruned, options.DryRun)
				a.describeExpiry(pruned, options.DryRun)
				return nil
			}))
		})
	})
	return command
}

func (a *app) describePruned(pruned lethe.Pruned, dryRun bool) {
	events, segments := display.Count(pruned.Pruned, "event"), display.Count(pruned.Segments, "segment")
	switch {
	case pruned.Pruned == 0 && pruned.Waiting == 0 && pruned.Reason != "":
		a.out.linef("Nothing to prune now: %s.", pruned.Reason)
	case pruned.Pruned == 0:
		a.out.line("Nothing to prune.")
	case dryRun:
		a.out.linef("Would prune %s to %s in the archive. Nothing was changed.", events, segments)
	default:
		a.out.linef("Pruned %s to %s in the archive.", events, segments)
	}
	if pruned.Waiting > 0 {
		a.out.linef("Left %s in the database: %s.", display.Count(pruned.Waiting, "old event"), pruned.Reason)
	}
}

func (a *app) describeExpiry(pruned lethe.Pruned, dryRun bool) {
	verb := "Expired"
	if dryRun {
		verb = "Would expire"
	}
	if pruned.Expired > 0 {
		a.out.linef("%s %s from the archive, for good.", verb, display.Count(pruned.Expired, "event"))
	}
	if pruned.ExpiredSubjects > 0 {
		a.out.linef("%s the keys and aliases of %s that nothing names any more.", verb, display.Count(pruned.ExpiredSubjects, "subject"))
	}
	if pruned.ExpiredDays > 0 {
		a.out.linef("%s the context and IP addresses of %s.", verb, display.Count(pruned.ExpiredDays, "day"))
	}
	if pruned.Kept != "" {
		a.out.linef("Kept past its period: %s.", pruned.Kept)
	}
}
