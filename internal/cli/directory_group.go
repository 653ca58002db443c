package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
)

var oneGroup = arguments(1, 1, "one group's id or name")

const groupRoleUsage = "the `ROLE` that members have when they sign in: writer, reader, auditor, privacy, admin or none"

func (a *app) groupCommand() *cobra.Command {
	table := a.tabulate("There are no groups. Make one with `lethe group create NAME`.", func(g directory.Group) []string {
		return []string{g.ID, g.Name, g.Provider, string(g.Role)}
	}, "ID", "NAME", "PROVIDER", "ROLE")
	describe := func(group directory.Group) error { return table([]directory.Group{group}) }
	return parent("group", "Put users in groups, and give groups roles", a.groupCreateCommand(describe), &cobra.Command{
		Use: "list", Short: "List the groups", Args: noArguments,
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, _ []string) ([]directory.Group, error) {
			return listGroups(ctx, users, directory.GroupQuery{})
		}, table),
	}, &cobra.Command{
		Use: "members GROUP", Short: "List a group's members", Args: oneGroup,
		RunE: a.inDirectory(listMembers, a.userTable("The group has no members.")),
	}, a.groupUpdateCommand(describe),
		a.groupMembersCommand("add", "Add users to a group", (*directory.GroupChange).Add, describe),
		a.groupMembersCommand("remove", "Remove users from a group", (*directory.GroupChange).Remove, describe),
		&cobra.Command{
			Use: "delete GROUP", Short: "Delete a group; its members stay users", Args: oneGroup,
			RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (directory.Group, error) {
				group, err := findGroup(ctx, users, args[0])
				if err != nil {
					return group, err
				}
				return group, users.DeleteGroup(ctx, "", group.ID)
			}, func(group directory.Group) error {
				a.out.linef("Deleted group %s (%s).", group.ID, group.Name)
				return nil
			}),
		})
}

func listGroups(ctx context.Context, users *directory.Directory, query directory.GroupQuery) ([]directory.Group, error) {
	return allPages(func(g directory.Group) string { return g.ID }, func(page directory.Page) ([]directory.Group, error) { return users.Groups(ctx, query, page) })
}

func findGroup(ctx context.Context, users *directory.Directory, name string) (directory.Group, error) {
	if group, err := users.Group(ctx, name); err == nil {
		return group, nil
	}
	groups, err := listGroups(ctx, users, directory.GroupQuery{Name: name})
	switch {
	case len(groups) == 0 || name == "":
		return directory.Group{}, cmp.Or(err, directory.ErrNoGroup)
	case len(groups) > 1:
		return directory.Group{}, usagef("%d groups have that name: give an id from `lethe group list`", len(groups))
	}
	return groups[0], err
}

func listMembers(ctx context.Context, users *directory.Directory, args []string) ([]directory.User, error) {
	group, err := findGroup(ctx, users, args[0])
	if err != nil {
		return nil, err
	}
	ids, err := allPages(func(id string) string { return id }, func(page directory.Page) ([]string, error) { return users.Members(ctx, group.ID, page) })
	members := make([]directory.User, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		members[i], err = users.User(ctx, ids[i])
	}
	return members, err
}

func roleOrNone(role string) account.Role {
	if role == "none" {
		return ""
	}
	return account.Role(role)
}

func (a *app) groupCreateCommand(describe func(directory.Group) error) *cobra.Command {
	var role string
	command := &cobra.Command{Use: "create NAME", Short: "Make a group, whose name is never erased", Args: arguments(1, 1, "one name")}
	command.Flags().StringVar(&role, "role", "", groupRoleUsage)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		return a.withUsers(ctx, creates, func(users *directory.Directory) error {
			group, err := users.CreateGroup(ctx, directory.GroupChange{Name: &args[0], Role: new(roleOrNone(role))})
			if err != nil {
				return err
			}
			return a.show(group, describe)
		})
	})
	return command
}

func changeGroup(ctx context.Context, users *directory.Directory, name string, change directory.GroupChange) (directory.Group, error) {
	group, err := findGroup(ctx, users, name)
	if err != nil {
		return group, err
	}
	return users.UpdateGroup(ctx, group.ID, change)
}

func (a *app) groupUpdateCommand(describe func(directory.Group) error) *cobra.Command {
	var name, role string
	command := &cobra.Command{Use: "update GROUP", Short: "Rename a group, or set its role", Args: oneGroup}
	command.Flags().StringVar(&name, "name", "", "the group's new `NAME`")
	command.Flags().StringVar(&role, "role", "", groupRoleUsage)
	command.RunE = a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (directory.Group, error) {
		change := directory.GroupChange{Name: given(command, "name", name), Role: given(command, "role", roleOrNone(role))}
		if change.Name == nil && change.Role == nil {
			return directory.Group{}, usagef("give --name or --role")
		}
		return changeGroup(ctx, users, args[0], change)
	}, describe)
	return command
}

func (a *app) groupMembersCommand(verb, short string, apply func(*directory.GroupChange, ...string), describe func(directory.Group) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " GROUP USER...", Short: short, Args: arguments(2, unlimited, "a group, and users by id, address or login"),
		RunE: a.inDirectory(func(ctx context.Context, users *directory.Directory, args []string) (directory.Group, error) {
			var change directory.GroupChange
			for i, name := range args[1:] {
				user, err := findUser(ctx, users, name)
				if err != nil {
					return directory.Group{}, fmt.Errorf("user %d of %d: %w", i+1, len(args)-1, err)
				}
				apply(&change, user.ID)
			}
			return changeGroup(ctx, users, args[0], change)
		}, describe),
	}
}
