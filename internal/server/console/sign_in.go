package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// nextCookie marks a sign-in at a provider as the console's, and holds the page to go on
// to and whether that has asked for a fresh sign-in.
const nextCookie = "lethe_next"

// maxNameBytes keeps the cookie small.
const maxNameBytes = 200

type signInPage struct {
	Log       string
	Providers []string
	Refusal   string
}

// showSignIn only offers to use a link, because mail and chat programs fetch those that they see.
func showSignIn(v *visit) error { return renderSignIn(v, http.StatusOK, "") }

func renderSignIn(v *visit, status int, refusal string) error {
	page := signInPage{Log: cmp.Or(v.Field("log"), "default"), Refusal: refusal}
	// A log that does not open looks like one without providers, and a key still works.
	if log, err := v.console.Store.Log(v.context(), page.Log); err == nil {
		providers, _ := directory.Of(log).Providers(v.context())
		for _, provider := range providers {
			page.Providers = append(page.Providers, provider.Name)
		}
	}
	return v.renderAs(status, "sign-in", page)
}

func signIn(v *visit) (err error) {
	s := session{Key: strings.TrimSpace(v.request.PostForm.Get("key")), ProvedAt: v.Now()}
	// A link may be pasted in place of a key, and then leads back to the page that asked for it.
	_, pasted, _ := strings.Cut(s.Key, linkPath)
	if link := cmp.Or(v.Field("link"), pasted); link != "" {
		s.ByLink = true
		s.Key, err = v.console.redeem(v.context(), link)
	} else {
		err = v.checkKey(s)
	}
	if err == nil {
		return v.begin(s, v.Field("next"))
	}
	if p := problem.Of(err); p.Status < http.StatusInternalServerError {
		v.request.Form.Del("link")
		return renderSignIn(v, http.StatusForbidden, p.Detail)
	}
	return err
}

// checkKey takes no user's token, with which an old sign-in would pass for a fresh one.
func (v *visit) checkKey(s session) error {
	if s.isUser() {
		return account.ErrBadKey
	}
	caller, err := v.console.Authenticate(v.context(), s.Key)
	if err != nil {
		return err
	} else if !caller.Role.Includes(account.Reader) {
		return problem.Invalid("a key with the role " + string(caller.Role) + " cannot read; use one with the role reader, auditor, privacy or admin")
	}
	log, err := v.console.Store.Log(v.context(), caller.Log)
	if err != nil {
		return err
	}
	return log.RecordActivity(lethe.WithCaller(v.context(), caller.Party), lethe.Activity{Name: "console.signed_in"})
}

// startAtProvider goes through the provider's own start, whose path its cookie needs.
func startAtProvider(v *visit) error {
	v.setCookie(nextCookie, url.Values{"next": {v.Field("next")}, "again": {v.Field("again")}}.Encode(), 600)
	start := strings.TrimSuffix(v.Root, "/console") + "/auth/" + v.segment("log") + "/" + v.segment("provider") + "/start"
	return v.redirect(withParameters(start, "again", v.Field("again")))
}

// Land takes over a sign-in at a provider if the console has started it: a failure is then a
// page, and a success a session.
func (c *Console) Land(providers *auth.Auth, start, callback gate.Handler) (_, _ gate.Handler) {
	ifOurs := func(ours handler, other gate.Handler) gate.Handler {
		return func(call *gate.Call, r *http.Request) error {
			if _, err := r.Cookie(secureName(nextCookie, strings.HasPrefix(c.Origin(r), "https:"))); err != nil {
				return other(call, r)
			}
			return c.serve(ours)(call, r)
		}
	}
	return ifOurs(func(v *visit) error { return start(v.call, v.request) }, start), ifOurs(func(v *visit) error { return v.land(providers) }, callback)
}

func (v *visit) land(providers *auth.Auth) error {
	asked, _ := url.ParseQuery(v.cookie(nextCookie)) // begin takes only the console's pages
	v.setCookie(nextCookie, "", -1)
	done, err := providers.Finish(v.call, v.request)
	if err != nil {
		return err
	}
	s := session{Key: done.Token, ProvedAt: done.ProvedAt}
	if len(done.Name) <= maxNameBytes {
		s.Name = done.Name
	}
	if asked.Get("again") != "" && !s.isFresh(v.Now()) {
		return cmp.Or[error](directory.SignOut(v.context(), v.console.Store, done.Token), problem.New(http.StatusForbidden, "not_fresh",
			"the provider has not confirmed a sign-in from the last 10 minutes: its ID token has no auth_time, or an older one"))
	}
	return v.begin(s, asked.Get("next"))
}
