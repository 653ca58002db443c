package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/lethe/lethe/internal/server/problem"
)

// object is the body of a request to the API.
type object map[string]any

// ask makes a request such as "GET /events", whose path is below the log's unless it
// starts with /v1, and returns the JSON answer.
func (v *visit) ask[Answer any](route string, body any) (answer Answer, err error) {
	var text bytes.Buffer
	if err = v.send(route, body, &reply{to: &text}); err == nil && text.Len() > 0 {
		err = json.Unmarshal(text.Bytes(), &answer)
	}
	return answer, err
}

// do is [visit.ask] without the answer.
func (v *visit) do(route string, body any) error { return v.send(route, body, &reply{to: io.Discard}) }

// download passes an answer on to the browser as a file, while it arrives.
func (v *visit) download(route string, body any, name string) error {
	if name != "" {
		v.call.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	}
	err := v.send(route, body, &reply{to: v.call, visit: v})
	if !v.call.Answered() && err != nil {
		v.call.Header().Del("Content-Disposition")
	}
	return err
}

func (v *visit) send(route string, body any, answer *reply) (err error) {
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/v1") {
		path = "/v1/logs/" + url.PathEscape(v.Log) + path
	}
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(context.WithValue(v.context(), callerKey{}, v.findCaller), method, path, bytes.NewReader(content))
	if err != nil {
		return problem.NotFound()
	}
	request.Header.Set("Authorization", "Bearer console") // see Authenticator
	answer.header = http.Header{}
	defer func() {
		if cut := recover(); cut == http.ErrAbortHandler { //nolint:errorlint // it is panicked as it is
			err = context.Canceled // the gate has logged the cause, and cuts the browser's connection in turn
		} else if cut != nil {
			panic(cut)
		}
	}()
	if v.console.gate.ServeHTTP(answer, request); answer.status < http.StatusMultipleChoices {
		return nil
	}
	refusal := problem.NotFound()
	_ = json.Unmarshal(answer.refusal.Bytes(), refusal) // only the router's redirects are no problems
	return refusal
}

// reply takes an answer of the API. It keeps a refusal, and passes on anything else.
type reply struct {
	to io.Writer
	// visit, if set, gets the headers and the flushes.
	visit *visit

	header  http.Header
	status  int
	refusal bytes.Buffer
}

func (r *reply) Header() http.Header { return r.header }

func (r *reply) WriteHeader(status int) {
	if r.status = status; status < http.StatusMultipleChoices && r.visit != nil {
		maps.Copy(r.visit.call.Header(), r.header)
	}
}

func (r *reply) Write(content []byte) (int, error) {
	if r.status == 0 {
		r.WriteHeader(http.StatusOK)
	}
	if r.status >= http.StatusMultipleChoices {
		return r.refusal.Write(content)
	}
	return r.to.Write(content)
}

func (r *reply) FlushError() error {
	if r.visit == nil {
		return nil
	}
	return r.visit.call.Flush()
}

// segment is a value of the visit's path, for the path of a request.
func (v *visit) segment(name string) string { return url.PathEscape(v.request.PathValue(name)) }

// withParameters adds names and values to a path, apart from those that are empty.
func withParameters(path string, pairs ...string) string {
	parameters := url.Values{}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		if pairs[1] != "" {
			parameters.Add(pairs[0], pairs[1])
		}
	}
	return strings.TrimSuffix(path+"?"+parameters.Encode(), "?")
}
