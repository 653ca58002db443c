package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lethe/lethe/internal/query"
)

const queryHelp = `A query is terms that must all match. -term negates, a,b is OR, * is a wildcard,
and double quotes keep spaces and make * and , literal.

  actor:bob  target:p_9  person:ana@example.org   who or what; person is any role
  action:member.*  outcome:failure  id:7f3c9a  source:billing-api  stream:team/t_1
  data.to:admin  context.ip:203.0.113.*           a value at a path
  since:2026-01-01  until:7d                      a date, a time or a period ago
  billing                                         a word in any readable value`

// queryText joins a query's terms. Checking it needs no store, so wrong usage is
// reported first.
func queryText(terms []string) (string, error) {
	text := strings.Join(terms, " ")
	_, err := query.Parse(text, time.Now())
	return text, err
}

// queryAnnotation marks a command whose arguments are a query.
const queryAnnotation = "query"

var takesQuery = map[string]string{queryAnnotation: ""}

// separateQuery moves a query's terms behind "--", so that a negated one, such
// as -outcome:failure, is not read as flags. It also returns the command meant.
func separateQuery(root *cobra.Command, args []string) (*cobra.Command, []string, error) {
	command, rest, _ := root.Find(args) // Execute reports an unknown command
	if _, ok := command.Annotations[queryAnnotation]; !ok {
		return command, args, nil
	}
	command.InitDefaultHelpFlag() // also merges in the root's flags
	flags := command.Flags()
	separated := strings.Fields(strings.TrimPrefix(command.CommandPath(), root.CommandPath()))
	var terms []string
	for len(rest) > 0 {
		arg := rest[0]
		rest = rest[1:]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		var flag *pflag.Flag
		switch {
		case arg == "--":
			terms, rest = append(terms, rest...), nil
			continue
		case strings.HasPrefix(arg, "--"):
			flag = flags.Lookup(name)
		case strings.HasPrefix(arg, "-") && len(name) == 1:
			flag = flags.ShorthandLookup(name)
		case strings.HasPrefix(arg, "-") && flags.Lookup(name) != nil:
			return command, nil, usagef("write --%s for the flag, or put -- before -%[1]s to negate the word", name)
		default:
			terms = append(terms, arg)
			continue
		}
		separated = append(separated, arg)
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			if len(rest) == 0 {
				return command, nil, usagef("flag needs an argument: %s", arg)
			}
			separated, rest = append(separated, rest[0]), rest[1:]
		}
	}
	return command, slices.Concat(separated, []string{"--"}, terms), nil
}
