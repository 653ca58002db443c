package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) searchCommand() *cobra.Command {
	var query lethe.Query
	var follow bool
	command := &cobra.Command{
		Use:   "search [QUERY...]",
		Short: "Find events, newest first",
		Long:  "Find events in the database and the archive, newest first.\n\n" + queryHelp,
		Example: `  lethe search actor:bob since:7d
  lethe search 'action:member.*' -outcome:success --limit 0 --json
  lethe search outcome:failure --follow`,
		Annotations: takesQuery,
	}
	command.Flags().IntVar(&query.Limit, "limit", 50, "show at most `N` events; 0 is all")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "show the newest events oldest first, then wait for more")
	command.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		if query.Limit < 0 {
			return usagef("--limit takes a number of events, or 0 for all")
		}
		if query.Text, err = queryText(args); err != nil {
			return err
		}
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			list := a.newEventList()
			if follow {
				err := list.follow(ctx, log, query)
				if errors.Is(err, context.Canceled) {
					err = nil // a signal is how following ends
				}
				return both(err, list.finish())
			}
			err := list.print(log.Search(ctx, query), false)
			if err == nil && !a.settings.JSON {
				a.explainExtent(query, list.whole+list.damaged, command.Flags().Changed("limit"))
			}
			if err = both(err, list.finish()); err == nil && (query.Limit == 0 || list.whole < int64(query.Limit)) {
				a.noteExpired(ctx, log)
			}
			return err
		})
	})
	return command
}

// noteExpired says that a read which reached the start of the log has not seen all that it ever had.
func (a *app) noteExpired(ctx context.Context, log *lethe.Log) {
	if info, _ := log.Info(ctx); info.Expired > 0 {
		a.notef("Events up to %d have expired, and can no longer be found.", info.Expired)
	}
}

func (a *app) explainExtent(query lethe.Query, found int64, limitGiven bool) {
	switch {
	case found == 0 && strings.TrimSpace(query.Text) == "":
		a.notef("The log is empty. Add events with `lethe import PATH`.")
	case found == 0:
		a.notef("No events match. Try fewer terms; `lethe search --help` explains them.")
	case found == int64(query.Limit) && !limitGiven:
		a.notef("These are the newest %s. Add --limit 0 for all.", display.Count(found, "event"))
	}
}

// follow prints the newest events oldest first, and then each new one.
func (l *eventList) follow(ctx context.Context, log *lethe.Log, query lethe.Query) error {
	start, err := cursorBeforeNewest(ctx, log, query)
	if err != nil {
		return err
	}
	l.cursor = start
	if err := l.print(log.Search(ctx, lethe.Query{Text: query.Text, Cursor: start, OldestFirst: true}), false); err != nil {
		return err
	}
	if l.whole == 0 && !l.app.settings.JSON {
		l.app.notef("No events match yet. Waiting for new ones; Ctrl-C ends.")
	}
	return l.print(log.Search(ctx, lethe.Query{Text: query.Text, Cursor: l.cursor, Follow: true}), true)
}

// cursorBeforeNewest finds where the newest query.Limit events start, so that
// they need not be held to be reversed. Empty is the start of the log.
func cursorBeforeNewest(ctx context.Context, log *lethe.Log, query lethe.Query) (string, error) {
	if query.Limit == 0 {
		return "", nil
	}
	seen := 0
	for event, err := range log.Search(ctx, lethe.Query{Text: query.Text}) {
		if err != nil && event.Seq == 0 {
			return "", err
		}
		if seen++; seen > query.Limit {
			return event.Cursor, nil
		}
	}
	return "", nil
}
