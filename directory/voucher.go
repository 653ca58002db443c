package directory

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/lethe/lethe"
)

// A voucher is a keyed digest of a fact that leads to a role. It is made with the event and
// copied to the row, so someone who can only write to the database cannot make such a fact up,
// and checking it needs no event, which may have expired.
type voucher string

func (r reader) vouch(kind string, fact ...string) voucher {
	secret := r.store.DeriveKey("directory vouchers")
	mac := hmac.New(sha256.New, secret[:])
	// Without the plus, what is escaped depends on the version of Unicode.
	_, _ = fmt.Fprintf(mac, "%+q %+q %+q", kind, r.log, fact)
	return voucher(base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18]))
}

func (v voucher) is(other voucher) bool { return hmac.Equal([]byte(v), []byte(other)) }

// check fails unless a row of a table has the voucher that it should.
func (v voucher) check(table string, want voucher) error {
	if !v.is(want) {
		return &lethe.Fault{Problem: "a row of lethe_directory_" + table + " is not one that Lethe wrote; run `lethe rebuild`"}
	}
	return nil
}

func (r reader) vouchProvider(p providerData) voucher {
	return r.vouch("provider", settingsOf(p.Provider), p.Secret)
}

func (r reader) vouchGroup(g Group) voucher {
	return r.vouch("group", g.ID, g.Provider, string(g.Role))
}

func (r reader) vouchMember(group, user string) voucher { return r.vouch("member", group, user) }

func (r reader) vouchIdentity(i Identity, user string) voucher {
	return r.vouch("identity", i.Provider, i.Issuer, i.OutsideID, user)
}

// vouchName lets a first sign-in find a user by their address or login.
func (r reader) vouchName(user, name string) voucher {
	if name == "" {
		return ""
	}
	return r.vouch("name", user, Fold(name))
}

// nameVouchers are a user's. One is empty for a value that a provider has changed.
type nameVouchers struct{ email, login voucher }

func (r reader) nameVouchers(ctx context.Context, user string) (nameVouchers, error) {
	return r.first(ctx, ErrNoUser, func(row lethe.Row) (v nameVouchers, err error) {
		err = row.Scan(&v.email, &v.login)
		return v, err
	}, `SELECT email_voucher, login_voucher FROM lethe_directory_users WHERE log = $1 AND id = $2`, user)
}
