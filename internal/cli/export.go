package cli

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/export"
)

const standardStream = "-"

func (a *app) exportCommand() *cobra.Command {
	var formatName, path string
	command := &cobra.Command{
		Use:   "export [QUERY...]",
		Short: "Write events as NDJSON or CSV, oldest first",
		Long: `Write events as NDJSON or CSV, oldest first. The export holds personal values in
the clear, and a later erasure cannot reach it.

` + queryHelp,
		Example: `  lethe export --format ndjson > all.ndjson
  lethe export person:ana@example.org since:2026-01-01 --format csv -o ana.csv`,
		Annotations: takesQuery,
	}
	command.Flags().StringVar(&formatName, "format", string(export.NDJSON), "the `FORMAT`, ndjson or csv; a FILE named *.csv implies csv")
	command.Flags().StringVarP(&path, "output", "o", standardStream, "write `FILE`, whole or not at all, with mode 0600")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		if !command.Flags().Changed("format") && strings.EqualFold(filepath.Ext(path), ".csv") {
			formatName = string(export.CSV)
		}
		format, err := export.ParseFormat(formatName)
		if err != nil {
			return err
		}
		if path == "" {
			return usagef("-o is empty: give it a file, or leave it out for standard output")
		}
		text, err := queryText(args)
		if err != nil {
			return err
		}
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			defer a.noteExpired(ctx, log)
			return a.export(ctx, log, text, format, path)
		})
	})
	return command
}

func (a *app) export(ctx context.Context, log *lethe.Log, text string, format export.Format, path string) error {
	query := lethe.Query{Text: text, OldestFirst: true}
	if path != standardStream || !a.out.terminal { // a bar would be drawn among the events
		query.Progress = a.messages.Progress("Exporting", display.Events)
	}
	read := reading{app: a}
	write := func(w io.Writer) error {
		_, err := export.Write(w, format, read.skipDamaged(log.Search(ctx, query)))
		a.messages.EndProgress()
		return both(err, read.finish())
	}
	if path == standardStream {
		return write(a.out)
	}
	err := writeWhole(path, write)
	if err == nil {
		a.notef("Exported %s to %s.", display.Count(read.whole, "event"), path)
	} else if read.damaged > 0 {
		a.notef("%s was not written. To keep the events that can be read, export to standard output.", path)
	}
	return err
}
