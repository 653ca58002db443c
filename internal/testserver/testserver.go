// Package testserver starts real S3, Vault, PostgreSQL and other servers on loopback, for one
// test each. Without the programs a test fails: a skipped one would pass unnoticed.
package testserver

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
)

// Documented returns the first code block in a language from docs/storage.md, so
// that the policies there are the ones that are tested.
func Documented(t testing.TB, language string) string {
	t.Helper()
	page, err := os.ReadFile(testkit.InProject("docs/storage.md"))
	testkit.Check(t, err)
	_, rest, _ := strings.Cut(string(page), "```"+language+"\n")
	block, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatalf("docs/storage.md has no %s block", language)
	}
	return block
}

// program finds a server where scripts/install-test-tools puts it, or on PATH.
func program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range append([]string{testkit.InProject(".tools/bin/" + names[0])}, names...) {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("this test needs %s: run `make test`, or scripts/install-test-tools", strings.Join(names, " or "))
	return ""
}

// process is a server that runs until Stop, or until its test ends.
type process struct {
	// URL is http://127.0.0.1:PORT.
	URL     string
	command *exec.Cmd
	ended   chan struct{}
	logFile string
}

// start runs a server until its log shows that it is ready. A port can be taken
// between choosing and using it, so a server that exits is tried again.
func start(t testing.TB, ready string, command func(address string) *exec.Cmd) *process {
	t.Helper()
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Check(t, err)
		address, home := listener.Addr().String(), t.TempDir()
		p := &process{URL: "http://" + address, command: command(address), ended: make(chan struct{}), logFile: filepath.Join(home, "log")}
		log, err := os.Create(p.logFile)
		testkit.Check(t, err)
		p.command.Env, p.command.Stdout, p.command.Stderr = []string{"HOME=" + home}, log, log
		testkit.Check(t, listener.Close())
		testkit.Check(t, p.command.Start())
		testkit.Check(t, log.Close())
		go func() {
			_ = p.command.Wait() // it ends by being killed
			close(p.ended)
		}()
		t.Cleanup(p.Stop)
		if p.await(ready, address) {
			return p
		}
		if p.Stop(); attempt == 3 {
			t.Fatalf("%s did not start:\n%s", p.command.Path, p.log())
		}
	}
}

func (p *process) await(ready, address string) bool {
	for deadline := time.After(time.Minute); ; {
		select {
		case <-p.ended:
			return false
		case <-deadline:
			return false
		case <-time.After(10 * time.Millisecond):
		}
		if !strings.Contains(p.log(), ready) {
			continue
		}
		if connection, err := net.Dial("tcp", address); err == nil {
			return connection.Close() == nil
		}
	}
}

func (p *process) log() string {
	content, _ := os.ReadFile(p.logFile) // an unreadable log shows as an empty one
	return string(content)
}

// Stop kills the server.
func (p *process) Stop() { p.signal(os.Kill) }

func (p *process) signal(ending os.Signal) {
	_ = p.command.Process.Signal(ending) // it may have ended already
	<-p.ended
}

// Address returns 127.0.0.1:PORT.
func (p *process) Address() string { return strings.TrimPrefix(p.URL, "http://") }

// Proxy returns the URL of a proxy whose handler decides what reaches the server.
func (p *process) Proxy(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	t.Helper()
	target, err := url.Parse(p.URL)
	testkit.Check(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.Transport = &http.Transport{DisableKeepAlives: true}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// ClearEnvironment hides the developer's own credentials, servers and proxies from a test.
func ClearEnvironment(t testing.TB) {
	t.Setenv("HOME", t.TempDir())
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "VAULT_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "")
		}
	}
}
