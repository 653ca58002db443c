package scim

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/lethe/lethe/directory"
)

const maxGroupOperations = 10_000

// changeOf turns operations into a change, without reading the group's members.
func changeOf(c directory.GroupChange, operations []operation) (directory.GroupChange, error) {
	for _, o := range operations {
		a := o.path[0]
		if a.name == "members" {
			if err := changeMembers(&c, o); err != nil {
				return c, err
			}
			continue
		}
		resource := object{}
		if err := o.apply(resource); err != nil {
			return c, err
		}
		if value := new(text(resource[a.name])); a.name == "displayName" {
			c.Name = value
		} else {
			c.OutsideID = value
		}
	}
	return c, nil
}

var errMembersPath = refuse("invalidPath", `a member is chosen by members[value eq "id"]`)

func changeMembers(c *directory.GroupChange, o operation) error {
	if len(o.path) > 1 && o.path[1].name != "value" {
		return errMembersPath
	}
	var ids []string
	for _, item := range items(o.value) {
		member, err := o.path[0].asObject(item)
		if ids = append(ids, text(field(member, "value"))); err != nil || ids[len(ids)-1] == "" {
			return refuse("invalidValue", "a member needs a user's id as its value")
		}
	}
	switch {
	case o.where != nil:
		// With any other filter, the members would have to be read to know who is meant.
		chosen := o.where.oneOf
		if len(chosen) == 0 {
			return errMembersPath
		}
		if c.Remove(chosen...); o.op == opAdd && o.value == nil {
			ids = chosen
		}
	case o.op == opReplace || o.op == opRemove && o.value == nil:
		c.Clear()
	case o.op == opRemove:
		c.Remove(ids...)
	}
	if o.op != opRemove {
		c.Add(ids...)
	}
	return nil
}

func (e *exchange) groupOf(group directory.Group) object {
	resource := object{"schemas": []string{groupURN}, "id": group.ID, "displayName": group.Name, "meta": e.meta("Group", group.ID, group.CreatedAt, group.UpdatedAt)}
	if group.OutsideID != "" {
		resource["externalId"] = group.OutsideID
	}
	return resource
}

func (e *exchange) membersOf(ids ...string) []any {
	members := make([]any, len(ids))
	for i, id := range ids {
		members[i] = object{"value": id, "type": "User", "$ref": e.base + "/Users/" + id}
	}
	return members
}

func (e *exchange) addMembers(resource object) error {
	ids, err := e.users.Members(e.Context(), text(resource["id"]), directory.Page{Limit: math.MaxInt32})
	resource["members"] = e.membersOf(ids...)
	return err
}

func (e *exchange) answerGroup(status int, group directory.Group, err error) error {
	if err != nil {
		return err
	}
	resource, s := e.groupOf(group), e.selection(groupKind)
	// Unasked, the members would make every PATCH cost as much as the group is large.
	if s.shows("members") && (s.only || e.Method != http.MethodPatch) {
		if err := e.addMembers(resource); err != nil {
			return err
		}
	}
	return e.answer(status, groupKind, resource)
}

// wholeGroup reads a body that is a group. One that lacks members leaves them as they are.
func (e *exchange) wholeGroup() (directory.GroupChange, error) {
	operations, err := e.whole(groupKind, maxGroupBody)
	if err != nil {
		return directory.GroupChange{}, err
	}
	return changeOf(directory.GroupChange{Provider: e.provider, Name: new(""), OutsideID: new("")}, operations)
}

func createGroup(e *exchange) error {
	c, err := e.wholeGroup()
	if err != nil {
		return err
	}
	group, err := e.users.CreateGroup(e.Context(), c)
	return e.answerGroup(http.StatusCreated, group, err)
}

func getGroup(e *exchange, id string) error {
	group, err := e.users.Group(e.Context(), id)
	if err == nil && group.Provider != e.provider {
		err = directory.ErrNoGroup
	}
	return e.answerGroup(http.StatusOK, group, err)
}

func replaceGroup(e *exchange, id string) error {
	c, err := e.wholeGroup()
	if err != nil {
		return err
	}
	group, err := e.users.UpdateGroup(e.Context(), id, c)
	return e.answerGroup(http.StatusOK, group, err)
}

func patchGroup(e *exchange, id string) error {
	operations, err := e.patch(groupKind, maxGroupBody, maxGroupOperations)
	if err != nil {
		return err
	}
	c, err := changeOf(directory.GroupChange{Provider: e.provider}, operations)
	if err != nil {
		return err
	}
	group, err := e.users.UpdateGroup(e.Context(), id, c)
	return e.answerGroup(http.StatusOK, group, err)
}

func deleteGroup(e *exchange, id string) error {
	return e.noContent(e.users.DeleteGroup(e.Context(), e.provider, id))
}

func listGroups(e *exchange) error {
	l, err := e.listing(groupKind)
	if err != nil {
		return err
	}
	query := directory.GroupQuery{
		Provider: e.provider, ID: l.equal("id"), Name: l.equal("displayName"), OutsideID: l.equal("externalId"), Member: strings.ToUpper(l.equal("members.value")),
	}
	comparisons := 0
	if l.filter != nil {
		comparisons = len(slices.DeleteFunc(slices.Clone(l.filter.reads), func(name string) bool { return name != "members" }))
	}
	found, total, err := l.find(func() (int, error) { return e.users.CountGroups(e.Context(), e.provider) }, func(page directory.Page) ([]object, error) {
		groups, err := e.users.Groups(e.Context(), query, page)
		resources := make([]object, len(groups))
		for i := 0; i < len(groups) && err == nil; i++ {
			if resources[i] = e.groupOf(groups[i]); comparisons == 1 && query.Member != "" {
				resources[i]["members"] = e.membersOf(query.Member) // the query has answered it
			} else if comparisons > 0 {
				err = e.addMembers(resources[i])
			}
		}
		return resources, err
	})
	s := e.selection(groupKind)
	for i := 0; i < len(found) && err == nil && s.shows("members"); i++ {
		err = e.addMembers(found[i])
	}
	if err != nil {
		return err
	}
	return e.answerList(s, found, l.start, total)
}
