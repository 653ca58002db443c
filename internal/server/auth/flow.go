package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	attemptCookie = "lethe_attempt"
	attemptPeriod = 10 * time.Minute
)

// attempt is one sign-in under way. The server stores nothing of it: its state, nonce and PKCE
// verifier are derived from a cookie, so any replica can finish it, in that browser alone.
type attempt struct {
	log      *lethe.Log
	provider directory.Provider
	// callback is the URL that the provider sends the browser back to.
	callback string
	// seed is the cookie: when the attempt ends, and a random text.
	seed string
}

func (a *Auth) attemptOf(r *http.Request) (t attempt, err error) {
	if t.log, err = a.store.Log(r.Context(), r.PathValue("log")); err == nil {
		t.provider, err = directory.Of(t.log).Provider(r.Context(), r.PathValue("provider"))
	}
	if err != nil {
		return t, err
	}
	t.callback = a.origin(r) + "/auth/" + t.log.Name() + "/" + t.provider.Name + "/callback"
	return t, nil
}

func (t attempt) derive(purpose string) string {
	secret := t.log.Store().DeriveKey("sign-in attempts")
	mac := hmac.New(sha256.New, secret[:])
	_, _ = fmt.Fprintf(mac, "%q", []string{purpose, t.log.Name(), t.provider.Name, t.provider.Issuer, t.seed})
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// setCookie leaves the path to the browser, which takes that of the provider's two routes.
func (t attempt) setCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: attemptCookie, Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(t.callback, "https:"),
	})
	w.Header().Set("Referrer-Policy", "no-referrer")
}

func (t attempt) config(discovered *oidc.Provider) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	for _, scope := range t.provider.Scopes {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return &oauth2.Config{ClientID: t.provider.ClientID, Endpoint: discovered.Endpoint(), RedirectURL: t.callback, Scopes: scopes}
}

func (a *Auth) start(call *gate.Call, r *http.Request) error {
	t, err := a.attemptOf(r)
	if err != nil {
		return err
	}
	t.seed = strconv.FormatInt(a.store.Now().Add(attemptPeriod).Unix(), 10) + "." + rand.Text()
	return a.withIssuer(r.Context(), t.provider.Issuer, func(discovered *oidc.Provider) error {
		t.setCookie(call, t.seed, int(attemptPeriod.Seconds()))
		options := []oauth2.AuthCodeOption{oidc.Nonce(t.derive("nonce")), oauth2.S256ChallengeOption(t.derive("verifier"))}
		if r.URL.Query().Has("again") { // the provider must not go by its own session
			// With max_age it must give auth_time. Some take 0 for none.
			options = append(options, oauth2.SetAuthURLParam("prompt", "login"), oauth2.SetAuthURLParam("max_age", "60"))
		}
		target := t.config(discovered).AuthCodeURL(t.derive("state"), options...)
		http.Redirect(call, r, target, http.StatusFound)
		return nil
	})
}

// Finished is a sign-in that a provider has granted.
type Finished struct {
	directory.SignIn
	Token string `json:"token"`
	// Name is what the provider calls the person.
	Name string `json:"-"`
	// ProvedAt is when they last proved to the provider who they are, or zero if it does not say.
	ProvedAt time.Time `json:"-"`
}

// Finish takes the request with which a provider sends a browser back, and signs its user in.
func (a *Auth) Finish(w http.ResponseWriter, r *http.Request) (Finished, error) {
	t, err := a.attemptOf(r)
	if err != nil {
		return Finished{}, err
	}
	if cookie, err := r.Cookie(attemptCookie); err == nil {
		t.seed = cookie.Value
	}
	endText, _, _ := strings.Cut(t.seed, ".")
	end, _ := strconv.ParseInt(endText, 10, 64)
	query := r.URL.Query()
	if a.store.Now().Unix() >= end || !hmac.Equal([]byte(query.Get("state")), []byte(t.derive("state"))) {
		return Finished{}, problem.Invalid("this sign-in was not started in this browser within the last 10 minutes; start it again")
	}
	t.setCookie(w, "", -1)
	var said claims
	err = a.withIssuer(r.Context(), t.provider.Issuer, func(discovered *oidc.Provider) (err error) {
		if err := checkResponseIssuer(query["iss"], t.provider.Issuer, discovered); err != nil {
			return err
		}
		if query.Get("code") == "" {
			return problem.New(http.StatusForbidden, "sign_in_refused", "the provider did not sign the person in"+codeText(query.Get("error")))
		}
		said, err = a.exchange(r.Context(), t, discovered, query.Get("code"))
		return err
	})
	if err != nil {
		return Finished{}, err
	}
	done := Finished{Name: said.name, ProvedAt: said.provedAt(a.store.Now())}
	done.SignIn, done.Token, err = directory.Of(t.log).SignIn(r.Context(), said.identity(t.provider))
	return done, err
}
