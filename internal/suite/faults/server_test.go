package faults

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
)

// server is the client that appends and erases through `lethe serve`.
type server struct {
	commands
	process  *exec.Cmd
	url, key string
	// answered has a value once a request has been answered.
	answered chan struct{}
}

func (c commands) serve(t *testing.T, key string) *server {
	t.Helper()
	s := &server{commands: c, key: key, process: c.program(t.Context(), "lethe", "serve", "--listen", "127.0.0.1:0"), answered: make(chan struct{}, 1)}
	logged, err := s.process.StderrPipe()
	testkit.Check(t, err)
	testkit.Check(t, s.process.Start())
	var last string
	for lines := bufio.NewScanner(logged); s.url == "" && lines.Scan(); {
		last = lines.Text()
		s.url = gjson.Get(last, "url").Str
	}
	if s.url == "" {
		t.Fatalf("the server did not start: %s", last)
	}
	go func() { _, _ = io.Copy(io.Discard, logged) }()
	return s
}

func (s *server) post(ctx context.Context, path, contentType string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v1/logs/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + s.key}, "Content-Type": {contentType}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errKilled
	}
	defer response.Body.Close()
	select {
	case s.answered <- struct{}{}:
	default:
	}
	if answer, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return nil
}

func (s *server) Append(ctx context.Context, log string, events ...lethe.Event) error {
	if err := s.post(ctx, log+"/events", "application/x-ndjson", ndjson(events)); err != nil {
		return &lethe.UnknownCommitError{Err: err}
	}
	return nil
}

func (s *server) Erase(ctx context.Context, alias string) error {
	return erased(s.post(ctx, harness.MainLog+"/erasures", "application/json", fmt.Appendf(nil, `{"alias":%q}`, alias)), "404 Not Found")
}
