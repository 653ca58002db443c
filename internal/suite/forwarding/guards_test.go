package forwarding

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestLoopbackIsNotDialledUnlessAllowed(t *testing.T) {
	r := onPostgres(t)
	var connections atomic.Int64
	address := listen(t, func(*net.TCPConn) { connections.Add(1) })
	allowed := r.Forwarder
	r.Forwarder = forward.New(r.store, forward.Options{})
	for name, spec := range map[string]forward.Spec{
		"https": {Kind: forward.Webhook}, "http": {Kind: forward.Splunk, Secret: "token"}, "tls": {Kind: forward.Syslog}, "tcp": {Kind: forward.Syslog},
	} {
		spec.Name, spec.URL = name, name+"://"+address
		r.create(spec)
		r.round()
		testkit.Contains(t, r.get(name).LastFailure, "egress-allow")
		testkit.Contains(t, r.test(name), "egress-allow")
	}
	testkit.Equal(t, "connections", connections.Load(), 0)
	r.Forwarder = allowed
	testkit.Lacks(t, r.test("https"), "egress-allow", "127.0.0.1")
	testkit.Equal(t, "connections once it is allowed", connections.Load(), 1)
}

func TestABadDestinationIsRefusedByItsCause(t *testing.T) {
	const url = "https://siem.example.org/" + pathSecret
	certificate, key := testserver.SelfSigned(t)
	with := func(settings forward.Settings) forward.Spec {
		return forward.Spec{Kind: forward.Webhook, URL: url, Settings: settings}
	}
	for _, c := range []struct {
		spec  forward.Spec
		cause string
	}{
		{forward.Spec{Name: ana.Email, Kind: forward.Webhook, URL: url}, "name"},
		{forward.Spec{URL: url}, "kind"},
		{forward.Spec{Kind: forward.Webhook}, "URL"},
		{forward.Spec{Kind: forward.Webhook, URL: "https://ana:" + pathSecret + "@siem.example.org"}, "password"},
		{forward.Spec{Kind: forward.Webhook, URL: url + "\r\nX:1"}, "URL"},
		{forward.Spec{Kind: forward.Webhook, URL: "https://siem.example.org:70000"}, "URL"},
		{forward.Spec{Kind: forward.Webhook, URL: url + strings.Repeat("x", 2048)}, "limit"},
		{forward.Spec{Kind: forward.Webhook, URL: url, Secret: pathSecret}, "whsec_"},
		{forward.Spec{Kind: forward.Webhook, URL: url, Secret: "whsec_c2hvcnQ="}, "24 to 64"},
		{forward.Spec{Kind: forward.Webhook, URL: url, After: new(int64(-1))}, "negative"},
		{forward.Spec{Kind: forward.Splunk, URL: url}, "token"},
		{forward.Spec{Kind: forward.Splunk, URL: url, Secret: pathSecret + "\r\nX:1"}, "token"},
		{forward.Spec{Kind: forward.Syslog, URL: "udp://logs.example.org:514"}, "tls://"},
		{forward.Spec{Kind: forward.Syslog, URL: "tls://logs.example.org"}, "PORT"},
		{forward.Spec{Kind: forward.Syslog, URL: "tls://logs.example.org:6514", Secret: certificate}, "its unencrypted key"},
		{forward.Spec{Kind: forward.Syslog, URL: "tcp://logs.example.org:514", Secret: certificate + key}, "TLS"},
		{with(forward.Settings{CA: "text"}), "no certificate"},
		{with(forward.Settings{CA: certificate + key}), "private key"},
		{with(forward.Settings{Index: "main"}), "only a Splunk"},
		{with(forward.Settings{Actions: []string{"*.added"}}), "actions"},
	} {
		if c.spec.Name == "" {
			c.spec.Name = "siem"
		}
		err := c.spec.Check()
		testkit.Fails(t, err, lethe.ErrInvalid)
		testkit.Contains(t, fmt.Sprint(err), c.cause)
		testkit.Lacks(t, fmt.Sprint(err), pathSecret, "quist")
	}
}

func TestALogHasABoundedNumberOfDestinations(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	for i := range forward.MaxDestinations {
		r.create(h.spec(fmt.Sprint("d", i)))
	}
	_, _, err := r.Create(t.Context(), r.log, h.spec("more"))
	testkit.Fails(t, err, lethe.ErrInvalid)
	r.log = testkit.Must(r.store.OwnLog(t.Context()))(t)
	r.create(h.spec("d0"))
	testkit.Equal(t, "another log's", len(testkit.Must(r.List(t.Context(), r.log))(t)), 1)
}
