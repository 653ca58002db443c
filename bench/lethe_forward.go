package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
)

// Each row sends a backlog, with people as pseudonyms, to a receiver in the same process.
func forwardRows() (rows []row) {
	for _, kind := range []forward.Kind{forward.Webhook, forward.Splunk, forward.Syslog} {
		events := 200_000
		if kind == forward.Webhook {
			events = 20_000 // a request each
		}
		both := row{
			name: "forward-" + string(kind), work: "Forward a backlog to " + string(kind), events: events,
			lethe: side{name: "Lethe forward to " + string(kind), prepare: fill, run: forwardBacklog(kind)},
		}
		rows = append(rows, onBoth(both)...)
	}
	return rows
}

func forwardBacklog(kind forward.Kind) step {
	return func(ctx context.Context, t *trial) error {
		var received eventCounter
		url, stop, err := received.listen(kind)
		if err != nil {
			return err
		}
		defer stop()
		spec := forward.Spec{Name: "bench", Kind: kind, URL: url, After: new(int64(0))}
		if kind == forward.Splunk {
			spec.Secret = "token"
		}
		return t.withLog(ctx, func(log *lethe.Log) error {
			f := forward.New(log.Store(), forward.Options{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
			d, _, err := f.Create(ctx, log, spec)
			if err != nil {
				return err
			}
			return t.measure(t.Events, func() error {
				for d.Lag > 0 {
					failure := f.Round(ctx)
					if d, err = f.Get(ctx, log, spec.Name); failure != nil || err != nil {
						return errors.Join(failure, err)
					} else if d.LastFailure != "" {
						return errors.New(d.LastFailure)
					}
				}
				return checkCount("events received, with the destination's own", received.Load(), t.Events+1)
			})
		})
	}
}

type eventCounter struct{ atomic.Int64 }

func (c *eventCounter) read(source io.Reader) {
	text, _ := io.ReadAll(source) // a part shows in the count
	c.Add(int64(bytes.Count(text, []byte(`"recorded_at":`))))
}

func (c *eventCounter) listen(kind forward.Kind) (url string, stop func(), err error) {
	if kind != forward.Syslog {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.read(r.Body)
			_, _ = io.WriteString(w, `{"text":"Success","code":0}`)
		}))
		return server.URL, server.Close, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.read(conn)
			_ = conn.Close()
		}
	}()
	return "tcp://" + listener.Addr().String(), func() { _ = listener.Close() }, nil
}
