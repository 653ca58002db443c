package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/backup"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/settings"
)

func (a *app) restoreCommands() []*cobra.Command {
	return []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.recoverCommand(), a.masterKeyCommand(), a.signingKeyCommand()}
}

func (a *app) backupCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "backup -o FILE",
		Short: "Write a consistent copy of the database, while the store is in use",
		Long: `Write every log's events, keys and accounts to one file, which restores into SQLite or
PostgreSQL. It is encrypted, and only today's master key opens it. Keep that key and the
archive too: the file holds neither.`,
		Example: "  lethe backup -o monday.backup",
		Args:    noArguments,
	}
	command.Flags().StringVarP(&path, "output", "o", "", "the `FILE` to make, or an earlier backup to replace")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := checkBackupPath(path); err != nil {
			return err
		}
		return a.withStore(ctx, changes, func(store *lethe.Store) error {
			var made lethe.Backup
			err := writeWhole(path, func(file io.Writer) (err error) {
				made, err = store.Backup(ctx, file, lethe.BackupOptions{Progress: a.messages.Progress("Backing up", display.Events)})
				return err
			})
			if err != nil {
				return err
			}
			return a.show(made, func(made lethe.Backup) error {
				a.out.linef("Backed up %s with %s to %s.", display.Count(made.Logs, "log"), display.Count(made.Events, "event"), path)
				a.out.linef("Restoring it takes the archive, and the master key %s.", made.MasterKey)
				return nil
			})
		})
	})
	return command
}

// checkBackupPath keeps a slip from writing over the database or the master key.
func checkBackupPath(path string) error {
	if path == "" || path == "-" {
		return usagef("backup takes -o and the path of a file")
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // writing says what is wrong
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(backup.Start))))
	if err == nil && string(start) != backup.Start {
		return usagef("%s exists and is not a backup, so it is not replaced", path)
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the database, and recover",
		Long: `Check a backup, put it in the database, and bring it in line with the archive as
lethe recover does. The database must be empty or hold the same store, which is replaced.
Events since the backup that are not in a segment are lost for good.

It shows what it would undo and asks. Without a terminal it needs --yes.`,
		Example: `  lethe restore monday.backup --dry-run
  lethe restore monday.backup --database postgres://lethe@db/lethe`,
		Args: arguments(1, 1, "the path of a backup"),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check the backup, show what it would undo, and change nothing")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := a.canAsk("a restore", "--dry-run"); err != nil && !dryRun {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		return a.restore(ctx, file, dryRun)
	})
	return command
}

func (a *app) restore(ctx context.Context, file io.ReadSeeker, dryRun bool) error {
	store, err := a.storeOptions()
	if err == nil && !dryRun {
		err = settings.CheckOwner(a.localParts()...)
	}
	if err != nil {
		return err
	}
	if dryRun || !a.yes {
		planned, err := lethe.Restore(ctx, store, file, lethe.RestoreOptions{DryRun: true})
		if err != nil {
			return err
		} else if dryRun {
			return a.show(planned, func(planned lethe.Restored) error {
				describeRestore(a.out.linef, planned)
				a.out.line("Nothing was changed.")
				return nil
			})
		}
		describeRestore(a.notef, planned)
		if err := a.confirm(ctx, "Restore it?", "nothing was restored"); err != nil {
			return err
		}
	}
	restored, err := lethe.Restore(ctx, store, file, lethe.RestoreOptions{Progress: a.messages.Progress("Restoring", display.Events)})
	if !restored.Done {
		return err
	}
	return both(err, a.show(restored, func(restored lethe.Restored) error {
		a.out.linef("Restored %s with %s, as of %s.", display.Count(restored.Logs, "log"), display.Count(restored.Events, "event"), display.Time(restored.CreatedAt))
		a.describeRecovered(restored.Recoveries)
		if len(restored.Unbuilt) > 0 {
			a.notef("These projections are filled when the application that has them next runs: %s.", strings.Join(restored.Unbuilt, ", "))
		}
		return nil
	}))
}

// printer writes a line of a result, or of what comes before a question.
type printer func(format string, args ...any)

func describeRestore(linef printer, r lethe.Restored) {
	linef("The backup is whole. It has %s with %s, as of %s.", display.Count(r.Logs, "log"), display.Count(r.Events, "event"), display.Time(r.CreatedAt))
	if r.Replaces {
		linef("It would replace what the database holds.")
	}
	for _, log := range r.Behind {
		if log.Gone {
			linef("Log %s is newer than the backup. All of it would be lost.", log.Log)
		} else {
			linef("Log %s has had %s since. Those that are not in a segment would be lost.", log.Log, display.Count(log.Newest-log.Events, "event"))
		}
	}
	if len(r.Behind) > 0 && !r.Replaces {
		linef("Any other database that uses this archive would then refuse service.")
	}
}
