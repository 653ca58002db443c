package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestLibraryLinksNoBackEndClient(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "../..").Output()
	testkit.Check(t, err)
	if !bytes.Contains(output, []byte("lethe/archive\n")) {
		t.Fatalf("these are not the library's packages:\n%s", output)
	}
	for name := range strings.Lines(string(output)) {
		if name == "net/http\n" || strings.Contains(name, "minio") {
			t.Errorf("the root package links %s", name)
		}
	}
}

// deployment runs the command with a locked bucket and a key in Vault.
type deployment struct {
	*testing.T
	dir, bucket string
	env         []string
	secrets     []string
	vaultCalls  atomic.Int32
}

func (d *deployment) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(d.Context(), binary(d), args...)
	command.Dir, command.Env = d.dir, d.env
	return command
}

// want runs a command, and returns its output, which must hold some text and no secret.
func (d *deployment) want(code int, text string, args ...string) string {
	d.Helper()
	command := d.command(args...)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code || !bytes.Contains(output, []byte(text)) {
		d.Fatalf("%v: %v, want exit code %d and %q\n%s", args, err, code, text, output)
	}
	for _, secret := range d.secrets {
		if bytes.Contains(output, []byte(secret)) {
			d.Errorf("%v shows a secret:\n%s", args, output)
		}
	}
	return string(output)
}

func TestS3AndVault(t *testing.T) {
	s3, vault := testserver.StartS3(t), testserver.StartVault(t)
	events, err := filepath.Abs("testdata/events.ndjson")
	testkit.Check(t, err)
	testdb.Each(t, func(t *testing.T, database string) {
		key := vault.Key(t)
		d := &deployment{T: t, dir: t.TempDir(), bucket: s3.Bucket(t, true), secrets: []string{vault.Token(t, key), s3.SecretKey}}
		counted := vault.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			d.vaultCalls.Add(1)
			server.ServeHTTP(w, r)
		})
		d.env = []string{
			"LETHE_DATABASE=" + database,
			"LETHE_ARCHIVE=s3://" + d.bucket + "/lethe?lock=compliance&lock-for=1d&endpoint=" + s3.URL,
			"LETHE_MASTER_KEY_URL=" + strings.Replace(counted, "http", "vault", 1) + "/transit/" + key + "?tls=false",
			"AWS_ACCESS_KEY_ID=" + s3.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3.SecretKey, "VAULT_TOKEN=" + d.secrets[0],
		}
		d.want(0, "Appended 5 events", "import", events)
		d.want(0, "project.deleted", "search", "actor:bob")
		d.want(0, "", "doctor")
		if d.vaultCalls.Load() != 3 {
			t.Errorf("three commands made %d calls to Vault", d.vaultCalls.Load())
		}
		d.want(0, "", "retention", "set", "--keep", "90d")
		d.want(0, "Pruned 5 events", "prune")
		d.want(0, "complete", "erase", "bob", "--yes")

		// Delete markers over the whole archive change nothing.
		for object := range s3.Admin.ListObjectsIter(t.Context(), d.bucket, minio.ListObjectsOptions{Recursive: true}) {
			testkit.Check(t, object.Err)
			testkit.Check(t, s3.Admin.RemoveObject(t.Context(), d.bucket, object.Key, minio.RemoveObjectOptions{}))
		}
		if found := d.want(0, "Ana Müller", "search", "--json"); strings.Contains(found, "bob") {
			t.Errorf("Bob is still found:\n%s", found)
		}
		d.want(0, `"duplicates":5`, "import", events, "--json")
		d.serveOneEvent()
		d.want(0, "5 archived", "verify")
		publicKey := strings.TrimSpace(d.want(0, "", "public-key"))
		if left, err := os.ReadDir(d.dir); len(left) > 0 || err != nil {
			t.Errorf("files on this machine: %v, %v", left, err)
		}

		// An auditor needs neither Vault nor the database.
		d.env = append(d.env, "VAULT_TOKEN=wrong")
		d.want(1, "permission denied", "search")
		d.env = append(d.env, "LETHE_DATABASE=gone.db")
		d.want(0, "the archive holds 5 events", "verify", "--archive-only", "--public-key", publicKey)
		d.env = append(d.env, "AWS_SECRET_ACCESS_KEY=wrong")
		if report := d.want(1, "SignatureDoesNotMatch", "verify", "--archive-only", "--public-key", publicKey); strings.Contains(report, "FAULT") {
			t.Errorf("a refusal passes for damage:\n%s", report)
		}
	})
}

func (d *deployment) serveOneEvent() {
	key := gjson.Get(d.want(0, "", "account", "create", "app", "--role", "writer", "--json"), "key").String()
	server := d.command("serve", "--listen", "127.0.0.1:0")
	stderr, err := server.StderrPipe()
	testkit.Check(d.T, err)
	testkit.Check(d.T, server.Start())
	var url, logged string
	for lines := bufio.NewScanner(stderr); url == "" && lines.Scan(); {
		url, logged = gjson.Get(lines.Text(), "url").String(), logged+lines.Text()
	}
	if url == "" {
		d.Fatalf("the server did not start: %v\n%s", server.Wait(), logged)
	}
	request, err := http.NewRequestWithContext(d.Context(), http.MethodPost, url+"/v1/logs/default/events",
		strings.NewReader(`{"action":"served","actor":{"id":"u_99","name":"Cleo"}}`))
	testkit.Check(d.T, err)
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	testkit.Check(d.T, err)
	testkit.Check(d.T, response.Body.Close())
	testkit.Check(d.T, server.Process.Signal(syscall.SIGTERM))
	rest, _ := io.ReadAll(stderr) // only for the message below
	if err := server.Wait(); err != nil || response.StatusCode/100 != 2 {
		d.Fatalf("the append got %s, and the server ended with %v\n%s", response.Status, err, rest)
	}
	d.want(0, "Cleo", "search", "action:served", "--json")
}
