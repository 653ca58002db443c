package auth

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/directory"
)

// claims are what an ID token, or UserInfo, says of a person.
type claims struct {
	subject, name, email string
	verified, groups     gjson.Result
	// authTime is in seconds. Only the ID token's counts.
	authTime int64
}

func claimsOf(provider directory.Provider, text []byte) claims {
	all := gjson.ParseBytes(text)
	c := claims{
		name: all.Get("name").Str, email: all.Get("email").Str, authTime: all.Get("auth_time").Int(),
		verified: all.Get("email_verified"), groups: all.Get(gjson.Escape(cmp.Or(provider.GroupsClaim, "groups"))),
	}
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

// maxSkew is how far a provider's clock may be ahead.
const maxSkew = 5 * time.Minute

// provedAt is zero for an auth_time that is missing, or that cannot be true.
func (c claims) provedAt(now time.Time) time.Time {
	if c.authTime <= 0 || c.authTime > now.Add(maxSkew).Unix() {
		return time.Time{}
	}
	return time.Unix(min(c.authTime, now.Unix()), 0)
}

func (c claims) identity(provider directory.Provider) directory.Identity {
	identity := directory.Identity{
		Provider: provider.Name, Issuer: provider.Issuer, OutsideID: c.subject, Name: c.name, Email: c.email,
		EmailVerified: strings.EqualFold(c.verified.String(), "true") || c.verified.String() == "1",
	}
	for _, group := range c.groups.Array() {
		identity.Groups = append(identity.Groups, group.String())
	}
	return identity
}
