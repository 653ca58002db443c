package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// tail passes on the API's server-sent events, with each event as a row.
func tail(v *visit) error {
	text, err := v.query()
	if err != nil {
		return err
	}
	after := cmp.Or(v.request.Header.Get("Last-Event-ID"), v.Field("after"))
	return v.send(withParameters("GET /tail", "q", text, "after", after), nil, &reply{to: &rowStream{visit: v}, visit: v})
}

type rowStream struct {
	visit    *visit
	pending  []byte
	recorded bool
}

func (s *rowStream) Write(content []byte) (int, error) {
	if !s.recorded {
		if err := s.visit.recordView("tail", 0); err != nil {
			return 0, err
		}
		s.recorded = true
	}
	s.pending = append(s.pending, content...)
	for {
		message, rest, whole := bytes.Cut(s.pending, []byte("\n\n"))
		if !whole {
			return len(content), nil
		}
		if err := s.send(message); err != nil {
			return 0, err
		}
		s.pending = rest
	}
}

// send leaves faults, problems and heartbeats as they are. A row goes as a JSON string,
// which is one line whatever the event holds.
func (s *rowStream) send(message []byte) error {
	if id, event, found := bytes.Cut(message, []byte("\ndata: ")); found && bytes.HasPrefix(id, []byte("id: ")) {
		var markup strings.Builder
		if err := pages().ExecuteTemplate(&markup, "row", screen[row]{s.visit, rowOf(event)}); err != nil {
			return err
		}
		line, _ := json.Marshal(markup.String()) // a string cannot fail
		message = fmt.Appendf(nil, "%s\ndata: %s", id, line)
	}
	_, err := fmt.Fprintf(s.visit.call, "%s\n\n", message)
	return err
}
