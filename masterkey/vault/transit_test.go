package vault_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/masterkey"
	"github.com/lethe/lethe/masterkey/vault"
)

func mock(t *testing.T, start func(http.Handler) *httptest.Server, handle http.HandlerFunc) (*httptest.Server, vault.Config) {
	testserver.ClearEnvironment(t)
	t.Setenv("VAULT_TOKEN", "hvs.secret")
	server := start(handle)
	t.Cleanup(server.Close)
	return server, vault.Config{Address: server.URL, Mount: "team/transit", Key: "lethe"}
}

func giveKey(w http.ResponseWriter) {
	fmt.Fprintf(w, `{"data":{"hmac":"vault:v1:%s="}}`, strings.Repeat("A", 43))
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client left
	<-r.Context().Done()
}

func wantNoOpen(t *testing.T, config vault.Config, cause string) {
	t.Helper()
	_, err := source(t, config).Open(t.Context(), true)
	if wantFailure(t, err, cause); errors.Is(err, masterkey.ErrMissing) {
		t.Errorf("%v passes for a missing key", err)
	}
}

func TestBadAnswers(t *testing.T) {
	for cause, handle := range map[string]http.HandlerFunc{
		"answered 404":                  http.NotFound,
		"not one from a transit engine": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"answered 500: bad [token]": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, `{"errors":["bad `+r.Header.Get("X-Vault-Token")+`"]}`, http.StatusInternalServerError)
		},
		"sent to no other address": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		_, config := mock(t, httptest.NewServer, handle)
		wantNoOpen(t, config, cause)
	}
}

func TestServerThatIsSilentOrGone(t *testing.T) {
	server, config := mock(t, httptest.NewServer, hang)
	config.Timeout = 20 * time.Millisecond
	wantNoOpen(t, config, "did not answer within 20ms")
	config.Timeout = 0
	config.Address = strings.Replace(server.URL, "http", "https", 1)
	wantNoOpen(t, config, "does not use TLS")
	server.Close()
	wantNoOpen(t, config, "connection refused")
}

func TestTLSAndNamespace(t *testing.T) {
	server, config := mock(t, httptest.NewTLSServer, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Vault-Namespace") == "audit" && r.URL.Path == "/v1/team/transit/hmac/lethe" {
			giveKey(w)
		}
	})
	wantNoOpen(t, config, "certificate")
	t.Setenv("VAULT_NAMESPACE", "audit")
	t.Setenv("VAULT_CACERT", writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	_, err := source(t, config).Open(t.Context(), false)
	testkit.Check(t, err)
}

func TestCallerWhoGivesUpFailsNobodyElse(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int32
	_, config := mock(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 2 {
			cancel()
			hang(w, r)
		}
		giveKey(w)
	})
	now := time.Now()
	config.Now = func() time.Time { return now }
	key, err := source(t, config).Open(ctx, false)
	testkit.Check(t, err)
	now = now.Add(recheck)
	if _, err := key.Wrap(ctx, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("the first caller gets %v", err)
	}
	_, err = key.Wrap(t.Context(), nil, nil)
	testkit.Check(t, err)
}

func TestCallIsSentAgain(t *testing.T) {
	for status, want := range map[int]int32{412: 3, 429: 3, 500: 3, 502: 3, 503: 3, 400: 1, 403: 1, 501: 1} {
		var calls atomic.Int32
		_, config := mock(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) < 3 {
				w.WriteHeader(status)
			}
			giveKey(w)
		})
		if _, err := source(t, config).Open(t.Context(), false); calls.Load() != want || (err == nil) != (want == 3) {
			t.Errorf("after HTTP %d: %d calls, and %v", status, calls.Load(), err)
		}
	}
}
