package directory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// Provider is an OpenID Connect provider through which users sign in.
type Provider struct {
	// Name is also what its SCIM links go by, if it has any.
	Name string `json:"name"`
	// Issuer is an https URL, or an http one on loopback. It cannot be changed.
	Issuer   string `json:"issuer"`
	ClientID string `json:"client_id"`
	// Scopes are asked for beside openid, email and profile.
	Scopes []string `json:"scopes,omitempty"`
	// TrustedDomains are those in which an address that the provider has verified is taken
	// for the user's, and finds an existing user.
	TrustedDomains []string `json:"trusted_domains,omitempty"`
	// CreateUsers lets a first sign-in make a user.
	CreateUsers bool `json:"create_users,omitempty"`
	// GroupsClaim is the claim that lists a person's groups. Empty means "groups".
	GroupsClaim string `json:"groups_claim,omitempty"`
	// Roles maps those groups to roles. Everyone who signs in has DefaultRole, if it is set.
	Roles       map[string]account.Role `json:"roles,omitempty" pii:"false"`
	DefaultRole account.Role            `json:"default_role,omitempty"`
}

// rolesOfUsers are those that a person can have. Of several, they get the last.
var rolesOfUsers = []account.Role{"", account.Writer, account.Reader, account.Auditor, account.Privacy, account.Admin}

func checkRole(role account.Role) error {
	if !slices.Contains(rolesOfUsers, role) {
		return invalid("a user's role is writer, reader, auditor, privacy or admin")
	}
	return nil
}

func strongest(roles ...account.Role) account.Role {
	return slices.MaxFunc(roles, func(a, b account.Role) int { return slices.Index(rolesOfUsers, a) - slices.Index(rolesOfUsers, b) })
}

// Check refuses a provider that [Directory.SetProvider] would.
func (p Provider) Check() error {
	err := cmp.Or(checkLabel("a provider's", p.Name), checkText("the issuer", p.Issuer), checkIssuer(p.Issuer),
		checkText("the client id", p.ClientID), checkText("the groups claim", p.GroupsClaim), checkRole(p.DefaultRole))
	if p.ClientID == "" {
		err = cmp.Or(err, error(invalid("a provider needs a client id")))
	}
	for group, role := range p.Roles {
		err = cmp.Or(err, checkText("a group's name", group), checkRole(role))
	}
	if slices.ContainsFunc(p.TrustedDomains, func(domain string) bool { return checkAddress("a@"+domain) != nil || strings.ContainsAny(domain, "*/") }) {
		err = cmp.Or(err, error(invalid("a trusted domain is what follows the @ of an address, with no wildcard")))
	}
	if slices.ContainsFunc(p.Scopes, func(scope string) bool { return !isStorable(scope) || strings.Contains(scope, " ") }) {
		err = cmp.Or(err, error(invalid("a scope is one word")))
	}
	return err
}

func checkIssuer(issuer string) error {
	if u, err := url.Parse(issuer); err == nil && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(issuer, "?# ") {
		ip, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost") {
			return nil
		}
	}
	return invalid("an issuer is an https URL, or an http one on loopback, with no password or query")
}

func (p Provider) trusts(address string) bool {
	_, domain, _ := strings.Cut(address, "@")
	// Not Fold: a look-alike that folds to a trusted domain is another domain.
	return slices.ContainsFunc(p.TrustedDomains, func(trusted string) bool { return len(trusted) == len(domain) && strings.EqualFold(trusted, domain) })
}

const selectProviders = `SELECT name, settings, secret, voucher, suspended FROM lethe_directory_providers WHERE log = $1`

// storedProvider is a provider's row.
type storedProvider struct {
	providerData
	// suspended is set when a restore has lost a change to it.
	suspended bool
}

func (r reader) scanProvider(row lethe.Row) (p storedProvider, err error) {
	var name string
	var settings []byte
	if err = row.Scan(&name, &settings, &p.Secret, &p.Voucher, &p.suspended); err == nil {
		err = json.Unmarshal(settings, &p.Provider)
	}
	p.Provider.Name = name
	if err = cmp.Or(err, p.Voucher.check("providers", r.vouchProvider(p.providerData))); err != nil {
		return storedProvider{}, err
	}
	return p, nil
}

func (p storedProvider) checkInService() error {
	if p.suspended {
		return refused("a restore has lost a change to the provider; an admin can set it again, with its client secret")
	}
	return nil
}

func (r reader) provider(ctx context.Context, name string) (storedProvider, error) {
	if err := checkLabel("a provider's", name); err != nil {
		return storedProvider{}, err
	}
	return r.first(ctx, ErrNoProvider, r.scanProvider, selectProviders+` AND name = $2`, name)
}

func (d *Directory) provider(ctx context.Context, name string) (storedProvider, error) {
	r, err := d.read(ctx)
	if err != nil {
		return storedProvider{}, err
	}
	return r.provider(ctx, name)
}

// Provider returns the provider of a name, or [ErrNoProvider].
func (d *Directory) Provider(ctx context.Context, name string) (Provider, error) {
	stored, err := d.provider(ctx, name)
	return stored.Provider, err
}

// ClientSecret unwraps a provider's client secret.
func (d *Directory) ClientSecret(ctx context.Context, name string) (string, error) {
	stored, err := d.provider(ctx, name)
	if err = cmp.Or(err, stored.checkInService()); err != nil {
		return "", err
	}
	secret, err := d.log.ReadSecret(ctx, stored.Secret)
	return string(secret), err
}

// Providers lists the providers by name.
func (d *Directory) Providers(ctx context.Context) ([]Provider, error) {
	r, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	return r.collect(ctx, func(row lethe.Row) (Provider, error) {
		stored, err := r.scanProvider(row)
		return stored.Provider, err
	}, selectProviders+` ORDER BY name`)
}

// SetProvider adds a provider, or replaces one and ends the sign-ins made through it. The client
// secret is wrapped by the master key. An empty one keeps what the provider has.
func (d *Directory) SetProvider(ctx context.Context, provider Provider, clientSecret string) error {
	if err := provider.Check(); err != nil {
		return err
	}
	return d.change(ctx, func(ctx context.Context, w writer) error {
		was, err := w.provider(ctx, provider.Name)
		next := providerData{Provider: provider, Secret: was.Secret}
		isNew, change := errors.Is(err, ErrNoProvider), withdrawal{Of: ofSettings, Provider: provider.Name}
		switch {
		case isNew && clientSecret == "":
			return invalid("a new provider needs its client secret")
		case isNew:
		case err != nil:
			return err
		case was.Provider.Issuer != provider.Issuer:
			return invalid("a provider's issuer cannot change, because its links would then be to other people; remove it, and add it again")
		case clientSecret != "":
			change.Secret = was.Secret
			if err := w.tx.DestroySecret(ctx, was.Secret); err != nil {
				return err
			}
		case was.suspended:
			return invalid("a restore has lost a change to this provider, so it needs its client secret again")
		case settingsOf(was.Provider) == settingsOf(provider):
			return nil
		}
		if clientSecret != "" {
			if next.Secret, err = w.tx.PutSecret(ctx, []byte(clientSecret)); err != nil {
				return err
			}
		}
		if next.Voucher = w.vouchProvider(next); isNew {
			return w.append(ctx, providerSet.New(next))
		}
		return w.withdraw(ctx, change, providerSet.New(next))
	})
}

func settingsOf(p Provider) string {
	settings, _ := json.Marshal(p) // it is all strings
	return string(settings)
}

// RemoveProvider destroys a provider's client secret, and ends its OIDC links and its sign-ins.
// It deletes no user.
func (d *Directory) RemoveProvider(ctx context.Context, name string) error {
	return d.change(ctx, func(ctx context.Context, w writer) error {
		was, err := w.provider(ctx, name)
		if err == nil {
			err = w.tx.DestroySecret(ctx, was.Secret)
		}
		if err != nil {
			return err
		}
		return w.withdraw(ctx, withdrawal{Of: ofProvider, Provider: name, Secret: was.Secret}, providerRemoved.New(providerName{name}))
	})
}
