package directory

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lethe/lethe/account"
)

// Identity is what a provider has said of someone, in an ID token that the caller has verified.
type Identity struct {
	Provider string
	// Issuer and OutsideID are the token's iss and sub.
	Issuer, OutsideID string
	Name, Email       string
	// EmailVerified must be set for the address to be used, or stored at all.
	EmailVerified bool
	Groups        []string
}

func refused(why string) error { return fmt.Errorf("%w: %s", ErrRefused, why) }

func (p Provider) roleOf(identity Identity) account.Role {
	role := p.DefaultRole
	for _, group := range identity.Groups {
		role = strongest(role, p.Roles[group])
	}
	return role
}

// link leaves out a value that no user can have, which is no reason to lock someone out.
func (i Identity) link() Link {
	link := Link{Provider: i.Provider, Kind: OIDC, OutsideID: i.OutsideID}
	if name := strings.TrimSpace(i.Name); isStorable(name) {
		link.Name = name
	}
	if i.EmailVerified && checkAddress(i.Email) == nil {
		link.Email = i.Email
	}
	return link
}

// identify finds, links or makes the active user of an identity.
func (w writer) identify(ctx context.Context, provider Provider, identity Identity) (user User, err error) {
	if identity.Issuer != provider.Issuer || !isStorable(identity.OutsideID) {
		return User{}, refused("the token is not of the provider's issuer, or names nobody")
	}
	link := identity.link()
	was, err := w.link(ctx, provider.Name, OIDC, "outside_id", identity.OutsideID)
	if was.User != "" {
		user, err = w.linkedUser(ctx, identity, was.User)
	} else if err == nil {
		user, err = w.firstSignIn(ctx, provider, identity, link)
	}
	if err != nil {
		return User{}, err
	} else if user.State != Active {
		return User{}, refused("the user is disabled")
	}
	link.User = user.ID
	return user, w.setLink(ctx, was, link, w.vouchIdentity(identity, user.ID))
}

func (r reader) linkedUser(ctx context.Context, identity Identity, id string) (User, error) {
	stored, err := r.first(ctx, nil, column[voucher],
		`SELECT voucher FROM lethe_directory_links WHERE log = $1 AND user_id = $2 AND provider = $3 AND kind = 'oidc'`, id, identity.Provider)
	if err = cmp.Or(err, stored.check("links", r.vouchIdentity(identity, id))); err != nil {
		return User{}, err
	}
	return r.liveUser(ctx, id)
}

func (w writer) firstSignIn(ctx context.Context, provider Provider, identity Identity, link Link) (User, error) {
	// One answer for both, so that a stranger cannot ask who has a user.
	unknown := refused("this person has no user here that the provider is trusted to name; an admin can make one, and trust the domain of its address")
	user, err := w.holder(ctx, identity.Email)
	trusted := link.Email != "" && provider.trusts(link.Email)
	switch {
	case err != nil:
		return User{}, err
	case user.ID == "" && provider.CreateUsers && trusted:
		return w.createUser(ctx, link.Profile)
	case user.ID == "" && provider.CreateUsers:
		// With the address, this user would be found by its real owner's first sign-in.
		return w.createUser(ctx, Profile{Name: link.Name})
	case user.ID == "" || !trusted:
		return User{}, unknown
	}
	vouchers, err := w.nameVouchers(ctx, user.ID)
	if err != nil {
		return User{}, err
	} else if want := w.vouchName(user.ID, link.Email); !vouchers.email.is(want) && !vouchers.login.is(want) {
		return User{}, refused("a provider or a restore has changed the address of this user; if it is theirs, an admin can confirm it with `lethe user update --email`")
	}
	other, err := w.link(ctx, provider.Name, OIDC, "user_id", user.ID)
	if other.User != "" {
		return User{}, refused("the address is that of a user whom the provider knows as someone else")
	}
	return user, err
}
