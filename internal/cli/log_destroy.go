package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/engine"
)

func (a *app) logDestroyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "destroy NAME",
		Short: "Destroy a log, with its keys, events and accounts",
		Long: `Destroy a log's keys, its events in the database and the archive, its rows in
projections and its accounts. Checkpoints and a signed notice stay, and the name is
free again. A hold stops it. If it fails part of the way, run it again.

It shows the log and asks. Without a terminal it needs --yes.`,
		Example: "  lethe log destroy acme",
		// The name is never taken from a setting, which may be an old one.
		Args: arguments(1, 1, "the name of the log"),
	}
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		name := args[0]
		if command.Flags().Changed("log") && a.settings.Log != name {
			return usagef("NAME and --log name different logs: give only NAME")
		}
		if err := both(engine.CheckLogName(name), a.canAsk("destroying a log", "`lethe log list`")); err != nil {
			return err
		}
		return a.withStore(ctx, changes, func(store *lethe.Store) error {
			if err := a.confirmDestruction(ctx, store, name); err != nil {
				return err
			}
			destroyed, err := store.DestroyLog(ctx, name)
			if err != nil {
				return err
			}
			return a.show(destroyed, a.describeDestroyed)
		})
	})
	return command
}

// confirmDestruction does not open the log, which may be half destroyed.
func (a *app) confirmDestruction(ctx context.Context, store *lethe.Store, name string) error {
	if a.yes {
		return nil
	}
	logs, err := store.Logs(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(logs, func(log lethe.LogInfo) bool { return log.Name == name })
	if at < 0 {
		return fmt.Errorf("%w: %q", lethe.ErrNoLog, name)
	}
	return a.confirm(ctx, fmt.Sprintf("Log %s was created at %s. It has %s, %s of them archived.\n\nDestroy it, with all its keys, events, projected rows and accounts? It cannot be undone.",
		name, display.Time(logs[at].CreatedAt), display.Count(logs[at].Events-logs[at].Expired, "event"), display.Number(logs[at].Pruned-logs[at].Expired)), "nothing was destroyed")
}

func (a *app) describeDestroyed(destroyed lethe.Destroyed) error {
	a.out.linef("Destroyed log %s, which had %s.", destroyed.Log, display.Count(destroyed.Events, "event"))
	a.out.line("")
	a.out.linef("Signed notice  %s", destroyed.Notice)
	a.out.linef("Public key     %s", destroyed.PublicKey)
	if destroyed.Kept != "" {
		a.notef("Some files under logs/%s/ are still in the archive: %s. No key opens them. Delete the folders named data there when you can.", destroyed.ID, destroyed.Kept)
	}
	a.notef("Keep the public key: it verifies the notice, and the store no longer has it.")
	return nil
}
