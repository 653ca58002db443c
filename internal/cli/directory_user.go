package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/cli/display"
)

var oneUser = arguments(1, 1, "one user's id, address or login")

func (a *app) userCommand() *cobra.Command {
	return parent("user", "Create, change, disable or delete the log's users",
		a.userCreateCommand(), a.userListCommand(), a.userShowCommand(), a.userUpdateCommand(),
		a.userAccessCommand("disable", "End a user's access, and keep their key", false),
		a.userAccessCommand("enable", "Give a disabled user access again", true),
		a.userDeleteCommand())
}

// findUser takes an id first. A login may look like one.
func findUser(ctx context.Context, users *directory.Directory, name string) (directory.User, error) {
	if _, err := ulid.ParseStrict(name); err == nil {
		if user, err := users.User(ctx, name); !errors.Is(err, directory.ErrNoUser) {
			return user, err
		}
	}
	return users.FindUser(ctx, name)
}

func listUsers(ctx context.Context, users *directory.Directory, state directory.State) ([]directory.User, error) {
	return allPages(func(u directory.User) string { return u.ID }, func(page directory.Page) ([]directory.User, error) { return users.Users(ctx, state, page) })
}

func profileFlags(command *cobra.Command) *directory.Profile {
	var profile directory.Profile
	command.Flags().StringVar(&profile.Name, "name", "", "the user's `NAME`")
	command.Flags().StringVar(&profile.Email, "email", "", "their e-mail `ADDRESS`")
	command.Flags().StringVar(&profile.Login, "login", "", "their `LOGIN`")
	return &profile
}

func (a *app) userCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create --email ADDRESS [--name NAME] [--login LOGIN]",
		Short: "Make a user, and print their id",
		Long: `Make a user, who needs an address or a login, and print their id. Events that name
the address are theirs, and so are events from any source that give the id as a party's.`,
		Example: `  lethe user create --email ana@example.org --name 'Ana Silva'`,
		Args:    arguments(0, 0, "no arguments: give --email or --login"),
	}
	profile := profileFlags(command)
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := profile.Check(); err != nil {
			return err
		}
		return a.withUsers(ctx, creates, func(users *directory.Directory) error {
			user, err := users.CreateUser(ctx, *profile)
			if err != nil {
				return err
			}
			return a.show(user, func(user directory.User) error {
				a.out.line(user.ID)
				return nil
			})
		})
	})
	return command
}

func (a *app) userTable(none string) func([]directory.User) error {
	return a.tabulate(none, func(u directory.User) []string {
		return []string{u.ID, u.Name, u.Email, u.Login, stateOf(u)}
	}, "ID", "NAME", "EMAIL", "LOGIN", "STATE")
}

func stateOf(user directory.User) string {
	switch {
	case user.State == directory.Disabled:
		return "disabled " + display.Time(user.DisabledAt)
	case user.State == directory.Deleted && user.ErasedAt.IsZero():
		return "deleted " + display.Time(user.DeletedAt) + ", erasure waits"
	case user.State == directory.Deleted:
		return "deleted " + display.Time(user.DeletedAt)
	}
	return string(user.State)
}

func (a *app) userListCommand() *cobra.Command {
	var state string
	command := &cobra.Command{Use: "list", Short: "List the users who are not deleted, or those in --state", Args: noArguments}
	command.Flags().StringVar(&state, "state", "", "a `STATE`: active, disabled or deleted")
	command.RunE = a.inDirectory(func(ctx context.Context, users *directory.Directory, _ []string) ([]directory.User, error) {
		return listUsers(ctx, users, directory.State(state))
	}, a.userTable("There are no such users. Make one with `lethe user create --email ADDRESS`."))
	return command
}

func (a *app) describeUser(user directory.User) error {
	provisioning := "off"
	if p := user.Provisioning; p.On {
		provisioning = fmt.Sprintf("on, as %s, with %s", p.AccountName, display.Count(len(p.SSHKeys), "SSH key"))
	}
	for _, row := range [][2]string{{"Id", user.ID}, {"State", stateOf(user)}, {"Name", user.Name}, {"Email", user.Email}, {"Login", user.Login}, {"Provisioning", provisioning}} {
		if row[1] != "" {
			a.out.linef("%-12s  %s", row[0], row[1])
		}
	}
	return nil
}

func (a *app) userShowCommand() *cobra.Command {
	type shown struct {
		directory.User
		Links  []directory.Link  `json:"links"`
		Groups []directory.Group `json:"groups"`
	}
	return &cobra.Command{
		Use: "show USER", Short: "Show a user, with their links and groups", Args: oneUser,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (s shown, err error) {
			if s.User, err = findUser(ctx, users, args[0]); err == nil {
				s.Links, err = users.LinksOf(ctx, s.ID)
			}
			if err == nil {
				s.Groups, err = listGroups(ctx, users, directory.GroupQuery{Member: s.ID})
			}
			return s, err
		}, func(s shown) error {
			err := a.describeUser(s.User)
			for _, link := range s.Links {
				a.out.linef("Link          %s, by %s", link.Provider, strings.ToUpper(string(link.Kind)))
			}
			for _, group := range s.Groups {
				a.out.linef("Group         %s", group.Name)
			}
			return err
		}),
	}
}

func changeUser(ctx context.Context, users *directory.Directory, name string, change directory.UserChange) (directory.User, error) {
	user, err := findUser(ctx, users, name)
	if err != nil {
		return user, err
	}
	return users.UpdateUser(ctx, user.ID, change)
}

func (a *app) userUpdateCommand() *cobra.Command {
	var provisioning bool
	var accountName, keysFile string
	command := &cobra.Command{
		Use:   "update USER",
		Short: "Change a user's name, address or login, or their account on other systems",
		Example: `  lethe user update ana@example.org --name 'Ana Costa'
  lethe user update ana@example.org --provisioning --account-name ana --ssh-keys id_ed25519.pub
  lethe user update ana@example.org --provisioning=false`,
		Args: oneUser,
	}
	profile := profileFlags(command)
	command.Flags().BoolVar(&provisioning, "provisioning", false, "keep an account for them on other systems; =false removes it")
	command.Flags().StringVar(&accountName, "account-name", "", "that account's `NAME`")
	command.Flags().StringVar(&keysFile, "ssh-keys", "", "a `FILE` of all their public keys, one a line")
	command.RunE = a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (directory.User, error) {
		change := directory.UserChange{
			Name: given(command, "name", profile.Name), Email: given(command, "email", profile.Email), Login: given(command, "login", profile.Login),
			Provisioning: given(command, "provisioning", provisioning), AccountName: given(command, "account-name", accountName),
		}
		if command.Flags().Changed("ssh-keys") {
			keys, err := a.readLines(keysFile)
			if change.SSHKeys = &keys; err != nil {
				return directory.User{}, err
			}
		}
		if change == (directory.UserChange{}) {
			return directory.User{}, usagef("give a flag for what to change")
		}
		return changeUser(ctx, users, args[0], change)
	}, a.describeUser)
	return command
}

func (a *app) userAccessCommand(verb, short string, active bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " USER", Short: short, Args: oneUser,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (directory.User, error) {
			return changeUser(ctx, users, args[0], directory.UserChange{Active: &active})
		}, a.describeUser),
	}
}

func (a *app) userDeleteCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:   "delete USER",
		Short: "Delete a user, which erases them for good",
		Long: `Set a user's account absent, and erase them with the subjects that are certainly theirs.
Their row stays, marked deleted, and their address can be a new user's.

It shows whom it would erase and asks. Without a terminal it needs --yes.`,
		Args: oneUser,
	}
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` to keep, sealed, with the erasure event")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		if err := a.canAsk("deleting a user", "`lethe user show`"); err != nil {
			return err
		}
		return a.withLog(ctx, changes, func(log *lethe.Log) error {
			users := directory.Of(log)
			user, err := findUser(ctx, users, args[0])
			if err == nil && !a.yes {
				_, err = a.confirmErasure(ctx, log, lethe.Who{Names: []string{user.ID}})
			}
			if err != nil {
				return err
			}
			receipt, err := users.DeleteUser(ctx, user.ID, reason)
			if err != nil {
				return err
			}
			return a.show(receipt, a.describeReceipt)
		})
	})
	return command
}
