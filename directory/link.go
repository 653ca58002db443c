package directory

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lethe/lethe"
)

// LinkKind says how a provider knows a user.
type LinkKind string

// The kinds of link. A provider has at most one of each to a user.
const (
	// SCIM is for a user whom the provider sends.
	SCIM LinkKind = "scim"
	// OIDC is for one who signs in through it.
	OIDC LinkKind = "oidc"
)

// Link ties a user to a provider, and holds what that provider says of them. All that is personal.
type Link struct {
	User      string   `json:"user"`
	Provider  string   `json:"provider"`
	Kind      LinkKind `json:"kind"`
	OutsideID string   `json:"outside_id"`
	Profile
	// Attributes is up to 64 KiB of the caller's own, such as a SCIM resource.
	Attributes string `json:"attributes,omitempty"`
	// OtherEmails become aliases of the user. They are not read back.
	OtherEmails []string `json:"-"`
	// Active is whether the user is. A provider can disable anyone it has a link to, and
	// enable only those whom it has disabled.
	Active    bool      `json:"active"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

const (
	maxAttributeBytes = 64 << 10
	maxOtherEmails    = 100
)

func (l Link) check() error {
	switch {
	case l.Provider == "":
		return invalid("a link needs a provider's name")
	case len(l.Attributes) > maxAttributeBytes:
		return invalid("a user's attributes are over the limit of 64 KiB")
	case len(l.OtherEmails) > maxOtherEmails:
		return invalid("a user has at most 100 e-mail addresses")
	}
	return cmp.Or(checkText("a provider's name", l.Provider), checkText("an outside id", l.OutsideID), l.checkValues())
}

const selectLinks = `SELECT l.user_id, l.provider, l.kind, l.outside_id, l.name, l.email, l.login, l.attributes, u.state, l.created_at, l.updated_at, u.updated_at
	FROM lethe_directory_links l CROSS JOIN lethe_directory_users u WHERE u.log = l.log AND u.id = l.user_id AND l.log = $1 AND `

func scanLink(row lethe.Row) (l Link, err error) {
	var state State
	var userUpdated time.Time
	err = row.Scan(&l.User, &l.Provider, &l.Kind, &l.OutsideID, &l.Name, &l.Email, &l.Login, &l.Attributes, &state,
		(*micros)(&l.CreatedAt), (*micros)(&l.UpdatedAt), (*micros)(&userUpdated))
	if l.Active = state == Active; userUpdated.After(l.UpdatedAt) {
		l.UpdatedAt = userUpdated
	}
	return l, err
}

// link returns the one whose column has a value, or a zero one.
func (r reader) link(ctx context.Context, provider string, kind LinkKind, column, value string) (Link, error) {
	if !isStorable(value) {
		return Link{}, nil
	}
	return r.first(ctx, nil, scanLink, selectLinks+`l.provider = $2 AND l.kind = $3 AND l.`+column+` = $4 LIMIT 1`, provider, string(kind), value)
}

func (r reader) scimLink(ctx context.Context, provider, user string) (Link, error) {
	user, err := checkID("user", user)
	if err != nil {
		return Link{}, err
	}
	link, err := r.link(ctx, provider, SCIM, "user_id", user)
	if link.User == "" {
		return Link{}, cmp.Or(err, ErrNoUser)
	}
	return link, nil
}

// Link returns a provider's SCIM link to a user, or [ErrNoUser].
func (d *Directory) Link(ctx context.Context, provider, user string) (Link, error) {
	r, err := d.read(ctx)
	if err != nil {
		return Link{}, err
	}
	return r.scimLink(ctx, provider, user)
}

// LinksOf lists a user's links.
func (d *Directory) LinksOf(ctx context.Context, user string) ([]Link, error) {
	user, err := checkID("user", user)
	if err != nil {
		return nil, err
	}
	r, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	return r.collect(ctx, scanLink, selectLinks+`l.user_id = $2 ORDER BY l.seq`, user)
}

// LinkQuery selects SCIM links of one provider. Each other field narrows it if it is set.
type LinkQuery struct {
	Provider string
	// Login matches in any letter case, and the other two exactly.
	User, Login, OutsideID string
}

// Links lists links in the order of their users' ids.
func (d *Directory) Links(ctx context.Context, q LinkQuery, page Page) ([]Link, error) {
	query, args, possible := narrow(selectLinks+`l.kind = 'scim' AND l.provider = $3`, []any{q.Provider},
		[][2]string{{"l.user_id", q.User}, {"l.login_key", Fold(q.Login)}, {"l.outside_id", q.OutsideID}})
	if !possible {
		return nil, nil
	} else if q == (LinkQuery{Provider: q.Provider}) {
		query += inOrder("l")
	}
	return d.readPage(ctx, page, scanLink, query, "l.user_id", args...)
}

// narrow adds to a query for [readPage] those columns whose value is set.
func narrow(query string, args []any, equal [][2]string) (_ string, _ []any, possible bool) {
	for _, pair := range equal {
		if pair[1] == "" {
			continue
		} else if !isStorable(pair[1]) {
			return "", nil, false
		}
		args = append(args, pair[1])
		query += fmt.Sprintf(` AND %s = $%d`, pair[0], len(args)+2)
	}
	return query, args, true
}

// CountLinks counts a provider's SCIM links.
func (d *Directory) CountLinks(ctx context.Context, provider string) (int, error) {
	r, err := d.read(ctx)
	if err != nil {
		return 0, err
	}
	return r.first(ctx, nil, column[int], `SELECT count(*) FROM lethe_directory_links l WHERE log = $1 AND provider = $2 AND kind = 'scim'`+inOrder("l"), provider)
}
