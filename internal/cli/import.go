package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) importCommand() *cobra.Command {
	var format string
	var dryRun bool
	formats := strings.Join(importer.Formats(), ", ")
	command := &cobra.Command{
		Use:   "import PATH...",
		Short: "Append the events in files, folders or standard input",
		Long: `Append the events in files, in folders, or with - on standard input. A file holds
NDJSON or a JSON array, and may be gzipped.

A bad record is reported and the others are imported. Events that the log already
holds are not added again, so a second run finishes a mended or interrupted import.`,
		Example: `  lethe import audit-logs/
  lethe import --dry-run trail.json.gz
  tail -n 1000 audit.log | lethe import -`,
		Args: arguments(1, unlimited, "files, folders, or - for standard input"),
	}
	command.Flags().StringVar(&format, "format", "", "read the records as `FORMAT` instead of finding it: "+formats)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check the records and store nothing")
	command.RunE = a.action(func(ctx context.Context, paths []string) error {
		if command.Flags().Changed("format") && !slices.Contains(importer.Formats(), format) {
			return usagef("unknown format %q: the formats are %s", format, formats)
		}
		if err := importer.CheckPaths(paths); err != nil {
			return usagef("%v", err)
		}
		options := importer.Options{
			Format:   format,
			Stdin:    a.stdin,
			OnReject: func(rejection importer.Rejection) { a.notef("%s", rejection.String()) },
			OnSkip:   func(file, reason string) { a.notef("%s: skipped: %s", file, reason) },
		}
		if dryRun {
			return a.previewImport(ctx, paths, options)
		}
		return a.withLog(ctx, creates, func(log *lethe.Log) error {
			return a.runImport(ctx, log, paths, options)
		})
	})
	return command
}

func (a *app) runImport(ctx context.Context, log *lethe.Log, paths []string, options importer.Options) error {
	options.Progress = a.messages.Progress("Importing", display.Bytes)
	result, err := importer.Import(ctx, log, paths, options)
	if err != nil && result == (importer.Result{}) {
		return err
	}
	// What was stored before a failure stays stored, so it is reported too.
	shown := show(a, result, func(result importer.Result) error {
		a.out.linef("Appended %s to log %s (%s, %s rejected).", display.Count(result.Appended, "event"), a.settings.Log,
			display.Count(result.Duplicates, "duplicate"), display.Number(result.Rejected))
		return nil
	})
	if err != nil {
		a.notef("The import is not finished. Running it again adds only what is missing.")
	} else if result.Rejected > 0 {
		err = fmt.Errorf("rejected %s: mend the input and import it again, which adds only what is missing", display.Count(result.Rejected, "record"))
	}
	return both(err, shown)
}

func (a *app) previewImport(ctx context.Context, paths []string, options importer.Options) error {
	options.Progress = a.messages.Progress("Checking", display.Bytes)
	preview, err := importer.DryRun(ctx, paths, options)
	if err != nil {
		return err
	}
	shown := show(a, preview, func(preview importer.Preview) error {
		a.out.linef("Would import %s and reject %s. Nothing was stored.",
			display.Count(preview.Events, "event"), display.Count(preview.Rejected, "record"))
		if !preview.First.IsZero() {
			a.out.linef("They run from %s to %s.", display.Time(preview.First), display.Time(preview.Last))
		}
		for _, format := range slices.Sorted(maps.Keys(preview.Formats)) {
			a.out.linef("  %s: %s", format, display.Count(preview.Formats[format], "event"))
		}
		return nil
	})
	if preview.Rejected > 0 {
		err = fmt.Errorf("%s would be rejected", display.Count(preview.Rejected, "record"))
	}
	return both(err, shown)
}
