package serving

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

// client calls a server with one key, or with none.
type client struct {
	t        *testing.T
	http     *http.Client
	url, key string
	// id is that of the key's account.
	id     string
	header http.Header
}

func newClient(t *testing.T, url string) client {
	transport := &http.Transport{MaxIdleConnsPerHost: 128}
	t.Cleanup(transport.CloseIdleConnections)
	return client{t: t, http: &http.Client{Transport: transport, Timeout: patience}, url: url, header: http.Header{}}
}

// at is the same caller at another server.
func (c client) at(other client) client {
	c.http, c.url = other.http, other.url
	return c
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) once(key string) client { return c.with("Idempotency-Key", key) }

// request reads "GET /v1/logs", or "GET events" for a path below the default log.
func (c client) request(ctx context.Context, route string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/v1/logs/" + logName + "/" + path
	}
	request := testkit.Must(http.NewRequestWithContext(ctx, method, c.url+path, body))(c.t)
	if request.Header = c.header.Clone(); c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	return request
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) get(path string) gjson.Result { return gjson.Get(a.body, path) }

// send reads the whole answer, unless that is a tail, which has no end.
func (c client) send(request *http.Request) (answer, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	var body []byte
	if response.Header.Get("Content-Type") != "text/event-stream" {
		body, err = io.ReadAll(response.Body)
	}
	return answer{response.StatusCode, response.Header, string(body)}, err
}

// try is for other goroutines, and for a server that may be gone.
func (c client) try(route, body string) (answer, error) {
	return c.send(c.request(c.t.Context(), route, strings.NewReader(body)))
}

func (c client) call(route string, body ...string) answer {
	c.t.Helper()
	return testkit.Must(c.try(route, strings.Join(body, "\n")))(c.t)
}

func (c client) want(status int, route string, body ...string) answer {
	c.t.Helper()
	got := c.call(route, body...)
	if got.status != status {
		c.t.Fatalf("%.200s: got %d, want %d: %.500s", route, got.status, status, got.body)
	}
	return got
}

func (c client) ok(route string, body ...string) answer {
	c.t.Helper()
	return c.want(http.StatusOK, route, body...)
}

// refused checks that the answer is a problem of one kind.
func (c client) refused(status int, code, route string, body ...string) answer {
	c.t.Helper()
	got := c.want(status, route, body...)
	testkit.Equal(c.t, route, []any{got.header.Get("Content-Type"), int(got.get("status").Int()), got.get("code").Str}, []any{"application/problem+json", status, code})
	return got
}

// newWriter makes an account in the default log through the API.
func (c client) newWriter() client {
	c.t.Helper()
	made := c.want(http.StatusCreated, "POST accounts", billing)
	c.id, c.key = made.get("id").Str, made.get("key").Str
	return c
}

func (c client) search(query string) []gjson.Result {
	c.t.Helper()
	return c.ok("GET events?limit=10000&q=" + url.QueryEscape(query)).get("events").Array()
}

// stream is an open tail.
type stream struct {
	t     *testing.T
	lines *bufio.Reader
	io.Closer
}

// tail returns once the stream has said where it starts, which is the second result.
func (c client) tail(parameters string) (stream, string) {
	c.t.Helper()
	response := testkit.Must(c.http.Do(c.request(c.t.Context(), "GET tail?"+parameters, nil)))(c.t) //nolint:bodyclose // on cleanup
	c.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("the tail got %d", response.StatusCode)
	}
	s := stream{c.t, bufio.NewReader(response.Body), response.Body}
	return s, s.next()["id"]
}

// next returns the fields of a message, or nil at the stream's end.
func (s stream) next() map[string]string {
	fields := map[string]string{}
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return nil
		}
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); ok {
			fields[name] = value
		} else if len(fields) > 0 {
			return fields
		}
	}
}
