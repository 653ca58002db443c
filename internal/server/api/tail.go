package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

// heartbeat keeps proxies from closing a quiet tail, and ends one whose key was revoked.
const heartbeat = 5 * time.Second

type tailInput struct {
	InLog
	Matching
	After       string `query:"after" pattern:"^[0-9]{1,13}$" doc:"Starts after this sequence number; 0 is the whole log. The default is now."`
	LastEventID string `header:"Last-Event-ID" pattern:"^[0-9]{1,13}$" doc:"The last id received, as EventSource sends it. It wins over after."`
}

func (a *API) tailing() {
	a.serveRaw(operation{
		Route: route("GET /tail", account.Reader, gate.Tail), id: "tailEvents", tag: "Events", response: textOf("text/event-stream"),
		summary: "Follow new events",
		description: "Server-sent events, in order. The data of each is an event, and its id the sequence number to resume from. " +
			"A damaged event is a message of type fault, and a failure one of type problem, which ends the stream. " +
			"Unless the caller is a reader, opening a tail is recorded.",
	}, tail)
}

func tail(ctx context.Context, call *gate.Call, in *tailInput) error {
	query := in.query(call)
	summary, err := call.Log.SummarizeQuery(ctx, query)
	if err != nil {
		return err
	}
	info, err := call.Log.Info(ctx)
	if err != nil {
		return err
	}
	if query.Follow, query.After = true, info.Events; in.After != "" || in.LastEventID != "" {
		query.After, _ = strconv.ParseInt(cmp.Or(in.LastEventID, in.After), 10, 64) // it has matched its pattern
	}
	if query.After > info.Events {
		return problem.Invalid(fmt.Sprintf("the tail cannot start after an event that is not there: the log has %d", info.Events))
	}
	if !query.Pseudonyms {
		if err := record(ctx, call.Log, "events.followed", reading{QuerySummary: summary}); err != nil {
			return err
		}
	}
	call.Header().Set("Content-Type", "text/event-stream")
	call.Header().Set("X-Accel-Buffering", "no")
	call.WriteHeader(http.StatusOK)
	return (&eventStream{call: call}).follow(ctx, query)
}

// eventStream writes server-sent events.
type eventStream struct {
	mu   sync.Mutex
	call *gate.Call
}

func (s *eventStream) send(ctx context.Context, format string, args ...any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.call.Recheck(ctx); err != nil {
		return err
	}
	_, err := fmt.Fprintf(s.call, format, args...)
	return cmp.Or(err, s.call.Flush())
}

func (s *eventStream) follow(request context.Context, query lethe.Query) error {
	ctx, stop := context.WithCancelCause(request)
	defer context.AfterFunc(s.call.Draining(), func() { stop(nil) })()
	// With this id, a client that loses the stream before any event resumes here.
	if err := s.send(ctx, "retry: 1000\nid: %d\n\n", query.After); err != nil {
		stop(err)
	}
	var beating sync.WaitGroup
	beating.Go(func() { stop(s.beat(ctx)) })
	stop(s.events(ctx, query))
	beating.Wait()
	p := problem.Of(context.Cause(ctx))
	if p.Status == problem.StatusGone {
		return nil
	}
	text, _ := json.Marshal(p) // its types cannot fail
	_, _ = fmt.Fprintf(s.call, "event: problem\ndata: %s\n\n", text)
	_ = s.call.Flush()
	return p
}

func (s *eventStream) events(ctx context.Context, query lethe.Query) error {
	for event, err := range s.call.Log.Search(ctx, query) {
		if err == nil {
			err = s.send(ctx, "id: %d\ndata: %s\n\n", event.Seq, []byte(event.JSON))
		} else if event.Seq != 0 {
			fault, _ := json.Marshal(lethe.Fault{Seq: event.Seq, Problem: err.Error()})
			err = s.send(ctx, "event: fault\nid: %d\ndata: %s\n\n", event.Seq, fault)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *eventStream) beat(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(heartbeat):
			if err := s.send(ctx, ":\n\n"); err != nil {
				return err
			}
		}
	}
}
