package api

import (
	"context"
	"net/http"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
)

type groupChange struct {
	Name   *string       `json:"name,omitempty" doc:"Stored in the clear, so do not name a person. A new group needs one."`
	Role   *account.Role `json:"role,omitempty" doc:"What its members have when they sign in: writer, reader, auditor, privacy or admin. Empty is none."`
	Add    []string      `json:"add,omitempty" doc:"The ids of users to add."`
	Remove []string      `json:"remove,omitempty" doc:"The ids of users to remove."`
}

func (g groupChange) change() directory.GroupChange {
	change := directory.GroupChange{Name: g.Name, Role: g.Role}
	change.Add(g.Add...)
	change.Remove(g.Remove...)
	return change
}

type groupList struct {
	Groups     []directory.Group `json:"groups"`
	NextCursor string            `json:"next_cursor,omitempty"`
}

type memberList struct {
	Members    []string `json:"members" doc:"Users' ids."`
	NextCursor string   `json:"next_cursor,omitempty"`
}

func (a *API) groups() {
	a.serve(operation{
		Route: route("POST /groups", account.Admin, gate.Change), id: "createGroup", tag: "Groups", status: http.StatusCreated, summary: "Create a group",
	}, func(ctx context.Context, call *gate.Call, in *writing[groupChange]) (directory.Group, error) {
		id, err := once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (string, error) {
			group, err := directory.Of(call.Log).CreateGroup(ctx, in.Body.change())
			return group.ID, err
		})
		if err != nil {
			return directory.Group{}, err
		}
		return directory.Of(call.Log).Group(ctx, id)
	})
	a.serve(operation{
		Route: route("GET /groups", account.Auditor, gate.Search), id: "listGroups", tag: "Groups", summary: "List groups",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Paged
	}) (list groupList, err error) {
		list.Groups, err = directory.Of(call.Log).Groups(ctx, directory.GroupQuery{}, in.page())
		list.Groups, list.NextCursor = cut(in.Paged, list.Groups, func(g directory.Group) string { return g.ID })
		return list, err
	})
	a.serve(operation{
		Route: route("GET /groups/{id}", account.Auditor, gate.Quick), id: "getGroup", tag: "Groups", summary: "Show a group",
	}, func(ctx context.Context, call *gate.Call, in *byID) (directory.Group, error) {
		return directory.Of(call.Log).Group(ctx, in.ID)
	})
	a.serve(operation{
		Route: route("GET /groups/{id}/members", account.Auditor, gate.Search), id: "listMembers", tag: "Groups", summary: "List a group's members",
	}, func(ctx context.Context, call *gate.Call, in *struct {
		InLog
		Paged
		ID string `path:"id" doc:"A ULID."`
	}) (list memberList, err error) {
		if _, err = directory.Of(call.Log).Group(ctx, in.ID); err == nil {
			list.Members, err = directory.Of(call.Log).Members(ctx, in.ID, in.page())
		}
		list.Members, list.NextCursor = cut(in.Paged, list.Members, func(id string) string { return id })
		return list, err
	})
	a.serve(operation{
		Route: route("PATCH /groups/{id}", account.Admin, gate.Change), id: "updateGroup", tag: "Groups",
		summary: "Rename a group, set its role, or add and remove members", description: "What is left out stays as it is.",
	}, func(ctx context.Context, call *gate.Call, in *writingTo[groupChange]) (directory.Group, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (directory.Group, error) {
			return directory.Of(call.Log).UpdateGroup(ctx, in.ID, in.Body.change())
		})
	})
	a.register(operation{
		Route: route("DELETE /groups/{id}", account.Admin, gate.Change), id: "deleteGroup", tag: "Groups", status: http.StatusNoContent,
		summary: "Delete a group", description: "Its members stay users.",
	}, func(ctx context.Context, call *gate.Call, in *changeByID) (*struct{}, error) {
		return once(ctx, call.Log, in.Repeatable, in, func(ctx context.Context) (*struct{}, error) {
			return nil, directory.Of(call.Log).DeleteGroup(ctx, "", in.ID)
		})
	})
}
