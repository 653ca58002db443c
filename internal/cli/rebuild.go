package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) rebuildCommand() *cobra.Command {
	var options lethe.RebuildOptions
	var start string
	command := &cobra.Command{
		Use:   "rebuild [PROJECTION...]",
		Short: "Replay the log into projections",
		Long: `Replace the log's rows in the projections named, or in all, with a replay: the newest
snapshot, then every later event. Appends go on meanwhile, and if it fails, the old
rows stay.

It needs the projections' code, so run it from the application that has them.`,
		Example: `  lethe rebuild
  lethe rebuild members --from-archive`,
	}
	command.Flags().BoolVar(&options.FromArchive, "from-archive", false, "use no snapshot, so that a mended handler also reaches pruned events")
	command.Flags().StringVar(&start, "after-expiry", "", "the `START` of a new version whose events have expired: old-snapshot, or remaining")
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		return a.withLog(ctx, changes, func(log *lethe.Log) error {
			options.Projections, options.Progress = names, a.messages.Progress("Rebuilding", display.Events)
			rebuilt, err := a.rebuild(ctx, log, lethe.AfterExpiry(start), options)
			if err != nil {
				return err
			}
			rebuilt.Projections = append([]string{}, rebuilt.Projections...) // a list for scripts, never null
			return a.show(rebuilt, a.describeRebuilt)
		})
	})
	return command
}

func (a *app) rebuild(ctx context.Context, log *lethe.Log, start lethe.AfterExpiry, options lethe.RebuildOptions) (lethe.Rebuilt, error) {
	if start == "" {
		return log.Rebuild(ctx, options)
	}
	if start == lethe.FromRemaining && !a.yes {
		err := a.canAsk("giving up what came of expired events", "`lethe doctor`")
		if err == nil {
			err = a.confirm(ctx, "Give up the rows that came of expired events, for good?", "nothing was rebuilt")
		}
		if err != nil {
			return lethe.Rebuilt{}, err
		}
	}
	return log.RebuildAfterExpiry(ctx, start, options)
}

func (a *app) describeRebuilt(rebuilt lethe.Rebuilt) error {
	names, events := strings.Join(rebuilt.Projections, ", "), display.Count(rebuilt.Events, "event")
	switch {
	case len(rebuilt.Projections) == 0:
		a.out.linef("Nothing to rebuild: log %s has no projections.", a.settings.Log)
	case rebuilt.Snapshot > 0:
		a.out.linef("Rebuilt %s from the snapshot at event %d and %s after it.", names, rebuilt.Snapshot, events)
	default:
		a.out.linef("Rebuilt %s from %s, with no snapshot.", names, events)
	}
	if len(rebuilt.Dependents) > 0 {
		a.out.linef("Rebuilt too, because a foreign key would have emptied them: %s.", strings.Join(rebuilt.Dependents, ", "))
	}
	if rebuilt.Note != "" {
		a.out.linef("Note: %s.", strings.TrimSuffix(rebuilt.Note, "."))
	}
	return nil
}
