package directory

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
)

// SignInPeriod is how long a sign-in lasts.
const SignInPeriod = 8 * time.Hour

// TokenPrefix starts the token of every sign-in, and no account's key.
const TokenPrefix = "lethe_user_"

// SignIn is one user's access to their log. It holds no secret, and nothing personal.
type SignIn struct {
	ID       string `json:"id"`
	Log      string `json:"log"`
	User     string `json:"user"`
	Provider string `json:"provider"`
	// Role is the strongest of the one that the provider gave and those of the user's groups
	// now. It is empty if there is none, and the sign-in then allows nothing.
	Role       account.Role `json:"role"`
	SignedInAt time.Time    `json:"signed_in_at"`
	ExpiresAt  time.Time    `json:"expires_at"`

	seq int64
}

// Party is how events name the user.
func (s SignIn) Party() lethe.Party { return User{ID: s.User}.Party() }

// verifier is keyed, so that someone who can only write to the database can neither add a
// sign-in nor move one to another user.
func (s SignIn) verifier(store *lethe.Store, token string) []byte {
	secret := store.DeriveKey("sign-in verifiers")
	mac := hmac.New(sha256.New, secret[:])
	_, _ = fmt.Fprintln(mac, token, s.Log, s.User, s.Provider, s.Role, s.seq, s.SignedInAt.UnixMicro(), s.ExpiresAt.UnixMicro())
	return mac.Sum(nil)
}

// SignIn signs in the user of an identity, or fails with [ErrRefused]. The token is returned
// this once. The first time, it links the identity to the user who has its address, if that
// is verified and in a trusted domain; or else it makes a user, if the provider may.
func (d *Directory) SignIn(ctx context.Context, identity Identity) (_ SignIn, token string, err error) {
	store := d.log.Store()
	now := store.Now().UTC().Truncate(time.Microsecond)
	s := SignIn{ID: d.newID(), Log: d.log.Name(), Provider: identity.Provider, SignedInAt: now, ExpiresAt: now.Add(SignInPeriod)}
	token = TokenPrefix + s.ID + "_" + rand.Text()
	err = d.change(lethe.WithCaller(ctx, lethe.Party{Type: "provider", ID: identity.Provider}), func(ctx context.Context, w writer) error {
		stored, err := w.provider(ctx, identity.Provider)
		if err = cmp.Or(err, stored.checkInService()); err != nil {
			return err
		}
		user, err := w.identify(ctx, stored.Provider, identity)
		if err != nil {
			return err
		}
		s.User, s.Role = user.ID, stored.Provider.roleOf(identity)
		if s.seq, err = w.appendAt(lethe.WithCaller(ctx, user.Party()), signedIn.New(signInData{s.User, s.Provider, s.ID, s.Role})); err != nil {
			return err
		}
		_, err = w.tx.ExecContext(ctx, `INSERT INTO lethe_sign_ins (id, log, user_id, provider, role, seq, verifier, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			s.ID, s.Log, s.User, s.Provider, string(s.Role), s.seq, s.verifier(store, token), now.UnixMicro(), s.ExpiresAt.UnixMicro())
		if err == nil {
			s.Role, err = w.roleNow(ctx, s)
		}
		return err
	})
	if err != nil {
		return SignIn{}, "", err
	}
	return s, token, nil
}

// roleNow fails unless a sign-in still stands. It is judged by what has happened since its
// event, so nothing has to find and end it, and enabling a user does not bring it back.
func (r reader) roleNow(ctx context.Context, s SignIn) (account.Role, error) {
	roles, err := r.collect(ctx, func(row lethe.Row) (account.Role, error) {
		var g Group
		var group, member voucher
		if err := row.Scan(&g.ID, &g.Provider, &g.Role, &group, &member); err != nil || g.Role == "" {
			return "", err
		}
		return g.Role, cmp.Or(group.check("groups", r.vouchGroup(g)), member.check("members", r.vouchMember(g.ID, s.User)))
	}, `SELECT coalesce(g.id, ''), coalesce(g.provider, ''), coalesce(g.role, ''), coalesce(g.voucher, ''), coalesce(m.voucher, '') FROM lethe_directory_users u
		LEFT JOIN lethe_directory_members m ON m.log = u.log AND m.user_id = u.id
		LEFT JOIN lethe_directory_groups g ON g.log = m.log AND g.id = m.group_id
		WHERE u.log = $1 AND u.id = $2 AND u.state = 'active' AND u.disabled_seq < $4
		AND EXISTS (SELECT 1 FROM lethe_directory_providers WHERE log = $1 AND name = $3 AND seq < $4)
		AND EXISTS (SELECT 1 FROM lethe_directory_links WHERE log = $1 AND provider = $3 AND kind = 'oidc' AND user_id = $2 AND seq < $4)`,
		s.User, s.Provider, s.seq)
	if err != nil {
		return "", err
	} else if len(roles) == 0 {
		return "", account.ErrBadKey
	}
	return strongest(append(roles, s.Role)...), nil
}

// Authenticate returns the sign-in of a token, or [account.ErrBadKey]. It always asks the
// database, so disabling or deleting a user takes effect in every process at once.
func Authenticate(ctx context.Context, store *lethe.Store, token string) (SignIn, error) {
	rest, isToken := strings.CutPrefix(token, TokenPrefix)
	id, _, _ := strings.Cut(rest, "_")
	id, err := checkID("sign-in", id)
	if !isToken || err != nil {
		return SignIn{}, account.ErrBadKey
	}
	s := SignIn{ID: id}
	var verifier []byte
	err = store.DB().QueryRowContext(ctx, `SELECT log, user_id, provider, role, seq, verifier, created_at, expires_at FROM lethe_sign_ins WHERE id = $1`, id).
		Scan(&s.Log, &s.User, &s.Provider, &s.Role, &s.seq, &verifier, (*micros)(&s.SignedInAt), (*micros)(&s.ExpiresAt))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return SignIn{}, fmt.Errorf("reading a sign-in: %w", err)
	}
	if !hmac.Equal(verifier, s.verifier(store, token)) || !store.Now().Before(s.ExpiresAt) {
		return SignIn{}, account.ErrBadKey
	}
	log, err := store.Log(ctx, s.Log)
	if errors.Is(err, lethe.ErrNoLog) {
		return SignIn{}, account.ErrBadKey
	} else if err != nil {
		return SignIn{}, err
	}
	r, err := Of(log).read(ctx)
	if err == nil {
		s.Role, err = r.roleNow(ctx, s)
	}
	if err != nil {
		return SignIn{}, err
	}
	return s, nil
}

// SignOut ends the sign-in of a token, or fails with [account.ErrBadKey].
func SignOut(ctx context.Context, store *lethe.Store, token string) error {
	s, err := Authenticate(ctx, store, token)
	if err != nil {
		return err
	}
	log, err := store.Log(ctx, s.Log)
	if err != nil {
		return err
	}
	return Of(log).change(lethe.WithCaller(ctx, s.Party()), func(ctx context.Context, w writer) error {
		if _, err := w.tx.ExecContext(ctx, `DELETE FROM lethe_sign_ins WHERE id = $1`, s.ID); err != nil {
			return err
		}
		return w.append(ctx, signedOut.New(signInData{User: s.User, Provider: s.Provider, SignIn: s.ID}))
	})
}
