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

func (a *app) subjectExportCommand() *cobra.Command {
	var formatName, path string
	command := &cobra.Command{
		Use:   "export ALIAS|SUBJECT...",
		Short: "Write all that is held about a person, as JSON or as a page",
		Long: `Write a person's aliases, their events from the database and the archive, and their
rows in projections. Other people's personal values are left out. The page is one
file that loads nothing, written for the person to read.

A later erasure cannot reach the copy.`,
		Example: `  lethe subject export ana@example.org -o ana.html
  lethe subject export u_17 --source billing-api > ana.json`,
	}
	who := takesPerson(command)
	command.Flags().StringVar(&formatName, "format", string(export.JSON), "the `FORMAT`, json or html; a FILE named *.html implies html")
	command.Flags().StringVarP(&path, "output", "o", standardStream, "write `FILE`, whole or not at all, with mode 0600")
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		if extension := strings.ToLower(filepath.Ext(path)); !command.Flags().Changed("format") && (extension == ".html" || extension == ".htm") {
			formatName = string(export.HTML)
		}
		format, err := export.ParsePersonFormat(formatName)
		if err != nil {
			return err
		}
		if path == "" {
			return usagef("-o is empty: give it a file, or leave it out for standard output")
		}
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			person, err := log.ExportPerson(ctx, who(names))
			if err != nil {
				return err
			}
			return a.writePerson(person, format, path)
		})
	})
	return command
}

func (a *app) writePerson(person lethe.PersonExport, format export.Format, path string) (err error) {
	var counts export.PersonCounts
	write := func(w io.Writer) (err error) {
		counts, err = export.WritePerson(w, format, person)
		return err
	}
	if path == standardStream {
		err = write(a.out)
	} else if err = writeWhole(path, write); err == nil {
		a.notef("Exported %s and %s to %s.", display.Count(counts.Events, "event"), display.Count(counts.Rows, "projected row"), path)
	}
	if err == nil && len(person.Doubtful) > 0 {
		a.notef("Left out, because they may be someone else's: %s.", strings.Join(person.Doubtful, " "))
	}
	return err
}
