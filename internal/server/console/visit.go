package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/auth"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	maxForm = 64 << 10
	// policy lacks only the pages that may frame this one.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors "
)

// visit is one request of a browser. What it exports is for the templates.
type visit struct {
	console *Console
	call    *gate.Call
	request *http.Request
	// Root is the path of the console, and Base that of the log's pages or of the viewer.
	Root, Base string
	Log        string
	// Section is the part of the console that the page belongs to.
	Section string
	Caller  gate.Caller
	// Viewer is set in the embedded viewer.
	Viewer *auth.Viewer

	session session
	// findCaller is asked for each request to the API, and again while one streams.
	findCaller func(context.Context) (gate.Caller, error)
	secure     bool
}

func (c *Console) serve(handle handler) gate.Handler {
	return func(call *gate.Call, r *http.Request) error {
		origin, err := url.Parse(c.Origin(r))
		if err != nil {
			return problem.Invalid("the request's Host is not a host")
		}
		v := &visit{console: c, call: call, request: r, Root: origin.EscapedPath() + "/console", secure: origin.Scheme == "https"}
		call.Header().Set("Content-Security-Policy", policy+"'none'")
		call.Header().Set("Referrer-Policy", "same-origin")
		call.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		if err = v.readForm(origin); err == nil {
			err = handle(v)
		}
		if err == nil || call.Answered() {
			return err
		}
		return v.showProblem(problem.Of(err))
	}
}

func (v *visit) readForm(origin *url.URL) error {
	// Behind a proxy, Host may not be what the browser asked for.
	asSent := *v.request
	if asSent.Host = origin.Host; v.console.crossSite.Check(&asSent) != nil {
		return problem.New(http.StatusForbidden, "cross_site", "this request came from another site, and nothing was done")
	}
	v.request.Body = http.MaxBytesReader(v.call, v.request.Body, maxForm)
	if v.request.ParseForm() != nil {
		return problem.Invalid("the form is over 64 KiB, or the address is not well formed")
	}
	return nil
}

func (v *visit) context() context.Context { return v.request.Context() }

// Field is a value of the form or the URL, without the space around it.
func (v *visit) Field(name string) string { return strings.TrimSpace(v.request.Form.Get(name)) }

// Can reports whether the caller has a role. It decides what is offered, and the API what is done.
func (v *visit) Can(role account.Role) bool { return v.Caller.Role.Includes(role) }

// IsPart reports a request for part of a page.
func (v *visit) IsPart() bool { return v.request.Header.Get("HX-Request") != "" }

func (v *visit) redirect(path string) error {
	if v.IsPart() {
		v.call.Header().Set("HX-Redirect", path)
		v.call.WriteHeader(http.StatusNoContent)
	} else {
		http.Redirect(v.call, v.request, path, http.StatusSeeOther)
	}
	return nil
}

// thenShow ends a change by going to one of the log's pages.
func (v *visit) thenShow(page string, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(v.Base + page)
}

// nextSteps say what to do about a problem, by its code.
var nextSteps = map[string]string{
	"forbidden":       "Ask an administrator for a role that allows it.",
	"not_found":       "Check the address. It may also have expired, or belong to a log that you cannot reach.",
	"rate_limited":    "Wait a moment, and try again.",
	"overloaded":      "Wait a moment, and try again.",
	"timeout":         "Try again, with a shorter stretch of time if it was a search.",
	"unavailable":     "Try again shortly. If it goes on, tell whoever runs the server.",
	"internal":        "Tell whoever runs the server.",
	"damaged":         "Open Health and verify the log, or tell whoever runs the server.",
	"key_lost":        "Open Health, which says how to mend it.",
	"not_fresh":       "Use a key for this step, or ask an administrator to have the provider send that claim.",
	"provider_failed": "Try again, or tell an administrator. A key still signs you in.",
	"sign_in_refused": "Ask an administrator to add or enable your user.",
}

type problemPage struct {
	*problem.Problem
	Next string
}

func (v *visit) showProblem(p *problem.Problem) error {
	if p.Status == problem.StatusGone {
		return p
	} else if p.Cause() != nil {
		v.console.Logger.Error("console", "route", v.request.Pattern, "error", p.Cause().Error())
	}
	name := "problem"
	if v.IsPart() {
		name = "notice"
	}
	return v.renderAs(p.Status, name, problemPage{p, nextSteps[p.Code]})
}
