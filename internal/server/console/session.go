package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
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
	// ByLink is set if the key's account was made for this session.
	ByLink bool `json:",omitempty"`
}

func (s session) isUser() bool { return strings.HasPrefix(s.Key, directory.TokenPrefix) }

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
	switch _, ended, err := lethe.Once(ctx, log, s.end(), func(context.Context) (bool, error) { return false, errNotEnded }); {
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

// begin starts a session, which also ends with the browser, and goes on to a page of the console.
func (v *visit) begin(s session, next string) error {
	s.ID, s.At = rand.Text(), v.console.Store.Now()
	token, err := sessions.Seal(v.console.Store, s)
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, token, 0)
	if !strings.HasPrefix(next, v.Root+"/logs") || strings.Contains(strings.Split(next, "?")[0], "/..") {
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
		return handle(v)
	}
}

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
func (v *visit) IsFresh() bool { return v.console.Store.Now().Before(v.session.At.Add(freshPeriod)) }

// fresh guards what cannot be undone, and what would give another way to sign in.
func fresh(handle handler) handler {
	return func(v *visit) error {
		if !v.IsFresh() {
			return problem.New(http.StatusForbidden, "stale", "this needs a sign-in from the last 10 minutes, and nothing was done")
		}
		return handle(v)
	}
}

func signOut(v *visit) error {
	err := v.resume()
	if err == nil {
		err = v.endSession(lethe.WithCaller(v.context(), v.Caller.Party))
	}
	if err != nil && !errors.Is(err, account.ErrBadKey) {
		return err
	}
	v.setCookie(sessionCookie, "", -1)
	return v.redirect(v.Root + "/sign-in")
}

func (v *visit) endSession(ctx context.Context) error {
	if v.session.isUser() {
		return directory.SignOut(ctx, v.console.Store, v.session.Key)
	}
	log, err := v.console.Store.Log(ctx, v.Caller.Log)
	if err != nil {
		return err
	}
	if v.session.ByLink {
		_, err = v.console.Accounts.Revoke(ctx, log, v.Caller.Party.ID)
		return err
	}
	_, _, err = lethe.Once(ctx, log, v.session.end(), func(ctx context.Context) (bool, error) {
		return true, log.Record(ctx, lethe.Activity{Name: "console.signed_out"})
	})
	return err
}
