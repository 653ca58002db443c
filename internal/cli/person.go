package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

// foundPerson is a person, whose events may have been out of reach.
type foundPerson struct {
	lethe.Person
	Uncounted bool `json:"uncounted,omitempty"`
}

// findPerson returns the subjects also when counting their events fails, and then
// no counts, because partial ones would mislead.
func findPerson(ctx context.Context, log *lethe.Log, who lethe.Who) (foundPerson, error) {
	person, err := log.Person(ctx, who)
	if err != nil && len(person.Subjects) > 0 && ctx.Err() == nil {
		return foundPerson{lethe.Person{Subjects: person.Subjects, Ambiguity: person.Ambiguity, Doubtful: person.Doubtful, Holds: person.Holds}, true}, err
	}
	return foundPerson{Person: person}, err
}

// findForDestruction only notes a failure to count: destroying a key reads no
// event, so damage must not stand in its way.
func (a *app) findForDestruction(ctx context.Context, log *lethe.Log, who lethe.Who) (foundPerson, error) {
	person, err := findPerson(ctx, log, who)
	if person.Uncounted {
		a.notef("lethe: counting the events: %s", hidePasswords(err.Error()))
		return person, nil
	}
	return person, err
}

// confirmAbout shows a person, and asks about something that cannot be undone.
func (a *app) confirmAbout(ctx context.Context, person foundPerson, question, undone string) error {
	var shown strings.Builder
	if err := describePerson(&shown, person); err != nil {
		return err
	}
	return a.confirm(ctx, shown.String()+"\n"+question+" It cannot be undone.", undone)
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

func describePerson(w io.Writer, person foundPerson) error {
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
	if person.Uncounted {
		add("Their events could not be counted.")
	} else {
		add("Named in %s, %s in the archive.", display.Count(person.Events, "event"), display.Number(person.Archived))
		add("  %-14s  %9s  %9s", "", "LIVE", "ARCHIVED")
		role := func(name string, all, archived int64) {
			add("  %-14s  %9s  %9s", name, display.Number(all-archived), display.Number(archived))
		}
		role("As actor", person.AsActor, person.ArchivedAsActor)
		role("As target", person.AsTarget, person.ArchivedAsTarget)
		role("Only mentioned", person.Mentioned, person.ArchivedMentioned)
	}
	if !person.First.IsZero() {
		add("They run from %s to %s.", display.Time(person.First), display.Time(person.Last))
	}
	if person.Shared > 0 {
		add("In %s a value is shared with others, who lose it too in an erasure: %s", display.Count(person.Shared, "event"), strings.Join(person.SharedWith, " "))
	}
	if len(person.Doubtful) > 0 {
		add("Left out, because they may be someone else's: %s", strings.Join(person.Doubtful, " "))
	}
	if len(person.Holds) > 0 {
		add("An erasure waits for the release of hold %s.", strings.Join(person.Holds, ", "))
	}
	if person.Ambiguity != "" {
		add("This may be more than one person: %s.", person.Ambiguity)
	}
	_, err := io.WriteString(w, escapeLines(lines))
	return err
}

func escapeLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(display.Escape(line) + "\n")
	}
	return text.String()
}
