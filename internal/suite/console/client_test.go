package console

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testkit"
)

// client has a key for the API, and cookies for the console. It follows redirects.
type client struct {
	t           *testing.T
	origin, key string
	http        *http.Client
	header      http.Header
}

func newClient(t *testing.T, origin string) client {
	return client{t: t, origin: origin, http: &http.Client{Jar: testkit.Must(cookiejar.New(nil))(t)}, header: http.Header{}}
}

// with adds a header to the requests of a copy.
func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

type answer struct {
	t *testing.T
	*http.Response
	text string
}

func (c client) start(route, body string) *http.Response {
	c.t.Helper()
	method, target, _ := strings.Cut(route, " ")
	if strings.HasPrefix(target, "/") {
		target = c.origin + target
	}
	request := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, target, strings.NewReader(body)))(c.t)
	request.Header = c.header.Clone()
	return testkit.Must(c.http.Do(request))(c.t) //nolint:bodyclose // the caller does
}

func (c client) send(route, body string) answer {
	c.t.Helper()
	response := c.start(route, body)
	defer response.Body.Close()
	return answer{c.t, response, string(testkit.Must(io.ReadAll(response.Body))(c.t))}
}

// page asks the console, with the names and values of a form.
func (c client) page(route string, pairs ...string) answer {
	c.t.Helper()
	form := url.Values{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		form.Add(pairs[0], pairs[1])
	}
	if strings.HasPrefix(route, "GET") && len(form) > 0 {
		return c.send(route+"?"+form.Encode(), "")
	}
	return c.with("Content-Type", "application/x-www-form-urlencoded").send(route, form.Encode())
}

func (c client) callAPI(route, body string) answer {
	c.t.Helper()
	return c.with("Authorization", "Bearer "+c.key).with("Content-Type", "application/x-ndjson").send(route, body)
}

// api must succeed.
func (c client) api(route, body string) gjson.Result {
	c.t.Helper()
	a := c.callAPI(route, body)
	if a.StatusCode >= 300 {
		c.t.Fatalf("%s: %s", route, a.text)
	}
	return gjson.Parse(a.text)
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("%s %s: got %d, want %d\n%s", a.Request.Method, a.Request.URL.Path, a.StatusCode, status, a.text)
	}
	return a
}

func (a answer) has(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if !strings.Contains(a.text, text) {
			a.t.Errorf("%s lacks %q:\n%s", a.Request.URL.Path, text, a.text)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.text, text) {
			a.t.Errorf("%s holds %q", a.Request.URL.Path, text)
		}
	}
	return a
}

// isSignIn checks that the console has asked for a sign-in in place of the page.
func (a answer) isSignIn() {
	a.t.Helper()
	testkit.Equal(a.t, "the page", a.Request.URL.Path, "/console/sign-in")
}
