package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/export"
)

func (a *app) readCommand() *cobra.Command {
	var bundle string
	var archiveOnly bool
	command := &cobra.Command{
		Use:   "read --bundle FILE | --archive-only",
		Short: "Read the events of a bundle or an archive, with no store",
		Long: `Write the events of a bundle, or of the archive, in order, as NDJSON or CSV. Neither the
database nor the master key is needed. No event is written before it has been checked
as lethe verify would, and the first fault ends the output with exit code 1.
A value that is sealed reads [sealed], unless the bundle discloses it.`,
		Example: `  lethe read --bundle q1.bundle --public-key lethe.pub -o q1.csv
  lethe read --archive-only --archive /mnt/audit --public-key lethe.pub`,
		Args: noArguments,
	}
	command.Flags().StringVar(&bundle, "bundle", "", "read the bundle in `FILE`")
	command.Flags().BoolVar(&archiveOnly, "archive-only", false, "read the archive")
	command.MarkFlagsOneRequired("bundle", "archive-only")
	command.MarkFlagsMutuallyExclusive("bundle", "archive-only")
	output, trust := takesOutput(command), a.takesTrust(command, "Reading")
	chosen := takesFormat(command, output, export.NDJSON, export.CSV)
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		format, err := chosen()
		if err != nil {
			return err
		}
		options, err := trust()
		if err != nil {
			return err
		}
		if a.showsOutput(*output) {
			options.Progress = nil
		}
		if archiveOnly {
			files, err := a.archiveWithKey(ctx, &options)
			if err != nil {
				return err
			}
			return a.writeChecked(*output, format, a.noteMissingStart(lethe.ReadArchive(ctx, files, options)))
		}
		file, err := openBundle(bundle)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := file.Seek(0, io.SeekCurrent); err != nil {
			return usagef("a bundle is checked before it is read, so it must be a file and not a pipe")
		}
		if options.AcceptOwnKey {
			a.notef("%s", ownKeyWarning("bundle"))
		}
		return a.writeChecked(*output, format, lethe.ReadBundle(ctx, file, options))
	})
	return command
}

func (a *app) noteMissingStart(all events) events {
	return func(yield func(lethe.StoredEvent, error) bool) {
		isFirst := true
		for event, err := range all {
			if isFirst && event.Seq > 1 {
				a.notef("Events up to %s have expired.", display.Number(event.Seq-1))
			}
			if isFirst = false; !yield(event, err) {
				return
			}
		}
	}
}

func (a *app) writeChecked(path string, format export.Format, all events) error {
	var count int64
	err := a.writeOutput(path, func(w io.Writer) (err error) {
		count, err = export.Write(w, format, all)
		return err
	})
	if fault, ok := errors.AsType[*lethe.Fault](err); ok {
		return errors.New("verification failed: " + fault.Error()) // the next step for a damaged store does not apply
	}
	if err == nil && (path != standardStream || count == 0) {
		a.notef("Read %s.", display.Count(count, "event"))
	}
	return err
}
