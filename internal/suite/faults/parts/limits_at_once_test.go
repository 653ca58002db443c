//go:build linux

package parts

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
)

// held is a request whose connection stays open.
type held struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

// hold sends a request's headers, each of which ends its own line.
func (c client) hold(route, key, headers string) held {
	conn := testkit.Must(new(net.Dialer).DialContext(c.t.Context(), "tcp", strings.TrimPrefix(c.url, "http://")))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	testkit.Must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n", route, conn.RemoteAddr(), key, headers))(c.t)
	return held{conn, c.t, bufio.NewReaderSize(conn, 512)}
}

func (h held) want(what string, status int) {
	h.t.Helper()
	response := testkit.Must(http.ReadResponse(h.answers, nil))(h.t) //nolint:bodyclose // it goes with the connection
	if response.StatusCode != status || status >= http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		h.t.Fatalf("%s: got %s with the headers %v, want %d", what, response.Status, response.Header, status)
	}
}

func (c client) newKeys(count int) (keys []string) {
	for range count {
		keys = append(keys, testkit.Must(c.call("POST /v1/logs/default/accounts", `{"name":"one of many","role":"admin"}`))(c.t).Get("key").Str)
	}
	return keys
}

// inLongRun skips a test that holds thousands of connections, unless there is time and room.
func inLongRun(t *testing.T) {
	if harness.Setting(t, "PARTS_ROUNDS", 1) == 1 {
		t.Skip("it is left to a run with LETHE_SOAK_PARTS_ROUNDS above 1")
	}
	const count = 16384
	var files syscall.Rlimit
	if testkit.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < count {
		t.Skipf("a process may open only %d files, and this needs %d", files.Cur, count)
	}
}

func TestLimitsOnRequestsAtOnce(t *testing.T) {
	inLongRun(t)
	s := newShell(t, "LETHE_DATA="+t.TempDir())
	c := s.serveCapped()
	const event = `{"action":"patient"}`
	// The server asks for the body once it has taken the request on.
	begin := func(key string) held {
		return c.hold("POST /v1/logs/default/events", key, fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\nExpect: 100-continue\r\n", len(event)))
	}
	var begun []held
	for i, key := range c.newKeys(8) {
		for range 256 {
			begun = append(begun, begin(key))
			begun[len(begun)-1].want("a request within the limits", http.StatusContinue)
		}
		if i == 0 {
			begin(key).want("an account's 257th request", http.StatusTooManyRequests)
		}
	}
	begin(c.key).want("the 2,049th request", http.StatusServiceUnavailable)
	for _, request := range begun {
		testkit.Must(request.Write([]byte(event)))(t)
	}
	for _, request := range begun {
		request.want("an append that was taken on", http.StatusOK)
	}
	s.holds("action:patient", 2048)
}

func TestTheLimitOnConnections(t *testing.T) {
	inLongRun(t)
	c := newShell(t, "LETHE_DATA="+t.TempDir()).serveCapped()
	var open held
	for range 8192 {
		open = c.hold("GET /healthz", c.key, "")
		open.want("a connection within the limit", http.StatusOK)
	}
	waiting := c.hold("GET /healthz", c.key, "")
	testkit.Check(t, waiting.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := waiting.answers.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the 8,193rd connection does not wait: %v", err)
	}
	testkit.Check(t, errors.Join(waiting.SetReadDeadline(time.Time{}), open.Close()))
	waiting.want("the connection that waited", http.StatusOK)
}

func TestTheLimitOnTails(t *testing.T) {
	inLongRun(t)
	c := newShell(t, "LETHE_DATA="+t.TempDir()).serveCapped()
	for _, key := range c.newKeys(2) {
		for range 256 {
			c.hold("GET /v1/logs/default/tail", key, "").want("a tail within the limit", http.StatusOK)
		}
	}
	c.hold("GET /v1/logs/default/tail", c.key, "").want("the 513th tail", http.StatusServiceUnavailable)
	testkit.Must(c.call("POST /v1/logs/default/events", `{"action":"followed"}`))(t)
}
