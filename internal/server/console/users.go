package console

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/problem"
)

var userRoutes = []route{
	{"GET /users", func(v *visit) error {
		return v.show[userList]("users", withParameters("GET /users", "cursor", v.Field("cursor")), nil)
	}},
	{"POST /users/search", findUser},
	{"POST /users", fresh(func(v *visit) error {
		return v.thenShow("/users", v.do("POST /users", object{"name": v.Field("name"), "email": v.Field("email"), "login": v.Field("login")}))
	})},
	{"GET /users/{id}", func(v *visit) error { return v.show[userDetail]("user", "GET /users/"+v.segment("id"), nil) }},
	{"POST /users/{id}/disable", setActive(false)}, {"POST /users/{id}/enable", fresh(setActive(true))},
	{"GET /providers", showProviders}, {"POST /providers", fresh(setProvider)},
	{"POST /providers/{name}/remove", func(v *visit) error {
		return v.thenShow("/providers", v.do("DELETE /providers/"+v.segment("name"), nil))
	}},
}

type userList struct {
	Users      []directory.User `json:"users"`
	NextCursor string           `json:"next_cursor"`
}

type userDetail struct {
	directory.User
	Links  []directory.Link  `json:"links"`
	Groups []directory.Group `json:"groups"`
}

// userNamed finds the user of the form's address or login.
func (v *visit) userNamed() (directory.User, error) {
	user, err := v.ask[directory.User]("POST /users/search", object{"alias": v.Field("alias")})
	if err != nil && problem.Of(err).Code == "not_found" {
		err = problem.Invalid("no user has that address or login; give a whole one")
	}
	return user, err
}

func findUser(v *visit) error {
	user, err := v.userNamed()
	return v.thenShow("/users/"+user.ID, err)
}

func setActive(active bool) handler {
	return func(v *visit) error {
		return v.thenShow("/users/"+v.segment("id"), v.do("PATCH /users/"+v.segment("id"), object{"active": active}))
	}
}

type providerList struct {
	Providers []directory.Provider `json:"providers"`
	// Edited fills the form.
	Edited directory.Provider `json:"-"`
}

// Roles are those of the edited provider, as the form takes them.
func (p providerList) Roles() string {
	var lines []string
	for _, group := range slices.Sorted(maps.Keys(p.Edited.Roles)) {
		lines = append(lines, group+" = "+string(p.Edited.Roles[group]))
	}
	return strings.Join(lines, "\n")
}

func showProviders(v *visit) error {
	list, err := v.ask[providerList]("GET /providers", nil)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(list.Providers, func(p directory.Provider) bool { return p.Name == v.Field("edit") }); at >= 0 {
		list.Edited = list.Providers[at]
	}
	return v.render("providers", list)
}

func (v *visit) words(name string) []string {
	return append([]string{}, strings.FieldsFunc(v.Field(name), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
}

func setProvider(v *visit) error {
	provider := directory.Provider{
		Name: v.Field("name"), Issuer: v.Field("issuer"), ClientID: v.Field("client_id"), Scopes: v.words("scopes"),
		TrustedDomains: v.words("trusted_domains"), CreateUsers: v.Field("create_users") != "", GroupsClaim: v.Field("groups_claim"),
		Roles: map[string]account.Role{}, DefaultRole: account.Role(v.Field("default_role")),
	}
	for line := range strings.Lines(v.Field("roles")) {
		// A group's name may hold an equals sign, as one from LDAP does.
		if group, role, found := strings.CutLast(line, "="); found {
			provider.Roles[strings.TrimSpace(group)] = account.Role(strings.TrimSpace(role))
		} else if strings.TrimSpace(line) != "" {
			return problem.Invalid("write each group's role on a line of its own, as in: security = auditor")
		}
	}
	return v.thenShow("/providers", v.do("POST /providers", struct {
		directory.Provider
		Secret string `json:"client_secret,omitempty"`
	}{provider, v.Field("client_secret")}))
}
