package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	_ "time/tzdata" // so that --timezone works on a machine without zone files

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/importer"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) importCommand() *cobra.Command {
	var options importer.Options
	var rulesPath, zone string
	var dryRun bool
	command := &cobra.Command{
		Use:   "import PATH...",
		Short: "Append the events in files, folders or standard input",
		Long: `Append the events in files, in folders, or with - on standard input. A file holds
JSON, NDJSON or CSV, and may be gzipped. The format is found from the records:

  native, lethe (an export), cloudtrail, kubernetes, github, okta, google-cloud,
  google-workspace, m365, entra, cloudevents, retraced, workos, and csv (any CSV
  with columns such as time, action, user, email and ip)

A bad record is reported and the others are imported. Events that the log already
holds are not added again, so a second run finishes a mended or interrupted import.`,
		Example: `  lethe import audit-logs/
  lethe import --dry-run trail.json.gz
  lethe import --rules shop.yaml --timezone Europe/Berlin orders.csv
  tail -n 1000 audit.log | lethe import -`,
		Args: arguments(1, unlimited, "files, folders, or - for standard input"),
	}
	flags := command.Flags()
	flags.StringVar(&options.Format, "format", "", "read the records as `FORMAT` instead of finding it")
	flags.StringVar(&rulesPath, "rules", "", "read the records by the rules in a YAML `FILE`")
	flags.StringVar(&zone, "timezone", "", "the `ZONE` of times that name none, such as UTC, Europe/Berlin or +01:00")
	flags.StringVar((*string)(&options.DateOrder), "date-order", "", "the `ORDER` of a date such as 03/04/2026: dmy or mdy")
	flags.StringVar(&options.Encoding, "encoding", "", "the `NAME` of the text's encoding if it is not Unicode, such as windows-1252")
	flags.BoolVar(&dryRun, "dry-run", false, "show the formats, times, people and fields, and store nothing")
	command.RunE = a.action(func(ctx context.Context, paths []string) (err error) {
		if flags.Changed("format") && options.Format == "" {
			return usagef(`unknown format "": the formats are %s`, strings.Join(importer.Formats(), ", "))
		}
		if flags.Changed("rules") {
			if options.Rules, err = readRules(rulesPath); err != nil {
				return usagef("the rules in %s: %v", rulesPath, err)
			}
		}
		if flags.Changed("timezone") {
			if options.TimeZone, err = importer.ParseTimeZone(zone); err != nil {
				return usagef("%v", err)
			}
		}
		options.Stdin = a.stdin
		options.OnReject = func(rejection importer.Rejection) { a.notef("%s", rejection.String()) }
		options.OnSkip = func(file, reason string) { a.notef("%s: skipped: %s", file, reason) }
		if err := options.Check(paths); err != nil {
			return usagef("%v", err)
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

func readRules(path string) (*importer.Rules, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, importer.MaxRulesBytes+1))
	if err != nil {
		return nil, err
	}
	return importer.ParseRules(text)
}

func (a *app) runImport(ctx context.Context, log *lethe.Log, paths []string, options importer.Options) error {
	options.Progress = a.messages.Progress("Importing", display.Bytes)
	result, err := importer.Import(ctx, log, paths, options)
	if err != nil && result == (importer.Result{}) {
		return err
	}
	// What was stored before a failure stays stored, so it is reported too.
	shown := a.show(result, func(result importer.Result) error {
		var skipped string
		if result.Skipped > 0 {
			skipped = ", " + display.Number(result.Skipped) + " skipped"
		}
		a.out.linef("Appended %s to log %s (%s, %s rejected%s).", display.Count(result.Appended, "event"), a.settings.Log,
			display.Count(result.Duplicates, "duplicate"), display.Number(result.Rejected), skipped)
		return nil
	})
	if err != nil {
		a.notef("The import is not finished. Running it again adds only what is missing.")
	} else if result.Rejected > 0 {
		err = fmt.Errorf("rejected %s: mend the input and import it again, which adds only what is missing", display.Count(result.Rejected, "record"))
	}
	return both(err, shown)
}
