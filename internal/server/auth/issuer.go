package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"

	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/server/problem"
)

// discoveryPeriod is how long an issuer's endpoints are remembered.
const discoveryPeriod = 15 * time.Minute

type issuer struct {
	calls  *semaphore.Weighted
	latest atomic.Pointer[discovery]
}

type discovery struct {
	*oidc.Provider
	at time.Time
}

// withIssuer runs work that may call an issuer.
func (a *Auth) withIssuer(ctx context.Context, url string, work func(*oidc.Provider) error) error {
	known := newIssuer()
	if earlier, found, _ := a.issuers.PeekOrAdd(url, known); found {
		known = earlier
	}
	if !known.calls.TryAcquire(1) {
		return problem.Overloaded()
	}
	defer known.calls.Release(1)
	latest := known.latest.Load()
	if latest == nil || a.store.Now().Sub(latest.at) > discoveryPeriod {
		discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, a.client), url)
		if err != nil {
			return failed("its /.well-known/openid-configuration cannot be read, or names another issuer than the one set here", err)
		}
		var keys struct {
			URL string `json:"jwks_uri"`
		}
		_ = discovered.Claims(&keys) // it has been read once
		for _, endpoint := range []string{discovered.Endpoint().AuthURL, discovered.Endpoint().TokenURL, keys.URL, cmp.Or(discovered.UserInfoEndpoint(), url)} {
			if !strings.HasPrefix(endpoint, "https://") && (strings.HasPrefix(url, "https:") || !strings.HasPrefix(endpoint, "http://")) {
				return failed("one of its endpoints is not an https URL", nil)
			}
		}
		latest = &discovery{discovered, a.store.Now()}
		known.latest.Store(latest)
	}
	return work(latest.Provider)
}

// checkResponseIssuer checks the values of a response's parameter iss, as RFC 9207 asks, so that
// one provider's code is never sent to another.
func checkResponseIssuer(named []string, issuer string, discovered *oidc.Provider) error {
	var metadata struct {
		NamesItself bool `json:"authorization_response_iss_parameter_supported"`
	}
	_ = discovered.Claims(&metadata) // a value that is no flag promises nothing
	switch {
	case len(named) == 0 && metadata.NamesItself:
		return failed("its response lacks the parameter iss, which its metadata promises", nil)
	case len(named) > 1 || len(named) == 1 && named[0] != issuer:
		return failed("its response names another issuer than the one set here", nil)
	}
	return nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// codeText passes on one of OAuth's error codes, and no other text of a provider's.
func codeText(code string) string {
	if errorCode.MatchString(code) {
		return " (" + code + ")"
	}
	return ""
}

// failed leaves out the cause's own text, which may quote a token, a person or an inside page.
func failed(what string, cause error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](cause); ok {
		what += codeText(refusal.ErrorCode)
	} else if errors.Is(cause, egress.ErrRefused) {
		what = egress.ErrRefused.Error()
	}
	return problem.New(http.StatusBadGateway, "provider_failed", "the provider failed: "+what)
}

// exchange turns a code into what the provider says of the person.
func (a *Auth) exchange(ctx context.Context, t attempt, discovered *oidc.Provider, code string) (_ claims, err error) {
	config := t.config(discovered)
	if config.ClientSecret, err = directory.Of(t.log).ClientSecret(ctx, t.provider.Name); err != nil {
		return claims{}, err
	}
	ctx = oidc.ClientContext(ctx, a.client)
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(t.derive("verifier")))
	if err != nil {
		return claims{}, failed("it did not take the code, or the client id and secret", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := discovered.Verifier(&oidc.Config{ClientID: t.provider.ClientID, Now: a.store.Now}).Verify(ctx, raw)
	var text json.RawMessage
	if err == nil {
		err = token.Claims(&text)
	}
	if party := gjson.GetBytes(text, "azp"); err != nil || party.Exists() && party.Str != t.provider.ClientID || !hmac.Equal([]byte(token.Nonce), []byte(t.derive("nonce"))) {
		return claims{}, failed("its ID token is missing or expired, or has the wrong signature, issuer, audience or nonce", err)
	}
	said := claimsOf(t.provider, text)
	// Okta, as the standard has it, leaves these out of an ID token that comes with an access token.
	if (!said.verified.Exists() || !said.groups.Exists() && len(t.provider.Roles) > 0) && discovered.UserInfoEndpoint() != "" {
		info, err := discovered.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil || info.Subject != token.Subject || info.Claims(&text) != nil {
			return claims{}, failed("its UserInfo cannot be read, or is about someone else", err)
		}
		said.complete(claimsOf(t.provider, text))
	}
	said.subject = token.Subject
	return said, nil
}
