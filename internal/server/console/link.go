package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/problem"
)

// LinkPeriod is how long a sign-in link works.
const LinkPeriod = 15 * time.Minute

const linkPath = "/console/sign-in?link="

const links auth.Sealed[link] = "console sign-in links"

type link struct {
	ID        string `json:"i"`
	ExpiresAt int64  `json:"e"`
}

// NewLink returns a URL that signs one browser in, once, as an admin of all logs.
func NewLink(store *lethe.Store, origin string) (string, error) {
	token, err := links.Seal(store, link{rand.Text(), store.Now().Add(LinkPeriod).Unix()})
	return origin + linkPath + token, err
}

func errBadLink() error {
	return problem.New(http.StatusForbidden, "bad_link", "this link has been used, or is over 15 minutes old; `lethe console link` prints another")
}

// redeem makes an account that lasts as long as a session, so that it is listed, recorded
// and revoked as any other is. The account and the link's use are one transaction.
func (c *Console) redeem(ctx context.Context, token string) (key string, err error) {
	l, _ := links.Open(c.Store, token) // none is one that expired in 1970
	if c.Store.Now().Unix() >= l.ExpiresAt {
		return "", errBadLink()
	}
	own, err := c.Store.OwnLog(ctx)
	if err != nil {
		return "", err
	}
	spec := account.Spec{Name: "sign-in link", Role: account.Admin, AllLogs: true, ExpiresAt: c.Store.Now().Add(directory.SignInPeriod)}
	use := lethe.OnceKey{Key: sha256.Sum256([]byte("console link " + l.ID))}
	_, used, err := own.Once(lethe.WithCaller(ctx, lethe.Party{Type: "sign_in_link", ID: l.ID}), use, func(ctx context.Context) (made account.Account, err error) {
		made, key, err = c.Accounts.Create(ctx, own, spec)
		return made, err
	})
	if used {
		return "", errBadLink()
	}
	return key, err
}
