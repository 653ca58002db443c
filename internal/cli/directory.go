package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) directoryCommands() []*cobra.Command {
	return []*cobra.Command{a.userCommand(), a.groupCommand(), a.providerCommand(), a.directoryCommand()}
}

func withDirectory(options lethe.Options) lethe.Options { return directory.With(options) }

// withUsers never opens the store read-only, which would not make the directory's tables
// in one that an application has made.
func (a *app) withUsers(ctx context.Context, mode access, work func(*directory.Directory) error) error {
	return a.withLog(ctx, max(mode, changes), func(log *lethe.Log) error { return work(directory.Of(log)) })
}

// inDirectory makes the RunE of a command that works on a log that exists, and shows a result.
func (a *app) inDirectory[Result any](work func(context.Context, *directory.Directory, []string) (Result, error), forPeople func(Result) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		return a.withUsers(ctx, changes, func(users *directory.Directory) error {
			result, err := work(ctx, users, args)
			if err != nil {
				return err
			}
			return a.show(result, forPeople)
		})
	})
}

// allPages reads a list to its end.
func allPages[T any](id func(T) string, read func(directory.Page) ([]T, error)) ([]T, error) {
	all := []T{}
	for page := (directory.Page{Limit: 1000}); ; page.After = id(all[len(all)-1]) {
		items, err := read(page)
		if all = append(all, items...); err != nil || len(items) < page.Limit {
			return all, err
		}
	}
}

// tabulate returns what prints a list for people, or a note if it is empty.
func (a *app) tabulate[T any](none string, cells func(T) []string, titles ...string) func([]T) error {
	return func(items []T) error {
		if len(items) == 0 {
			a.notef("%s", a.program.spell(none))
		}
		columns := make([]display.Column, len(titles))
		for i, title := range titles {
			if columns[i].Title = title; title == "NAME" {
				columns[i].Share = 1
			}
		}
		table := a.out.table(columns...)
		for _, item := range items {
			if err := table.Add(cells(item)...); err != nil {
				return err
			}
		}
		return table.Flush()
	}
}

// given returns a flag's value if the flag was given, and otherwise nil.
func given[T any](command *cobra.Command, flag string, value T) *T {
	if command.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func (a *app) directoryCommand() *cobra.Command {
	describe := func(policy directory.Policy) error {
		a.out.linef("Erase disabled users after  %s", policy.EraseDisabledAfter)
		return nil
	}
	return parent("directory", "Set when disabled users are erased, and see how far agents have come", a.directorySetCommand(describe), &cobra.Command{
		Use: "show", Short: "Show the directory's policy", Args: noArguments,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, _ []string) (directory.Policy, error) {
			return users.Policy(ctx)
		}, describe),
	}, &cobra.Command{
		Use: "agents", Short: "List the agents that follow users' accounts", Args: noArguments,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, _ []string) ([]directory.Agent, error) {
			return users.Agents(ctx)
		}, a.tabulate("No agent has acknowledged the feed.", func(agent directory.Agent) []string {
			return []string{agent.Name, display.Time(agent.AcknowledgedAt), strconv.FormatInt(agent.Behind, 10)}
		}, "NAME", "ACKNOWLEDGED", "BEHIND")),
	})
}

func (a *app) directorySetCommand(describe func(directory.Policy) error) *cobra.Command {
	const flag = "erase-disabled-after"
	var after periodFlag
	command := &cobra.Command{
		Use:   "set --erase-disabled-after PERIOD",
		Short: "Erase users who stay disabled, for a provider that never deletes",
		Long: `Have the server delete, and so erase, each user who has been disabled for a period.
It is off by default, and none turns it off again.

It also counts for users who are disabled already. If that would erase anyone in the
server's next round, it says how many and asks. Without a terminal it then needs --yes.`,
		Example: `  lethe directory set --erase-disabled-after 30d`,
		Args:    noArguments,
	}
	command.Flags().Var(&after, flag, "how long a user stays disabled, such as 30d, or none")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		policy := directory.Policy{EraseDisabledAfter: after.period}
		if !command.Flags().Changed(flag) {
			return usagef("give --erase-disabled-after a period, such as 30d, or none")
		} else if err := policy.Check(); err != nil {
			return err
		}
		return a.withLog(ctx, creates, func(log *lethe.Log) error {
			if err := a.confirmPolicy(ctx, log, policy); err != nil {
				return err
			}
			if err := directory.Of(log).SetPolicy(ctx, policy); err != nil {
				return err
			}
			return a.show(policy, describe)
		})
	})
	return command
}

func (a *app) confirmPolicy(ctx context.Context, log *lethe.Log, policy directory.Policy) error {
	if a.yes || policy.EraseDisabledAfter == 0 {
		return nil
	}
	disabled, err := listUsers(ctx, directory.Of(log), directory.Disabled)
	due := 0
	for _, user := range disabled {
		if lethe.Period(log.Store().Now().Sub(user.DisabledAt)) >= policy.EraseDisabledAfter {
			due++
		}
	}
	if err != nil || due == 0 {
		return err
	}
	deed := "erasing " + display.Count(due, "user") + " disabled for that long already"
	if err := a.canAsk(deed, "`lethe user list --state disabled`"); err != nil {
		return err
	}
	return a.confirm(ctx, "This means "+deed+". Go on?", "the policy was not changed")
}
