package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/fold"
	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
)

// party is the actor or a target.
type party struct {
	object   gjson.Result
	isPerson bool
	// owner owns a person's own fields.
	owner []int
}

// parties returns the actor, which may be absent, and then the targets.
func (p *parser) parties(f *fields) ([]party, error) {
	parties := append(p.spare.parties[:0], party{})
	var err error
	if f.actor.Type != gjson.Null {
		if parties[0], err = p.party(f.actor); err != nil {
			return nil, within("actor", err)
		}
	}
	if f.targets.Type == gjson.Null {
		return parties, nil
	}
	if !f.targets.IsArray() {
		return nil, refuse("targets", "must be a list of objects")
	}
	f.targets.ForEach(func(_, value gjson.Result) bool {
		var target party
		if target, err = p.party(value); err != nil {
			err = within(fmt.Sprintf("targets[%d]", len(parties)-1), err)
		}
		parties = append(parties, target)
		return err == nil && p.err == nil
	})
	return parties, err
}

func within(parent string, err error) error {
	if refused, ok := err.(*model.EventError); ok { //nolint:errorlint // made by refuse, unwrapped
		refused.Field = strings.TrimSuffix(parent+"."+refused.Field, ".")
	}
	return err
}

// identity is what a party says about who it is.
type identity struct {
	kind, id, login, name, email string
	hasPersonal                  bool
}

func (p *parser) readIdentity(object gjson.Result) (who identity, err error) {
	object.ForEach(func(key, value gjson.Result) bool {
		var text *string
		switch key.Str {
		case "id":
			who.id, err = identifier("id", value)
		case "login":
			who.login, err = identifier("login", value)
		case "type":
			text = &who.kind
		case "name":
			text = &who.name
		case "email":
			text = &who.email
		case "personal":
			who.hasPersonal = value.Type != gjson.Null
		case "subject":
			if !p.isOwn() {
				err = refuse("subject", "is set by Lethe, and cannot be given")
			}
		}
		if text != nil {
			if *text = value.Str; value.Type != gjson.String && value.Type != gjson.Null {
				err = refuse(key.Str, "must be a string")
			}
		}
		return err == nil
	})
	return who, err
}

func (p *parser) party(object gjson.Result) (party, error) {
	if !object.IsObject() {
		return party{}, refuse("", `must be an object, such as {"id":"u_17"}`)
	}
	who, err := p.readIdentity(object)
	if err != nil {
		return party{}, err
	}
	if kind := strings.TrimSpace(who.kind); kind != "" && !strings.EqualFold(kind, "user") && who.email == "" && !who.hasPersonal {
		return party{object: object}, nil
	}
	aliases, err := who.aliases(p.source)
	if err != nil {
		return party{}, err
	}
	if len(aliases) == 0 {
		if p.format != nil {
			return party{object, true, only(Everyone)}, nil
		}
		if !model.IsPlaceholder(who.name) || !model.IsPlaceholder(who.email) || who.hasPersonal {
			return party{}, refuse("", "a person needs an id, a login or an e-mail address, or no erasure could find them; "+
				`give one, or give a type other than "user" if this is not a person`)
		}
		return party{object, true, only(Log)}, nil
	}
	person := p.addPerson(Person{Aliases: aliases, SubjectAt: object.Index + len(object.Raw) - 1})
	for _, alias := range aliases {
		switch alias.Kind {
		case model.AliasID:
			p.ids = append(p.ids, needle{alias.Value, person})
		case model.AliasLogin:
			p.names = append(p.names, needle{mention.Name(alias.Value), person})
		case model.AliasAddress:
			p.addresses = append(p.addresses, needle{alias.Value, person})
		}
	}
	if !model.IsPlaceholder(who.name) {
		p.names = append(p.names, needle{mention.Name(who.name), person})
	}
	return party{object, true, only(person)}, nil
}

// aliases puts the one least likely to be shared first: an id, a login, an address.
func (who identity) aliases(source string) ([]model.Alias, error) {
	aliases := make([]model.Alias, 0, 2)
	add := func(alias model.Alias) {
		if !model.IsPlaceholder(alias.Value) && !slices.Contains(aliases, alias) {
			aliases = append(aliases, alias)
		}
	}
	if max(len(who.id), len(who.login), len(who.email)) > model.MaxNameBytes {
		return nil, refuse("", "an id, login or e-mail address is over the limit of %d bytes", model.MaxNameBytes)
	}
	add(model.Alias{Kind: model.AliasID, Source: source, Value: who.id})
	add(model.Alias{Kind: model.AliasLogin, Source: source, Value: who.login})
	for _, address := range EmailAddresses(who.email) {
		add(model.Alias{Kind: model.AliasAddress, Value: address})
	}
	for _, name := range [...]string{who.id, who.login} {
		// Also "oidc:ana@example.org", as single sign-on writes a user's name.
		if strings.ContainsAny(name, "@%") {
			for _, address := range mention.Addresses(mention.Readable(name)) {
				add(model.Alias{Kind: model.AliasAddress, Value: address})
			}
		}
	}
	return aliases, nil
}

// EmailAddresses returns the aliases in a value that is known to be an address.
// It takes forms that free text would not be searched for, such as "root@localhost".
func EmailAddresses(value string) []string {
	folded := fold.Text(strings.Trim(value, " \t\r\n\"'()[]."))
	if folded == "" {
		return nil
	}
	if strings.Count(folded, "@") != 1 || strings.ContainsAny(folded, " <>:,;") {
		if found := mention.Addresses(mention.Readable(folded)); len(found) > 0 {
			return found
		}
	}
	if !strings.Contains(folded, "@") {
		return nil
	}
	return []string{folded}
}
