package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/tree"
)

const standardStream = "-"

func (a *app) exportCommand() *cobra.Command {
	var bundle lethe.BundleOptions
	var checkpoint string
	command := &cobra.Command{
		Use:   "export [QUERY...]",
		Short: "Write events as NDJSON, CSV or a bundle, oldest first",
		Long: `Write events as NDJSON or CSV, oldest first. The export holds personal values in
the clear, and a later erasure cannot reach it.

A bundle holds the events' records, their proofs and a signed checkpoint, for
lethe verify --bundle. Its personal values stay sealed unless you add --disclose.

` + queryHelp,
		Example: `  lethe export --format ndjson > all.ndjson
  lethe export person:ana@example.org since:2026-01-01 --format csv -o ana.csv
  lethe export --format bundle --first 1000 --last 2000 -o audit.bundle`,
		Annotations: takesQuery,
	}
	output, flags := takesOutput(command), command.Flags()
	chosen := takesFormat(command, output, export.NDJSON, export.CSV, export.Bundle)
	flags.BoolVar(&bundle.Disclose, "disclose", false, "let whoever has the bundle read its personal values")
	flags.Int64Var(&bundle.First, "first", 0, "start the bundle at event `SEQ`")
	flags.Int64Var(&bundle.Last, "last", 0, "end the bundle at event `SEQ`")
	flags.StringVar(&checkpoint, "checkpoint", "", "a `FILE` that the auditor kept, which the bundle will prove the log to extend")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		format, err := chosen()
		if err != nil {
			return err
		}
		if format != export.Bundle && slices.ContainsFunc([]string{"disclose", "first", "last", "checkpoint"}, flags.Changed) {
			return usagef("--disclose, --first, --last and --checkpoint are for --format bundle")
		}
		if flags.Changed("checkpoint") {
			kept, err := readCheckpoint(checkpoint)
			if err != nil {
				return err
			}
			if bundle.Extends, err = tree.PeekSize(kept); err != nil {
				return usagef("%s must hold what `lethe checkpoint` prints", checkpoint)
			}
		}
		if bundle.Query, err = queryText(args); err != nil {
			return err
		}
		if !a.showsOutput(*output) {
			bundle.Progress = a.messages.Progress("Exporting", display.Events)
		}
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			defer a.noteExpired(ctx, log)
			if format == export.Bundle {
				return a.exportBundle(ctx, log, bundle, *output)
			}
			return a.export(ctx, log, lethe.Query{Text: bundle.Query, OldestFirst: true, Progress: bundle.Progress}, format, *output)
		})
	})
	return command
}

// takesOutput adds -o.
func takesOutput(command *cobra.Command) *string {
	path := command.Flags().StringP("output", "o", standardStream, "write `FILE`, whole or not at all, with mode 0600")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *path == "" {
			return usagef("-o is empty: give it a file, or leave it out for standard output")
		}
		return nil
	}
	return path
}

// takesFormat adds --format. The first is the default, and the output's extension implies the others.
func takesFormat(command *cobra.Command, path *string, formats ...export.Format) func() (export.Format, error) {
	name := command.Flags().String("format", string(formats[0]), fmt.Sprintf("the `FORMAT`, one of %s; the extension of -o implies it", export.List(formats)))
	return func() (export.Format, error) {
		implied := export.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(*path), ".")))
		if !command.Flags().Changed("format") && slices.Contains(formats, implied) {
			return implied, nil
		}
		return export.ParseFormat(*name, formats...)
	}
}

// showsOutput reports that a progress bar would be drawn among the output.
func (a *app) showsOutput(path string) bool { return path == standardStream && a.out.terminal }

func (a *app) writeOutput(path string, write func(io.Writer) error) error {
	defer a.messages.EndProgress()
	if path == standardStream {
		return write(a.out)
	}
	return writeWhole(path, write)
}

func (a *app) export(ctx context.Context, log *lethe.Log, query lethe.Query, format export.Format, path string) error {
	read := reading{app: a}
	err := a.writeOutput(path, func(w io.Writer) error {
		_, err := export.Write(w, format, read.skipDamaged(log.Search(ctx, query)))
		a.messages.EndProgress()
		return both(err, read.finish())
	})
	switch {
	case path == standardStream:
	case err == nil:
		a.notef("Exported %s to %s.", display.Count(read.whole, "event"), path)
	case read.damaged > 0:
		a.notef("%s was not written. To keep the events that can be read, export to standard output.", path)
	}
	return err
}

func (a *app) exportBundle(ctx context.Context, log *lethe.Log, options lethe.BundleOptions, path string) error {
	var count int64
	err := a.writeOutput(path, func(w io.Writer) (err error) {
		count, err = log.WriteBundle(ctx, w, options)
		return err
	})
	if err == nil && path != standardStream {
		values := "Personal values are sealed."
		if options.Disclose {
			values = "Whoever has it can read their personal values, also after an erasure."
		}
		a.notef("Exported %s to %s. %s", display.Count(count, "event"), path, values)
	}
	return err
}
