package scim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
)

const maxUserOperations = 1000

// resourceOf returns what the provider has sent, with whether the user is active now.
func resourceOf(link directory.Link) (object, error) {
	var resource object
	if link.Attributes == lethe.Redacted {
		return nil, lethe.ErrKeyLost // an erased user has no links
	} else if json.Unmarshal([]byte(cmp.Or(link.Attributes, "{}")), &resource) != nil || resource == nil {
		return nil, errors.New("the attributes of a link to user " + link.User + " are not a JSON object")
	}
	resource["active"], resource["userName"] = link.Active, link.Login
	return resource, nil
}

// change applies operations to a resource, and makes the link say the same.
func change(link *directory.Link, resource object, operations []operation) error {
	if err := applyAll(operations, resource); err != nil {
		return err
	}
	if active, given := resource["active"].(bool); given {
		link.Active = active
	}
	if link.Login = strings.TrimSpace(text(resource["userName"])); link.Login == "" {
		return refuse("invalidValue", "a user needs a userName")
	}
	delete(resource, "active")
	delete(resource, "userName")
	dropManagersValues(resource)

	name := resource["name"]
	link.Name = cmp.Or(text(resource["displayName"]), strings.TrimSpace(text(child(name, "givenName"))+" "+text(child(name, "familyName"))), text(child(name, "formatted")))
	link.OutsideID, link.Email, link.OtherEmails = text(resource["externalId"]), "", nil
	emails := items(resource["emails"])
	isWork := func(email any) bool { return strings.EqualFold(text(child(email, "type")), "work") }
	main := slices.IndexFunc(emails, isPrimary)
	if main < 0 {
		main = max(slices.IndexFunc(emails, isWork), 0)
	}
	for i, email := range emails {
		if address := text(child(email, "value")); i == main {
			link.Email = address
		} else {
			link.OtherEmails = append(link.OtherEmails, address)
		}
	}
	attributes, err := json.Marshal(resource)
	link.Attributes = string(attributes)
	return err
}

// dropManagersValues keeps a manager's id and nothing else. Their name or address would be
// sealed under this user, and outlast their own erasure.
func dropManagersValues(resource object) {
	extension, _ := resource[enterpriseURN].(object)
	id := text(child(extension["manager"], "value"))
	if delete(extension, "manager"); id != "" && !strings.ContainsAny(id, "@ =") {
		extension["manager"] = object{"value": id}
	}
	if len(extension) == 0 {
		delete(resource, enterpriseURN)
	}
}

func (e *exchange) userOf(link directory.Link) (object, error) {
	resource, err := resourceOf(link)
	if err != nil {
		return nil, err
	}
	resource["id"], resource["meta"], resource["schemas"] = link.User, e.meta("User", link.User, link.CreatedAt, link.UpdatedAt), []string{userURN}
	if resource[enterpriseURN] != nil {
		resource["schemas"] = []string{userURN, enterpriseURN}
	}
	return resource, nil
}

func (e *exchange) answerUser(status int, link directory.Link, err error) error {
	if err != nil {
		return err
	}
	resource, err := e.userOf(link)
	if err != nil {
		return err
	}
	return e.answer(status, userKind, resource)
}

// whole reads a body that is a resource.
func (e *exchange) whole(kind *attribute, limit int64) ([]operation, error) {
	body, err := e.body(limit)
	if err != nil {
		return nil, err
	}
	return operationsFrom(kind, opReplace, body)
}

// patch reads a body that is a PATCH.
func (e *exchange) patch(kind *attribute, limit int64, most int) ([]operation, error) {
	body, err := e.body(limit)
	if err != nil {
		return nil, err
	}
	return operationsOf(kind, body, most)
}

func createUser(e *exchange) error {
	link := directory.Link{Provider: e.provider, Active: true}
	operations, err := e.whole(userKind, maxUserBody)
	if err == nil {
		err = change(&link, object{}, operations)
	}
	if err == nil {
		link, err = e.users.AddLink(e.Context(), link)
	}
	return e.answerUser(http.StatusCreated, link, err)
}

func getUser(e *exchange, id string) error {
	link, err := e.users.Link(e.Context(), e.provider, id)
	return e.answerUser(http.StatusOK, link, err)
}

func replaceUser(e *exchange, id string) error {
	operations, err := e.whole(userKind, maxUserBody)
	if err != nil {
		return err
	}
	link, err := e.users.UpdateLink(e.Context(), e.provider, id, func(link *directory.Link) error { return change(link, object{}, operations) })
	return e.answerUser(http.StatusOK, link, err)
}

func patchUser(e *exchange, id string) error {
	operations, err := e.patch(userKind, maxUserBody, maxUserOperations)
	if err != nil {
		return err
	}
	link, err := e.users.UpdateLink(e.Context(), e.provider, id, func(link *directory.Link) error {
		resource, err := resourceOf(*link)
		if err != nil {
			return err
		}
		return change(link, resource, operations)
	})
	return e.answerUser(http.StatusOK, link, err)
}

func deleteUser(e *exchange, id string) error {
	return e.noContent(e.users.RemoveLink(e.Context(), e.provider, id))
}

func listUsers(e *exchange) error {
	l, err := e.listing(userKind)
	if err != nil {
		return err
	}
	query := directory.LinkQuery{Provider: e.provider, User: l.equal("id"), Login: l.equal("userName"), OutsideID: l.equal("externalId")}
	found, total, err := l.find(func() (int, error) { return e.users.CountLinks(e.Context(), e.provider) }, func(page directory.Page) ([]object, error) {
		links, err := e.users.Links(e.Context(), query, page)
		resources := make([]object, len(links))
		for i := 0; i < len(links) && err == nil; i++ {
			resources[i], err = e.userOf(links[i])
		}
		return resources, err
	})
	if err != nil {
		return err
	}
	return e.answerList(e.selection(userKind), found, l.start, total)
}
