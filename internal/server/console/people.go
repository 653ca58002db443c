package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/problem"
)

// A person's pages name them by subject ids. So no URL holds a personal value, and what is
// erased is what the preview showed.
var peopleRoutes = []route{
	{"GET /people", needs(account.Auditor, showPeople)}, {"POST /people", findPerson},
	{"GET /people/person", showPerson("person")}, {"POST /people/export", exportPerson},
	{"GET /people/erase", needs(account.Privacy, showPerson("erase"))}, {"POST /people/erase", fresh(erase)},
	{"POST /people/holds", placeHold}, {"POST /people/holds/{id}/release", fresh(releaseHold)},
}

// confirmation is what must be typed before an erasure.
const confirmation = "erase"

type holdList struct {
	Holds   []lethe.HoldWithReason `json:"holds"`
	Waiting []string               `json:"waiting"`
}

func showPeople(v *visit) error {
	if !v.Can(account.Privacy) {
		return v.render("people", holdList{})
	}
	return v.show[holdList]("people", "GET /holds", nil)
}

// About is one of a person's pages.
func (v *visit) About(page string, subjects []string) string {
	return v.Base + "/people/" + page + "?" + url.Values{"subject": subjects}.Encode()
}

// subjects is the body that names the visit's person.
func (v *visit) subjects() object { return object{"subjects": v.request.Form["subject"]} }

type person struct{ lethe.Person }

func (p person) IDs() (ids []string) {
	for _, subject := range p.Subjects {
		ids = append(ids, subject.ID)
	}
	return ids
}

// Title is the alias that says most.
func (p person) Title() string {
	for _, kind := range []lethe.AliasKind{lethe.AliasAddress, lethe.AliasLogin, lethe.AliasID} {
		for _, subject := range p.Subjects {
			if at := slices.IndexFunc(subject.Aliases, func(alias lethe.Alias) bool { return alias.Kind == kind }); at >= 0 {
				return subject.Aliases[at].Value
			}
		}
	}
	if p.IsErased() {
		return lethe.Redacted
	}
	return p.Subjects[0].ID
}

func (p person) IsErased() bool {
	return !slices.ContainsFunc(p.Subjects, func(s lethe.Subject) bool { return s.State != lethe.SubjectErased })
}

func (p person) Live() int64 { return p.Events - p.Archived }

func findPerson(v *visit) error {
	found, err := v.ask[person]("POST /subjects/search", object{"alias": v.Field("alias")})
	switch {
	case err != nil && problem.Of(err).Code == "not_found":
		return v.render("nobody", "")
	case err != nil:
		return err
	case found.Ambiguity != "":
		return v.render("ambiguous", found)
	}
	return v.redirect(v.About("person", found.IDs()))
}

func showPerson(name string) handler {
	return func(v *visit) error {
		if len(v.request.Form["subject"]) == 0 {
			return v.redirect(v.Base + "/people")
		}
		return v.show[person](name, "POST /subjects/search", v.subjects())
	}
}

func exportPerson(v *visit) error {
	return v.download(withParameters("POST /subjects/export", "format", v.Field("format")), v.subjects(), "")
}

// checkTyped refuses a form whose confirmation is not the word asked for.
func (v *visit) checkTyped(word string) error {
	if !strings.EqualFold(v.Field("confirmation"), word) {
		return problem.Invalid(`type "` + word + `" to confirm; nothing was done`)
	}
	return nil
}

func erase(v *visit) error {
	body := v.subjects()
	body["reason"] = v.Field("reason")
	if err := v.checkTyped(confirmation); err != nil {
		return err
	}
	receipt, err := v.ask[lethe.Receipt]("POST /erasures", body)
	if err != nil {
		return err
	}
	return v.replacePage("erased", receipt) // the preview's personal values go with the page
}

func placeHold(v *visit) error {
	body := object{}
	if v.Field("whole_log") == "" {
		if body = v.subjects(); v.Field("subject") == "" {
			return problem.Invalid("the hold names nobody")
		}
	}
	body["reason"] = v.Field("reason")
	return v.thenShow("/people", v.do("POST /holds", body))
}

func releaseHold(v *visit) error {
	released, err := v.ask[lethe.Released]("POST /holds/"+v.segment("id")+"/release", nil)
	if err != nil || len(released.Erasures) == 0 {
		return v.thenShow("/people", err)
	}
	return v.replacePage("released", released)
}
