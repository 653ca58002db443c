package vault_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/masterkey"
	"github.com/lethe/lethe/masterkey/masterkeytest"
	"github.com/lethe/lethe/masterkey/vault"
)

const recheck = 5 * time.Minute

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func source(t *testing.T, config vault.Config) masterkey.Source {
	t.Helper()
	source, err := vault.New(config)
	testkit.Check(t, err)
	return source
}

// fixture is a new transit key, a token for it alone, and a clock.
type fixture struct {
	*testing.T
	server  *testserver.Vault
	config  vault.Config
	token   string
	elapsed atomic.Int64
	calls   atomic.Int32
}

func newFixture(t *testing.T, server *testserver.Vault) *fixture {
	f := &fixture{T: t, server: server}
	f.config = vault.Config{Mount: "transit", Key: server.Key(t), TokenFile: filepath.Join(t.TempDir(), "token")}
	f.config.Now = func() time.Time { return time.Unix(0, f.elapsed.Load()) }
	f.config.Address = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		f.calls.Add(1)
		server.ServeHTTP(w, r)
	})
	f.newToken()
	return f
}

func (f *fixture) newToken() {
	f.token = f.server.Token(f, f.config.Key)
	writeFile(f.T, f.config.TokenFile, f.token+"\n")
}

func (f *fixture) revokeToken() {
	f.server.Write(f, "auth/token/revoke", fmt.Sprintf(`{"token":%q}`, f.token))
}

func (f *fixture) changeKey(action, body string) {
	f.server.Write(f, "transit/keys/"+f.config.Key+"/"+action, body)
}

func (f *fixture) pass(period time.Duration) { f.elapsed.Add(int64(period)) }

func (f *fixture) tryOpen() (masterkey.Key, error) {
	return source(f.T, f.config).Open(f.Context(), true)
}

func (f *fixture) open() masterkey.Key {
	f.Helper()
	key, err := f.tryOpen()
	testkit.Check(f.T, err)
	return key
}

func wantFailure(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, masterkey.ErrUnwrap) || strings.Contains(err.Error(), "hvs.") {
		t.Errorf("got %v, want an error with %q and no token", err, cause)
	}
}

func (f *fixture) wantUnusable(key masterkey.Key, cause string) {
	f.Helper()
	_, err := key.Wrap(f.Context(), []byte("key"), nil)
	wantFailure(f.T, err, cause)
	_, err = key.Unwrap(f.Context(), []byte("not even a wrapped key"), nil)
	wantFailure(f.T, err, cause)
}

func (f *fixture) wantUsable(key masterkey.Key) {
	f.Helper()
	if _, err := key.Wrap(f.Context(), []byte("key"), nil); err != nil {
		f.Error(err)
	}
}

// TestServer shares one server, which is slow to start.
func TestServer(t *testing.T) {
	testserver.ClearEnvironment(t)
	server := testserver.StartVault(t)
	masterkeytest.Run(t, func(t *testing.T) masterkey.Source { return source(t, newFixture(t, server).config) })
	for name, test := range map[string]func(*fixture){
		"calls do not grow with keys":           (*fixture).fewCalls,
		"access is withdrawn and given again":   (*fixture).withdrawn,
		"rotation and the minimum versions":     (*fixture).versions,
		"a key that is deleted and made again":  (*fixture).replaced,
		"the documented key file is the same":   (*fixture).keyFile,
		"where the token and address come from": (*fixture).environment,
		"a store through each kind of outage":   (*fixture).storeInOutages,
		"a store with the wrong key":            (*fixture).storeWithWrongKey,
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, server)) })
	}
}

func (f *fixture) fewCalls() {
	key := f.open()
	for want := int32(1); want <= 2; want++ {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				for range 5000 {
					wrapped, err := key.Wrap(f.Context(), []byte("key"), nil)
					if _, unwrapErr := key.Unwrap(f.Context(), wrapped, nil); err != nil || unwrapErr != nil {
						f.Error(err, unwrapErr)
						return
					}
				}
			})
		}
		if callers.Wait(); f.calls.Load() != want {
			f.Errorf("%d calls, want %d", f.calls.Load(), want)
		}
		f.pass(recheck)
	}
}

func (f *fixture) withdrawn() {
	key := f.open()
	f.revokeToken()
	f.pass(recheck - 1)
	f.wantUsable(key)
	f.pass(1)
	f.wantUnusable(key, "permission denied")
	if f.calls.Load() != 2 {
		f.Errorf("%d calls, want one to open and one that is refused", f.calls.Load())
	}
	f.newToken()
	f.pass(time.Second)
	f.wantUsable(key)
}

func (f *fixture) versions() {
	first := f.open()
	f.changeKey("rotate", "{}")
	if id := f.open().ID(); id != first.ID() {
		f.Errorf("rotation in Vault changed the master key from %s to %s", first.ID(), id)
	}
	for _, setting := range []string{"min_encryption_version", "min_decryption_version"} {
		f.changeKey("config", fmt.Sprintf(`{%q:2}`, setting))
		f.pass(recheck)
		f.wantUnusable(first, setting)
		f.changeKey("config", `{"min_decryption_version":1,"min_encryption_version":0}`)
		f.pass(time.Second)
		f.wantUsable(first)
	}
	f.changeKey("config", `{"min_decryption_version":2,"min_encryption_version":2}`)
	f.changeKey("trim", `{"min_available_version":2}`)
	_, err := f.tryOpen()
	wantFailure(f.T, err, "version 1")
	if f.config.Version = 2; f.open().ID() == first.ID() {
		f.Error("two versions are the same master key")
	}
	f.config.Version = 3
	_, err = f.tryOpen()
	wantFailure(f.T, err, "this version must exist")
}

func (f *fixture) replaced() {
	key := f.open()
	f.server.DeleteKey(f, f.config.Key)
	if _, err := f.tryOpen(); !errors.Is(err, masterkey.ErrMissing) {
		f.Errorf("Open gives %v", err)
	}
	f.pass(recheck)
	f.wantUnusable(key, "no such key")
	f.server.Write(f, "transit/keys/"+f.config.Key, "{}")
	f.pass(time.Second)
	f.wantUnusable(key, "not the key that it was")
}

// This also freezes the text from which the master key is derived.
func (f *fixture) keyFile() {
	input := base64.StdEncoding.EncodeToString([]byte("lethe master key from transit v1"))
	hmac := f.server.Write(f, "transit/hmac/"+f.config.Key, fmt.Sprintf(`{"key_version":1,"input":%q}`, input)).Get("data.hmac").String()
	local, err := masterkey.File(writeFile(f.T, filepath.Join(f.TempDir(), "key"), strings.Split(hmac, ":")[2])).Open(f.Context(), false)
	if err != nil || local.ID() != f.open().ID() {
		f.Errorf("the file is another key: %v", err)
	}
}

func (f *fixture) environment() {
	f.Setenv("VAULT_ADDR", f.config.Address)
	f.Setenv("HOME", f.TempDir())
	f.config.Address = ""
	for _, content := range []string{"\ufeff" + f.token + "\r\n", "\xff\xfe" + strings.Join(strings.Split(f.token, ""), "\x00") + "\x00"} {
		writeFile(f.T, f.config.TokenFile, content)
		f.open()
	}
	for _, content := range []string{"", f.token + "\n" + f.token} {
		writeFile(f.T, f.config.TokenFile, content)
		_, err := f.tryOpen()
		wantFailure(f.T, err, "one token and nothing else")
	}
	for file, cause := range map[string]string{"": "there is no token", f.token: "no such file"} {
		f.config.TokenFile = file
		_, err := f.tryOpen()
		wantFailure(f.T, err, cause)
	}
	f.config.TokenFile = ""
	login := writeFile(f.T, filepath.Join(os.Getenv("HOME"), ".vault-token"), f.token)
	f.open()
	writeFile(f.T, login, "stale")
	f.Setenv("VAULT_TOKEN", f.token)
	f.open()
}
