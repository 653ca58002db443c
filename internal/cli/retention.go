package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/model"
)

func (a *app) retentionCommand() *cobra.Command {
	return parent("retention", "Set or show how long events are kept", a.retentionSetCommand(), a.retentionShowCommand())
}

// periodFlag is a period that may be left out.
type periodFlag struct {
	period lethe.Period
	given  bool
}

func (f *periodFlag) Type() string   { return "PERIOD" }
func (f *periodFlag) String() string { return "" }

func (f *periodFlag) Set(text string) error {
	f.given = true
	return f.period.UnmarshalText([]byte(text))
}

func (f *periodFlag) or(current lethe.Period) lethe.Period {
	if f.given {
		return f.period
	}
	return current
}

func (a *app) retentionSetCommand() *cobra.Command {
	var keep, archiveKeep, contextKeep, lateWindow periodFlag
	command := &cobra.Command{
		Use:   "set",
		Short: "Change the log's policy",
		Long: `Change the periods that are given, and leave the others. A period is a number and
a unit, such as 90d, 12w or 7y, and at least 1d; none clears it.

No event moves or expires until lethe prune is run, or a server next prunes. What has
expired cannot be brought back: lethe prune --dry-run says what would.`,
		Example: `  lethe retention set --keep 90d
  lethe retention set --archive-keep 7y --context-keep 30d`,
		Args: arguments(0, 0, "its periods as flags, such as --keep 90d"),
	}
	command.Flags().Var(&keep, "keep", "how long events stay in the database before a prune archives them")
	command.Flags().Var(&archiveKeep, "archive-keep", "the age at which events are destroyed in the archive too; at least --keep")
	command.Flags().Var(&contextKeep, "context-keep", "the age at which the context and IP addresses of new events are destroyed")
	command.Flags().Var(&lateWindow, "late-window", "how long after an erasure late events about the person are stored redacted")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if !keep.given && !archiveKeep.given && !contextKeep.given && !lateWindow.given {
			return usagef("nothing to set: give --keep, --archive-keep, --context-keep or --late-window")
		}
		change := func(policy *lethe.Retention) {
			policy.Keep, policy.ArchiveKeep = keep.or(policy.Keep), archiveKeep.or(policy.ArchiveKeep)
			policy.ContextKeep, policy.LateWindow = contextKeep.or(policy.ContextKeep), lateWindow.or(policy.LateWindow)
		}
		// What no policy could take must not leave a new store behind.
		loosest := lethe.Retention{Keep: lethe.Day}
		change(&loosest)
		if err := loosest.Check(); err != nil {
			return err
		}
		return a.withLog(ctx, a.createsUnlessOwn(), func(log *lethe.Log) error {
			policy, err := log.UpdateRetention(ctx, change)
			if err != nil {
				return err
			}
			return a.showRetention(policy)
		})
	})
	return command
}

func (a *app) retentionShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Show the log's policy",
		Args:  noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withLog(ctx, reads, func(log *lethe.Log) error {
				policy, err := log.Retention(ctx)
				if err != nil {
					return err
				}
				return a.showRetention(policy)
			})
		}),
	}
}

func (a *app) showRetention(policy lethe.Retention) error {
	// Shown as "none", the default window would seem to be no window.
	policy.LateWindow = cmp.Or(policy.LateWindow, model.DefaultLateWindow)
	return a.show(policy, func(policy lethe.Retention) error {
		effect := "`lethe prune` moves older events to the archive"
		if policy.Keep == 0 {
			effect = "events stay in the database until `lethe retention set --keep`"
		}
		archive, personal := "older events are destroyed, in the archive too", "the context and IP addresses of older events are destroyed"
		if policy.ArchiveKeep == 0 {
			archive = "archived events stay for ever"
		}
		if policy.ContextKeep == 0 {
			personal = "the context and IP addresses stay as long as their events"
		}
		a.out.linef("Keep          %-4s  %s", policy.Keep, a.program.spell(effect))
		a.out.linef("Archive keep  %-4s  %s", policy.ArchiveKeep, archive)
		a.out.linef("Context keep  %-4s  %s", policy.ContextKeep, personal)
		a.out.linef("Late window   %-4s  late events about an erased person are stored redacted", policy.LateWindow)
		return nil
	})
}
