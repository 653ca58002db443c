package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/settings"
)

const usage = `Shrink the acknowledgements of dead one-time secrets to tombstones, and print a report as JSON.

Usage:
  lethe-gc --dir DIR COMMAND-FILE

The command file has mode 0600, and one of these shapes:
  {"version": 1, "mutation": "gc-1", "page": {"after": "", "limit": 64}}
  {"version": 1, "mutation": "gc-1", "delivery": {"mutation": "install", "kind": "credential", "digest": "…"}}

Flags:
`

// job is what the command line asks for.
type job struct {
	store   lethe.Options
	policy  gc.Policy
	command gc.Command
	dir     string
}

func parse(args []string, stdout io.Writer) (j job, err error) {
	flags := pflag.NewFlagSet("lethe-gc", pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() { fmt.Fprint(stdout, usage, flags.FlagUsages()) }
	flags.StringVar(&j.dir, "dir", "", "the private `DIR` that the secrets were issued to")
	replay := flags.String("replay-period", "1y", "the `PERIOD` to wait after an acknowledgement, from 30d to 10y")
	audit := flags.String("audit-period", "1y", "the `PERIOD` to wait after each related event, from 30d to 10y")
	for _, s := range settings.All {
		if len(s.Commands) == 0 && s.Name != "log" {
			flags.String(s.Name, s.Default, s.Usage+" ($"+s.Variable+")")
		}
	}
	flags.String(settings.ConfigFlag, settings.DefaultFile, "the settings `FILE`")
	if err := flags.Parse(args); err != nil {
		return j, err
	}
	if flags.NArg() != 1 || strings.TrimSpace(j.dir) == "" {
		return j, errors.New("give --dir DIR and one command file")
	}
	given := map[string]string{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
	chosen, err := settings.Load(given, settings.Settings{})
	if err != nil {
		return j, err
	}
	// An error about a path quotes it, and a URL may hold a password.
	if slices.ContainsFunc([]string{flags.Arg(0), j.dir, chosen.Data}, func(path string) bool { return strings.Contains(path, "://") }) {
		return j, errors.New("the command file, --dir and --data are paths: give a URL with --database")
	}
	if j.store, err = storeOptions(chosen); err != nil {
		return j, err
	}
	if j.policy, err = policy(*replay, *audit); err != nil {
		return j, err
	}
	j.command, err = gc.ReadCommand(flags.Arg(0))
	return j, err
}

func storeOptions(chosen settings.Settings) (lethe.Options, error) {
	files, archiveErr := chosen.OpenArchive()
	key, keyErr := chosen.MasterKeySource()
	options := lethe.Options{Dir: chosen.Data, Database: chosen.Database, Archive: files, MasterKey: key}
	return options, cmp.Or(chosen.CheckDatabase(), archiveErr, keyErr)
}

func policy(replayText, auditText string) (gc.Policy, error) {
	replay, replayErr := lethe.ParsePeriod(replayText)
	audit, auditErr := lethe.ParsePeriod(auditText)
	policy := gc.Policy{Replay: time.Duration(replay), Audit: time.Duration(audit)}
	return policy, cmp.Or(replayErr, auditErr, policy.Check())
}
