package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	sessionCookie = "lethe_session"
	// freshPeriod is how long after a sign-in one may do what cannot be undone.
	freshPeriod = 10 * time.Minute

	sessions auth.Sealed[session] = "console sessions"
)

// session is the content of the cookie. Its key is asked about at every request, so
// revoking an account or disabling a user ends it.
type session struct {
	ID  string
	Key string
	At  time.Time
	// ProvedAt is when its holder last proved who they are. At a provider, that may be long before.
	ProvedAt time.Time
	// Name is a user's.
	Name string `json:",omitempty"`
	// ByLink is set if the key's account was made for this session.
	ByLink bool `json:",omitempty"`
}

func (s session) isUser() bool { return strings.HasPrefix(s.Key, directory.TokenPrefix) }

func (s session) isFresh(now time.Time) bool { return now.Before(s.ProvedAt.Add(freshPeriod)) }

// end names the request that ends a session. Its answer is kept for longer than a session lasts.
func (s session) end() lethe.OnceKey {
	return lethe.OnceKey{Key: sha256.Sum256([]byte("console sign-out " + s.ID))}
}

var errNotEnded = errors.New("the session has not been ended")

// callerOf fails with [account.ErrBadKey] once a session is over.
func (c *Console) callerOf(ctx context.Context, s session) (gate.Caller, error) {
	if !c.Store.Now().Before(s.At.Add(directory.SignInPeriod)) {
		return gate.Caller{}, account.ErrBadKey
	}
	caller, err := c.Authenticate(ctx, s.Key)
	if err != nil || s.isUser() || s.ByLink {
		return caller, err // signing out ends such a key itself
	}
	log, err := c.Store.Log(ctx, caller.Log)
	if err != nil {
		return gate.Caller{}, err
	}
	switch _, ended, err := log.Once(ctx, s.end(), func(context.Context) (bool, error) { return false, errNotEnded }); {
	case ended:
		return gate.Caller{}, account.ErrBadKey
	case !errors.Is(err, errNotEnded):
		return gate.Caller{}, err
	}
	return caller, nil
}

// secureName has a prefix under TLS, with which no other host can set the cookie.
func secureName(name string, secure bool) string {
	if secure {
		return "__Host-" + name
	}
	return name
}

// setCookie is Lax, and not Strict, so that a provider's redirect and a shared link find it.
func (v *visit) setCookie(name, value string, maxAge int) {
	http.SetCookie(v.call, &http.Cookie{
		Name: secureName(name, v.secure), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.secure,
	})
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.request.Cookie(secureName(name, v.secure)); err == nil {
		return cookie.Value
	}
	return ""
}

// logPage is a path below the console's that no browser reads as one that leads elsewhere.
var logPage = regexp.MustCompile(`^/logs(/\w[\w.-]*)*(\?|$)`)

// begin starts a session, which also ends with the browser, and goes on to a page of the console.
// It ends the one before, which signing out could no longer reach.
func (v *visit) begin(s session, next string) error {
	_ = v.end() // a fault in that one's log must not keep anyone from another
	s.ID, s.At = rand.Text(), v.console.Store.Now()
	token, err := sessions.Seal(v.console.Store, s)
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, token, 0)
	if page, below := strings.CutPrefix(next, v.Root); !below || !logPage.MatchString(page) {
		next = v.Root + "/"
	}
	return v.redirect(next)
}

func (v *visit) resume() (err error) {
	v.session, _ = sessions.Open(v.console.Store, v.cookie(sessionCookie)) // none is one that ended long ago
	v.findCaller = func(ctx context.Context) (gate.Caller, error) { return v.console.callerOf(ctx, v.session) }
	caller, err := v.findCaller(v.context())
	if err == nil {
		v.Caller = caller
	}
	return err
}

// signedIn admits a visit that has a session.
func signedIn(handle handler) handler {
	return func(v *visit) error {
		v.Log = v.request.PathValue("log")
		v.Base = v.Root + "/logs/" + url.PathEscape(v.Log)
		_, rest, _ := strings.Cut(v.request.Pattern, "{log}/")
		v.Section, _, _ = strings.Cut(rest, "/")
		if err := v.resume(); errors.Is(err, account.ErrBadKey) {
			return v.redirect(v.SignInLink(""))
		} else if err != nil {
			return err
		}
		if !v.Can(account.Reader) {
			return problem.New(http.StatusForbidden, "forbidden", "your user has no role that can read this log")
		}
		return handle(v)
	}
}

// needs guards a page that would show something before the API has been asked for that role.
func needs(role account.Role, handle handler) handler {
	return func(v *visit) error {
		if !v.Can(role) {
			return problem.New(http.StatusForbidden, "forbidden", "this needs the role "+string(role))
		}
		return handle(v)
	}
}

// Me is what the page calls whoever is signed in.
func (v *visit) Me() string { return cmp.Or(v.session.Name, v.Caller.Party.Name, "Signed in") }

// SignInLink leads to the sign-in, and from there back to this page.
func (v *visit) SignInLink(again string) string {
	next := strings.TrimSuffix(v.Root, "/console") + v.request.URL.RequestURI()
	if current, err := url.Parse(v.request.Header.Get("HX-Current-URL")); err == nil && v.IsPart() {
		next = current.RequestURI()
	} else if v.request.Method != http.MethodGet || v.Log == "" {
		next = ""
	}
	return withParameters(v.Root+"/sign-in", "log", v.Log, "next", next, "again", again)
}

// IsFresh reports a sign-in that is recent enough for what cannot be undone.
func (v *visit) IsFresh() bool { return v.session.isFresh(v.Now()) }

// fresh guards what cannot be undone, and what would give another way to sign in.
func fresh(handle handler) handler {
	return func(v *visit) error {
		if !v.IsFresh() {
			return problem.New(http.StatusForbidden, "stale", "this needs a sign-in from the last 10 minutes, and nothing was done")
		}
		return handle(v)
	}
}
