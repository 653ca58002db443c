package testserver

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

// Vault is a Vault or OpenBao in dev mode, with a transit engine at "transit".
type Vault struct {
	*process
	RootToken string
}

// StartVault starts a server with no keys.
func StartVault(t testing.TB) *Vault {
	t.Helper()
	v := &Vault{RootToken: rand.Text()}
	path := program(t, "vault", "bao")
	v.process = start(t, "Root Token:", func(address string) *exec.Cmd {
		return exec.Command(path, "server", "-dev", "-dev-no-store-token", "-dev-listen-address="+address, "-dev-root-token-id="+v.RootToken)
	})
	v.Write(t, "sys/mounts/transit", `{"type":"transit"}`)
	return v
}

// Write posts JSON to a path as the root, and returns the answer.
func (v *Vault) Write(t testing.TB, path, body string) gjson.Result {
	t.Helper()
	return v.call(t, http.MethodPost, path, body)
}

func (v *Vault) call(t testing.TB, method, path, body string) gjson.Result {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, v.URL+"/v1/"+path, strings.NewReader(body))
	testkit.Check(t, err)
	request.Header.Set("X-Vault-Token", v.RootToken)
	response, err := http.DefaultClient.Do(request)
	testkit.Check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	return gjson.ParseBytes(answer)
}

// Key makes a transit key, and returns its name.
func (v *Vault) Key(t testing.TB) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	v.Write(t, "transit/keys/"+name, "{}")
	return name
}

// DeleteKey destroys a transit key.
func (v *Vault) DeleteKey(t testing.TB, name string) {
	t.Helper()
	v.Write(t, "transit/keys/"+name+"/config", `{"deletion_allowed":true}`)
	v.call(t, http.MethodDelete, "transit/keys/"+name, "")
}

// Token returns a token that has only the policy in docs/storage.md, for one key.
func (v *Vault) Token(t testing.TB, key string) string {
	t.Helper()
	policy := strings.ReplaceAll(Documented(t, "hcl"), "/lethe", "/"+key)
	v.Write(t, "sys/policies/acl/"+key, fmt.Sprintf(`{"policy":%q}`, policy))
	return v.Write(t, "auth/token/create", fmt.Sprintf(`{"policies":[%q],"no_default_policy":true}`, key)).Get("auth.client_token").String()
}

// Seal seals the server until Unseal.
func (v *Vault) Seal(t testing.TB) {
	t.Helper()
	v.Write(t, "sys/seal", "{}")
}

// Unseal uses the key that a server in dev mode prints.
func (v *Vault) Unseal(t testing.TB) {
	t.Helper()
	key := regexp.MustCompile(`Unseal Key: ([\w+/=]+)`).FindStringSubmatch(v.log())
	if key == nil {
		t.Fatal("the server printed no unseal key")
	}
	v.Write(t, "sys/unseal", fmt.Sprintf(`{"key":%q}`, key[1]))
}
