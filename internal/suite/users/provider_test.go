package users

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

const (
	providerVariable = "LETHE_TEST_AS_OIDC_PROVIDER"
	clientID         = "lethe-client"
	clientSecret     = "a-client-secret-4711"
	anaClaims        = `{"sub":"sub-quist","name":"Ana Quist","email":"ana.quist@example.org","email_verified":true}`
)

// issuer is the URL of the provider, which is a process of its own on loopback.
var issuer string

func TestMain(m *testing.M) {
	run := runTests
	if os.Getenv(providerVariable) != "" {
		run = runProvider
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	provider := exec.Command(os.Args[0])
	provider.Env, provider.Stderr = append(os.Environ(), providerVariable+"=1"), os.Stderr
	lifeline, _ := provider.StdinPipe() // these two fail only when called twice
	output, _ := provider.StdoutPipe()
	if err := provider.Start(); err != nil {
		return err
	}
	if _, err := fmt.Fscanln(bufio.NewReader(output), &issuer); err != nil {
		return fmt.Errorf("the provider did not start: %w", err)
	}
	m.Run()
	_ = lifeline.Close()
	return provider.Wait()
}

// runProvider serves until its input ends. Whoever signs in has the claims in the parameter "as".
func runProvider(*testing.M) error {
	provider, err := mockoidc.NewServer(nil)
	if err != nil {
		return err
	}
	provider.ClientID, provider.ClientSecret, provider.CodeChallengeMethodsSupported = clientID, clientSecret, []string{"S256"}
	var turn sync.Mutex
	_ = provider.AddMiddleware(func(next http.Handler) http.Handler { // fails only once started
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			turn.Lock()
			defer turn.Unlock()
			if claims := r.URL.Query().Get("as"); claims != "" {
				provider.QueueUser(person(claims))
			}
			next.ServeHTTP(w, r)
		})
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		err = provider.Start(listener, nil)
	}
	if err != nil {
		return err
	}
	fmt.Println(provider.Issuer())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// person is JSON claims, which take the place of the provider's own.
type person string

func (p person) ID() string { return "unnamed" }

// Userinfo is the claim "userinfo", if there is one.
func (p person) Userinfo([]string) ([]byte, error) {
	return []byte(cmp.Or(gjson.Get(string(p), "userinfo").Raw, string(p))), nil
}

func (p person) Claims(_ []string, own *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{"iss": own.Issuer, "aud": own.Audience, "nonce": own.Nonce, "exp": own.ExpiresAt.AddDate(1, 0, 0).Unix()}
	var given jwt.MapClaims
	err := json.Unmarshal([]byte(p), &given)
	maps.Copy(claims, given)
	return claims, err
}

func (r *replica) addProvider(admin client, settings string) {
	r.t.Helper()
	admin.ok("POST providers", `{"name":"okta","issuer":"`, issuer, `","client_id":"`, clientID, `","client_secret":"`, clientSecret, `",`, settings, `}`)
}

// browser keeps cookies, and stops at each redirect.
type browser struct {
	t *testing.T
	*http.Client
}

func newBrowser(t *testing.T) browser {
	return browser{t, &http.Client{Jar: testkit.Must(cookiejar.New(nil))(t), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func (b browser) visit(status int, address string) answer {
	b.t.Helper()
	got := send(b.t, b.Client, testkit.Must(http.NewRequestWithContext(b.t.Context(), http.MethodGet, address, nil))(b.t))
	if got.status != status {
		b.t.Fatalf("%.60s: got %d, want %d: %s", address, got.status, status, got.Raw)
	}
	return got
}

// authorize returns the URL that the provider sends the browser back to.
func (b browser) authorize(r *replica, claims string) string {
	b.t.Helper()
	atProvider := b.visit(302, r.url+"/auth/default/okta/start").header.Get("Location")
	return b.visit(302, atProvider+"&as="+url.QueryEscape(claims)).header.Get("Location")
}

func (r *replica) signIn(status int, claims string) answer {
	r.t.Helper()
	b := newBrowser(r.t)
	return b.visit(status, b.authorize(r, claims))
}
