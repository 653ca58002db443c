// Package auth signs users in through their log's OpenID Connect providers: the code flow, with
// PKCE, state and nonce. It ends in a token that works as a bearer key.
package auth

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/egress"
	"github.com/lethe/lethe/internal/server/gate"
)

const (
	providerTimeout = 10 * time.Second
	// maxCalls bounds the requests to one provider at once, which anyone can cause.
	maxCalls = 64
)

// Auth is the sign-ins of one store.
type Auth struct {
	store  *lethe.Store
	client *http.Client
	origin func(*http.Request) string
	// issuers has what each issuer's URL has said of itself.
	issuers *lru.Cache[string, *issuer]
}

// New returns the sign-ins of a store. origin returns the URL at which a request's sender
// reaches the server.
func New(store *lethe.Store, policy egress.Policy, origin func(*http.Request) string) *Auth {
	issuers, _ := lru.New[string, *issuer](1024) // fails only for a size below one
	return &Auth{store, policy.Client(providerTimeout), origin, issuers}
}

func newIssuer() *issuer { return &issuer{calls: semaphore.NewWeighted(maxCalls)} }

// Landing wraps the handlers of a sign-in's start and its callback. It may call [Auth.Finish]
// itself, or leave a request to the given callback, which answers with the token.
type Landing func(a *Auth, start, callback gate.Handler) (wrappedStart, wrappedCallback gate.Handler)

// Mount adds the routes.
func (a *Auth) Mount(g *gate.Gate, land Landing) {
	// In this lane they count against the server's limit, and a slow provider holds no one else's place.
	handle := func(method, path string, handler gate.Handler) {
		g.Handle(gate.Route{Method: method, Path: "/auth" + path, Public: true, Lane: gate.Append}, handler)
	}
	start, callback := land(a, a.start, a.callback)
	handle(http.MethodGet, "/{log}/{provider}/start", start)
	handle(http.MethodGet, "/{log}/{provider}/callback", callback)
	handle(http.MethodPost, "/sign-out", a.signOut)
}

func (a *Auth) callback(call *gate.Call, r *http.Request) error {
	done, err := a.Finish(call, r)
	if err != nil {
		return err
	}
	call.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(call).Encode(done)
}

// signOut is public, because a user who has no role can sign out too.
func (a *Auth) signOut(call *gate.Call, r *http.Request) error {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	err := directory.SignOut(r.Context(), a.store, strings.TrimSpace(token))
	if err == nil {
		call.WriteHeader(http.StatusNoContent)
	}
	return err
}

// Authenticator takes the tokens of sign-ins, and leaves other keys to another.
func Authenticator(store *lethe.Store, other gate.Authenticator) gate.Authenticator {
	return func(ctx context.Context, key string) (gate.Caller, error) {
		if !strings.HasPrefix(key, directory.TokenPrefix) {
			return other(ctx, key)
		}
		signIn, err := directory.Authenticate(ctx, store, key)
		return gate.Caller{Party: signIn.Party(), Role: signIn.Role, Log: signIn.Log}, err
	}
}
