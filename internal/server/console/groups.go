package console

import (
	"strconv"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
)

var groupRoutes = []route{
	{"GET /groups", func(v *visit) error {
		return v.show[groupList]("groups", withParameters("GET /groups", "cursor", v.Field("cursor")), nil)
	}},
	{"POST /groups", fresh(createGroup)},
	{"GET /groups/{id}", showGroup},
	{"POST /groups/{id}", fresh(func(v *visit) error { return v.changeGroup(v.nameAndRole()) })},
	{"POST /groups/{id}/members", needs(account.Admin, fresh(addMember))},
	{"POST /groups/{id}/members/{user}/remove", func(v *visit) error {
		return v.changeGroup(object{"remove": []string{v.request.PathValue("user")}})
	}},
	{"POST /groups/{id}/delete", func(v *visit) error { return v.thenShow("/groups", v.do("DELETE "+v.group(), nil)) }},
}

// shownMembers is few, because each is read, and recorded, alone.
const shownMembers = 20

type groupList struct {
	Groups     []directory.Group `json:"groups"`
	NextCursor string            `json:"next_cursor"`
}

type groupPage struct {
	directory.Group
	Members    []directory.User
	NextCursor string
}

// UserRoles are those that a provider or a group can give.
func (*visit) UserRoles() []account.Role {
	return []account.Role{account.Writer, account.Reader, account.Auditor, account.Privacy, account.Admin}
}

func (v *visit) group() string { return "/groups/" + v.segment("id") }

// nameAndRole leaves the name as it is if the form has none, as that of a provider's group does.
func (v *visit) nameAndRole() object {
	body := object{"role": v.Field("role")}
	if v.request.Form.Has("name") {
		body["name"] = v.Field("name")
	}
	return body
}

func (v *visit) changeGroup(change object) error {
	return v.thenShow(v.group(), v.do("PATCH "+v.group(), change))
}

func createGroup(v *visit) error {
	made, err := v.ask[directory.Group]("POST /groups", v.nameAndRole())
	return v.thenShow("/groups/"+made.ID, err)
}

func showGroup(v *visit) (err error) {
	var page groupPage
	if page.Group, err = v.ask[directory.Group]("GET "+v.group(), nil); err != nil {
		return err
	}
	found, err := v.ask[struct {
		Members    []string `json:"members"`
		NextCursor string   `json:"next_cursor"`
	}](withParameters("GET "+v.group()+"/members", "cursor", v.Field("cursor"), "limit", strconv.Itoa(shownMembers)), nil)
	if err != nil {
		return err
	}
	for _, id := range found.Members {
		member, err := v.ask[directory.User]("GET /users/"+id, nil)
		if err != nil {
			return err
		}
		page.Members = append(page.Members, member)
	}
	page.NextCursor = found.NextCursor
	return v.render("group", page)
}

func addMember(v *visit) error {
	user, err := v.userNamed()
	if err != nil {
		return err
	}
	return v.changeGroup(object{"add": []string{user.ID}})
}
