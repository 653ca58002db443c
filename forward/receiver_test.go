package forward

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/lethe/lethe/internal/server/egress"
)

// The check is called as a function. Nothing is dialled.
func TestWhichAddressesADestinationMayDial(t *testing.T) {
	f := New(nil, Options{Allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}})
	for _, c := range []struct {
		kind                    Kind
		scheme                  string
		personal, reachesPublic bool
	}{
		{Webhook, "https", true, true}, {Splunk, "https", true, true}, {Syslog, "tls", true, true}, {Syslog, "tcp", false, true},
		{Webhook, "http", false, false}, {Splunk, "http", false, false}, {Syslog, "tcp", true, false},
	} {
		w, err := f.wayTo(Spec{Kind: c.kind, URL: c.scheme + "://receiver.example.org:1", Personal: c.personal})
		if err != nil {
			t.Fatal(err)
		}
		for address, want := range map[string]bool{
			"10.1.2.3": true, "[::ffff:10.1.2.3]": true, "93.184.216.34": c.reachesPublic, "10.2.0.1": false, "192.168.0.1": false, "[fd00::1]": false,
			"127.0.0.1": false, "[::1]": false, "[::ffff:127.0.0.1]": false, "0.0.0.0": false, "169.254.1.1": false, "[fe80::1%eth0]": false,
		} {
			if err := w.dialer.Control("tcp", address+":1", nil); errors.Is(err, egress.ErrRefused) == want {
				t.Errorf("%+v to %s: got %v", c, address, err)
			}
		}
	}
}
