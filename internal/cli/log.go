package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) logCommand() *cobra.Command {
	return parent("log", "Create, list or destroy logs, one for each tenant", a.logCreateCommand(), a.logListCommand(), a.logDestroyCommand())
}

func (a *app) logCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a log, unless it exists",
		Long: `Create a log, unless it exists. Without NAME it is the one that --log names. A name
is up to 64 letters, digits, dots, dashes and underscores.`,
		Example: "  lethe log create acme",
		Args:    arguments(0, 1, "one name"),
	}
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			if command.Flags().Changed("log") && a.settings.Log != args[0] {
				return usagef("NAME and --log name different logs: give one of them")
			}
			a.settings.Log = args[0]
		}
		return a.withLog(ctx, creates, func(log *lethe.Log) error {
			info, err := log.Info(ctx)
			if err != nil {
				return err
			}
			return a.show(info, func(info lethe.LogInfo) error {
				a.out.linef(a.program.spell("Log %s is ready, with %s. Add to it with `lethe import --log %[1]s PATH`."), info.Name, display.Count(info.Events, "event"))
				return nil
			})
		})
	})
	return command
}

func (a *app) logListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the store's logs",
		Args:  noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withStore(ctx, reads, func(store *lethe.Store) error {
				logs, err := store.Logs(ctx)
				if err != nil {
					return err
				}
				return a.show(append([]lethe.LogInfo{}, logs...), a.describeLogs) // a list, never null
			})
		}),
	}
}

func (a *app) describeLogs(logs []lethe.LogInfo) error {
	if len(logs) == 0 {
		a.notef("The store has no logs. Make one with `lethe log create NAME`.")
	}
	table := a.out.table(
		display.Column{Title: "NAME"},
		display.Column{Title: "EVENTS", Right: true},
		display.Column{Title: "ARCHIVED", Right: true},
		display.Column{Title: "EXPIRED", Right: true},
		display.Column{Title: "CREATED"},
	)
	for _, log := range logs {
		if err := table.Add(log.Name, display.Number(log.Events), display.Number(log.Pruned-log.Expired), display.Number(log.Expired), display.Time(log.CreatedAt)); err != nil {
			return err
		}
	}
	return table.Flush()
}
