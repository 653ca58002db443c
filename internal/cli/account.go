package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/engine"
)

const allLogsFlag = "all-logs"

func (a *app) accountCommand() *cobra.Command {
	command := parent("account", "Create, list, revoke or delete the key accounts of the server",
		a.accountCreateCommand(), a.accountListCommand(),
		a.accountEndCommand("revoke", "End an account's access, and keep it in the list", "Revoked", (*account.Accounts).Revoke),
		a.accountEndCommand("delete", "End an account's access, and remove it", "Deleted", (*account.Accounts).Delete))
	command.PersistentFlags().Bool(allLogsFlag, false, "an account for all logs, instead of one for --log")
	return command
}

func (a *app) accountOptions() (options account.Options, err error) {
	options.PerHour, err = positive("accounts-per-hour", a.settings.AccountsPerHour)
	return options, err
}

func (a *app) accountsOf(store *lethe.Store) (*account.Accounts, error) {
	options, err := a.accountOptions()
	if err != nil {
		return nil, err
	}
	return account.New(store, options)
}

func (a *app) withAccounts(ctx context.Context, mode access, work func(*lethe.Store, *account.Accounts) error) error {
	if _, err := a.accountOptions(); err != nil {
		return err
	}
	return a.withStore(ctx, mode, func(store *lethe.Store) error {
		accounts, err := a.accountsOf(store)
		if err != nil {
			return err
		}
		return work(store, accounts)
	})
}

// accountLog is the log whose accounts the flags mean, or "" if they name none.
func (a *app) accountLog(command *cobra.Command) (string, error) {
	allLogs, _ := command.Flags().GetBool(allLogsFlag)
	switch named := command.Flags().Changed("log"); {
	case allLogs && named:
		return "", usagef("give either --log or --all-logs")
	case allLogs:
		return lethe.OwnLogName, nil
	case named:
		return a.settings.Log, engine.CheckLogName(a.settings.Log)
	}
	return "", nil
}

func (a *app) accountCreateCommand() *cobra.Command {
	type created struct {
		account.Account
		Key string `json:"key"`
	}
	var role string
	var expires periodFlag
	command := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Make an account, and print its key this once",
		Long: `Make an account for the log, or with --all-logs for every log, and print its key.
NAME is a label that is never erased, so name a program or a purpose.

  writer   appends
  reader   searches, with people shown as pseudonyms
  auditor  also sees personal values and proofs
  privacy  also erases
  scim     provisions users and groups
  agent    follows the feed of users' accounts on other systems
  admin    does all`,
		Example: `  KEY=$(lethe account create billing-api --role writer)
  lethe account create yearly-audit --role auditor --all-logs --expires 30d`,
		Args: arguments(1, 1, "one name"),
	}
	command.Flags().StringVar(&role, "role", "", "the account's `ROLE`")
	command.Flags().Var(&expires, "expires", "how long the key works, such as 90d; the default is until it is revoked")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		name, err := a.accountLog(command)
		spec := account.Spec{Name: args[0], Role: account.Role(role), AllLogs: name == lethe.OwnLogName}
		if err = cmp.Or(err, spec.Check()); err == nil && name == "" {
			err = engine.CheckLogName(a.settings.Log)
		}
		if err != nil {
			return err
		}
		return a.withAccounts(ctx, creates, func(store *lethe.Store, accounts *account.Accounts) error {
			open := store.OwnLog
			if !spec.AllLogs {
				open = func(ctx context.Context) (*lethe.Log, error) { return store.CreateLog(ctx, a.settings.Log) }
			}
			log, err := open(ctx)
			if err != nil {
				return err
			}
			if expires.period != 0 {
				spec.ExpiresAt = store.Now().Add(time.Duration(expires.period))
			}
			made, key, err := accounts.Create(ctx, log, spec)
			if err != nil {
				return err
			}
			return a.show(created{made, key}, func(created) error {
				a.notef("Made account %s, %s in %s. Its key cannot be shown again:", made.ID, made.Role, scopeOf(made))
				a.out.line(key)
				return nil
			})
		})
	})
	return command
}

func scopeOf(a account.Account) string {
	if a.AllLogs {
		return "all logs"
	}
	return "log " + a.Log
}

func (a *app) accountListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the accounts of the store, or those of --log or --all-logs",
		Args:  noArguments,
	}
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		name, err := a.accountLog(command)
		if err != nil {
			return err
		}
		return a.withAccounts(ctx, reads, func(store *lethe.Store, accounts *account.Accounts) error {
			all, err := accounts.List(ctx, name)
			if err != nil {
				return err
			}
			return a.show(all, func(all []account.Account) error { return a.describeAccounts(all, store.Now()) })
		})
	})
	return command
}

func (a *app) describeAccounts(all []account.Account, now time.Time) error {
	if len(all) == 0 {
		a.notef("There are no accounts. Make one with `lethe account create NAME --role ROLE`.")
	}
	table := a.out.table(
		display.Column{Title: "ID"}, display.Column{Title: "NAME", Share: 1}, display.Column{Title: "ROLE"},
		display.Column{Title: "LOG"}, display.Column{Title: "CREATED"}, display.Column{Title: "STATE"},
	)
	for _, one := range all {
		log, state := one.Log, "active"
		if one.AllLogs {
			log = "(all)"
		}
		switch {
		case !one.RevokedAt.IsZero():
			state = "revoked " + display.Time(one.RevokedAt)
		case !one.Active(now):
			state = "expired " + display.Time(one.ExpiresAt)
		case !one.ExpiresAt.IsZero():
			state = "active until " + display.Time(one.ExpiresAt)
		}
		if err := table.Add(one.ID, one.Name, string(one.Role), log, display.Time(one.CreatedAt), state); err != nil {
			return err
		}
	}
	return table.Flush()
}

// ending is a way to end an account.
type ending func(*account.Accounts, context.Context, *lethe.Log, string) (account.Account, error)

func (a *app) accountEndCommand(verb, short, done string, end ending) *cobra.Command {
	command := &cobra.Command{
		Use:   verb + " ID|NAME",
		Short: short,
		Long:  short + ". Its key stops working on every replica at once.",
		Args:  arguments(1, 1, "one account's id or name"),
	}
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		name, err := a.accountLog(command)
		if err != nil {
			return err
		}
		return a.withAccounts(ctx, changes, func(store *lethe.Store, accounts *account.Accounts) error {
			found, err := findAccount(ctx, accounts, name, args[0])
			if err != nil {
				return err
			}
			log, err := store.Log(ctx, found.Log)
			if err == nil {
				found, err = end(accounts, ctx, log, found.ID)
			}
			if err != nil {
				return err
			}
			return a.show(found, func(found account.Account) error {
				a.out.linef("%s account %s (%s), %s in %s.", done, found.ID, found.Name, found.Role, scopeOf(found))
				return nil
			})
		})
	})
	return command
}

func findAccount(ctx context.Context, accounts *account.Accounts, log, idOrName string) (account.Account, error) {
	all, err := accounts.List(ctx, log)
	all = slices.DeleteFunc(all, func(a account.Account) bool { return !strings.EqualFold(a.ID, idOrName) && a.Name != idOrName })
	switch {
	case len(all) > 1:
		return account.Account{}, usagef("%d accounts have that name: give an id from `lethe account list`", len(all))
	case len(all) == 0:
		return account.Account{}, cmp.Or(err, account.ErrNoAccount)
	}
	return all[0], err
}
