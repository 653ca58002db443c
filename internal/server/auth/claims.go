package auth

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/directory"
)

// claims are what an ID token, or UserInfo, says of a person.
type claims struct {
	name, email      string
	verified, groups gjson.Result
}

func claimsOf(provider directory.Provider, text []byte) claims {
	all := gjson.ParseBytes(text)
	c := claims{all.Get("name").Str, all.Get("email").Str, all.Get("email_verified"), all.Get(gjson.Escape(cmp.Or(provider.GroupsClaim, "groups")))}
	if !c.verified.Exists() {
		c.verified = all.Get("xms_edov") // Entra's: the owner of the address's domain is verified
	}
	return c
}

// complete takes what is missing from others. An address comes with its own verdict.
func (c *claims) complete(other claims) {
	if c.name = cmp.Or(c.name, other.name); !c.verified.Exists() && other.verified.Exists() {
		c.email, c.verified = other.email, other.verified
	}
	if !c.groups.Exists() {
		c.groups = other.groups
	}
}

func (c claims) identity(provider directory.Provider, subject string) directory.Identity {
	identity := directory.Identity{
		Provider: provider.Name, Issuer: provider.Issuer, OutsideID: subject, Name: c.name, Email: c.email,
		EmailVerified: strings.EqualFold(c.verified.String(), "true") || c.verified.String() == "1",
	}
	for _, group := range c.groups.Array() {
		identity.Groups = append(identity.Groups, group.String())
	}
	return identity
}
