package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) subjectCommand() *cobra.Command {
	return parent("subject", "See what is held about a person", a.subjectShowCommand())
}

func (a *app) subjectShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show ALIAS|SUBJECT...",
		Short:   "Show a person's subjects, aliases and number of events",
		Example: "  lethe subject show ana@example.org",
	}
	who := takesPerson(command)
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		return a.withLog(ctx, reads, func(log *lethe.Log) error {
			person, err := log.Person(ctx, who(names))
			if err != nil {
				return err
			}
			return show(a, person, func(person lethe.Person) error { return describePerson(a.out, person) })
		})
	})
	return command
}

// takesPerson makes a command's arguments, with --source, name a person.
func takesPerson(command *cobra.Command) func(names []string) lethe.Who {
	command.Args = arguments(1, unlimited, "a person's id, login or e-mail address, or a subject id")
	source := command.Flags().String("source", "", `the `+"`SOURCE`"+` whose id or login is meant; "" is events without one`)
	return func(names []string) lethe.Who {
		if command.Flags().Changed("source") {
			return lethe.Who{Names: names, Source: source}
		}
		return lethe.Who{Names: names}
	}
}

func describePerson(w io.Writer, person lethe.Person) error {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, subject := range person.Subjects {
		add("Subject %s (%s): %s", subject.ID, subject.State, subject.Reason)
		for _, alias := range subject.Aliases {
			if alias.Kind == lethe.AliasAddress {
				add("  %-7s  %s", alias.Kind, alias.Value)
			} else {
				add("  %-7s  %s  (source: %s)", alias.Kind, alias.Value, cmp.Or(alias.Source, `""`))
			}
		}
		add("")
	}
	add("Named in %s: %s as actor, %s as target, %s in the archive.", display.Count(person.Events, "event"),
		display.Number(person.AsActor), display.Number(person.AsTarget), display.Number(person.Archived))
	if !person.First.IsZero() {
		add("They run from %s to %s.", display.Time(person.First), display.Time(person.Last))
	}
	if person.Ambiguity != "" {
		add("This may be more than one person: %s.", person.Ambiguity)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, display.Escape(line)); err != nil {
			return err
		}
	}
	return nil
}
