package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
)

func (a *API) directory() {
	a.users()
	a.groups()
	a.providers()
	a.provisioning()
}

// Paged is part of the input of a list of the directory's.
type Paged struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (p Paged) page() directory.Page { return directory.Page{After: p.Cursor, Limit: p.Limit + 1} }

// cut takes off the item that [Paged.page] asked for to see whether there are more.
func cut[T any](p Paged, items []T, id func(T) string) (_ []T, next string) {
	if len(items) <= p.Limit {
		return items, ""
	}
	return items[:p.Limit], id(items[p.Limit-1])
}

// writingTo is the input of a write with a JSON body to one thing in a log.
type writingTo[Body any] struct {
	InLog
	Repeatable
	ID   string `path:"id" doc:"A ULID."`
	Body Body
}

type newUser struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty" doc:"This or a login is needed."`
	Login string `json:"login,omitempty"`
}

type userList struct {
	Users      []directory.User `json:"users"`
	NextCursor string           `json:"next_cursor,omitempty"`
}

type userDetail struct {
	directory.User
	Links  []directory.Link  `json:"links"`
	Groups []directory.Group `json:"groups" doc:"The first 1,000."`
}

type userName struct {
	Alias string `json:"alias" doc:"An e-mail address or a login, in any letter case."`
}

func (a *API) users() {
	a.serve(operation{
		Route: route("POST /users", account.Admin, gate.Change), id: "createUser", tag: "Users", status: http.StatusCreated,
		summary: "Create a user", description: "An address or a login that another user has is 409.",
	}, func(ctx context.Context, call *gate.Call, in *writing[newUser]) (directory.User, error) {
		return writeUser(ctx, call, in.Repeatable, in, func(ctx context.Context) (directory.User, error) {
			return directory.Of(call.Log).CreateUser(ctx, directory.Profile(in.Body))
		})
	})
	a.serve(operation{
		Route: route("GET /users", account.Auditor, gate.Search), id: "listUsers", tag: "Users", summary: "List users", description: "It is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Paged
		State directory.State `query:"state" enum:"active,disabled,deleted" doc:"The default is all but the deleted."`
	}) (list userList, err error) {
		if list.Users, err = directory.Of(call.Log).Users(ctx, in.State, in.page()); err != nil {
			return list, err
		}
		list.Users, list.NextCursor = cut(in.Paged, list.Users, func(u directory.User) string { return u.ID })
		return list, recordUsers(ctx, call.Log, list.Users...)
	})
	a.serve(operation{
		Route: route("POST /users/search", account.Auditor, gate.Search), id: "findUser", tag: "Users",
		summary: "Find a user by address or login", description: "It is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Body userName
	}) (userDetail, error) {
		return showUser(ctx, call.Log, (*directory.Directory).FindUser, in.Body.Alias)
	})
	a.serve(operation{
		Route: route("GET /users/{id}", account.Auditor, gate.Search), id: "getUser", tag: "Users",
		summary: "Show a user, with their links and groups", description: "It is recorded.",
	}, func(ctx context.Context, call *gate.Call, in *byID) (userDetail, error) {
		return showUser(ctx, call.Log, (*directory.Directory).User, in.ID)
	})
	a.serve(operation{
		Route: route("PATCH /users/{id}", account.Admin, gate.Change), id: "updateUser", tag: "Users",
		summary: "Change, disable or enable a user, or set their provisioning", description: "What is left out stays as it is. A deleted user is 409.",
	}, func(ctx context.Context, call *gate.Call, in *writingTo[directory.UserChange]) (directory.User, error) {
		return writeUser(ctx, call, in.Repeatable, in, func(ctx context.Context) (directory.User, error) {
			return directory.Of(call.Log).UpdateUser(ctx, in.ID, in.Body)
		})
	})
	a.serve(operation{
		Route: route("DELETE /users/{id}", account.Privacy, gate.Change), id: "deleteUser", tag: "Users",
		summary: "Delete a user, which erases them", description: "It cannot be undone. Deleting again returns the same receipt, and writes nothing.",
	}, func(ctx context.Context, call *gate.Call, in *changeByID) (lethe.Receipt, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (lethe.Receipt, error) {
			return directory.Of(call.Log).DeleteUser(ctx, in.ID, "")
		})
	})
}

// writeUser keeps only the id for a repeat, because an answer is stored in the clear. What it
// returns is more than the caller sent, and so is a read.
func writeUser[In any](ctx context.Context, call *gate.Call, key Repeatable, in *In, write func(context.Context) (directory.User, error)) (directory.User, error) {
	id, err := once(ctx, call.Log, key, in, func(ctx context.Context) (string, error) {
		user, err := write(ctx)
		return user.ID, err
	})
	if err != nil {
		return directory.User{}, err
	}
	user, err := directory.Of(call.Log).User(ctx, id)
	if err != nil {
		return directory.User{}, err
	}
	return user, recordUsers(ctx, call.Log, user)
}

func showUser(ctx context.Context, log *lethe.Log, find func(*directory.Directory, context.Context, string) (directory.User, error), name string) (detail userDetail, err error) {
	users := directory.Of(log)
	if detail.User, err = find(users, ctx, name); err == nil {
		detail.Links, err = users.LinksOf(ctx, detail.ID)
	}
	if err == nil {
		detail.Groups, err = users.Groups(ctx, directory.GroupQuery{Member: detail.ID}, directory.Page{Limit: 1000})
	}
	if err != nil {
		return userDetail{}, err
	}
	return detail, recordUsers(ctx, log, detail.User)
}

type usersRead struct {
	Subjects []string `json:"subjects"`
}

// recordUsers leaves out those who are erased, of whom nothing was shown.
func recordUsers(ctx context.Context, log *lethe.Log, users ...directory.User) error {
	var read usersRead
	for _, user := range users {
		if user.ErasedAt.IsZero() {
			read.Subjects = append(read.Subjects, user.ID)
		}
	}
	return read.record(ctx, log, "user.read")
}

func (r usersRead) record(ctx context.Context, log *lethe.Log, name string) error {
	if len(r.Subjects) == 0 {
		return nil
	}
	return record(ctx, log, name, r)
}
