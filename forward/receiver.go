package forward

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/server/egress"
)

const (
	requestTimeout = 15 * time.Second
	maxAnswerBytes = 16 << 10
)

// receiver speaks one kind's protocol.
type receiver interface {
	// send returns nil only once the receiver has taken every event.
	send(ctx context.Context, events []lethe.StoredEvent) error
	// batchBytes is the size at which a batch of events is full.
	batchBytes() int
	close()
}

// way is how a receiver is reached.
type way struct {
	url    *url.URL
	dialer *net.Dialer
	tls    *tls.Config
	// listedOnly keeps what others on the way must not read off the public internet.
	listedOnly bool
}

func (f *Forwarder) wayTo(spec Spec) (w way, err error) {
	if w.url, err = parseURL(spec.Kind, spec.URL); err != nil {
		return w, err
	}
	policy := egress.Policy(f.options.Allow)
	allows := policy.Allows
	if w.listedOnly = !isSecure(w.url) && (spec.Kind != Syslog || spec.Personal); w.listedOnly {
		allows = policy.Lists
	}
	w.dialer = egress.Dialer(allows, requestTimeout)
	w.tls, err = spec.tlsConfig()
	return w, err
}

func (f *Forwarder) receiverOf(r row, secrets wrapped) (receiver, error) {
	w, err := f.wayTo(r.spec(secrets))
	if err != nil {
		return nil, err
	}
	if r.Kind == Syslog {
		return syslog{w}, nil
	}
	p := poster{w, egress.ClientOver(w.dialer, w.tls), f.store.Now}
	if r.Kind == Splunk {
		return newSplunk(p, secrets.Secret, r.Index), nil
	}
	return webhook{p, r.ID, secrets}, nil
}

// poster is what the kinds that use HTTP share.
type poster struct {
	way
	client *http.Client
	now    func() time.Time
}

func (p poster) close() { p.client.CloseIdleConnections() }

// answer is the start of a receiver's.
type answer struct {
	status int
	body   []byte
}

// post fails unless the status is 2xx.
func (p poster) post(ctx context.Context, header http.Header, body []byte) (answer, *failure) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, p.networkFailure(err)
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "lethe")
	response, err := p.client.Do(request)
	if err != nil {
		return answer{}, p.networkFailure(err)
	}
	defer response.Body.Close()
	got := answer{status: response.StatusCode}
	got.body, _ = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status stands, however the body ends
	if got.status/100 == 2 {
		return got, nil
	}
	refused := &failure{text: fmt.Sprintf("the receiver answered %d %s", got.status, http.StatusText(got.status))}
	if got.status/100 == 3 {
		refused.text += ", and redirects are not followed; give the destination the final URL"
	}
	asked := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		refused.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(asked); err == nil {
		refused.retryAfter = at.Sub(p.now())
	}
	refused.retryAfter = min(refused.retryAfter, maxRetryAfter)
	return got, refused
}

// appendJSON adds a value and a line break, with an event's text left as it is.
func appendJSON[Value any](text *bytes.Buffer, value Value) error {
	return jsonv2.MarshalEncode(jsontext.NewEncoder(text), value, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))
}

// headerTime is an event's time, or its recording time if receivers could refuse the other.
func headerTime(event *lethe.StoredEvent) time.Time {
	if at := event.When().UTC(); at.Unix() > 0 && at.Year() < 2100 {
		return at
	}
	return event.RecordedAt.UTC()
}
