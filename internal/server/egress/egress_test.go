package egress_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/server/egress"
)

func policy(t *testing.T, text string) egress.Policy {
	t.Helper()
	parsed, err := egress.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// Nothing is dialled here.
func TestWhichAddressesAreAllowed(t *testing.T) {
	for _, c := range []struct{ policy, allowed, refused string }{
		{
			"", "93.184.216.34 172.32.0.1 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822",
			"127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 224.0.0.1 255.255.255.255 " +
				":: ::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::1 2001::1",
		},
		{"10.1.0.0/16, ::1", "10.1.2.3 ::ffff:10.1.2.3 ::1 93.184.216.34", "10.2.0.1 127.0.0.1"},
	} {
		for want, addresses := range map[bool]string{true: c.allowed, false: c.refused} {
			for address := range strings.FieldsSeq(addresses) {
				if got := policy(t, c.policy).Allows(netip.MustParseAddr(address)); got != want {
					t.Errorf("with %q, Allows(%s) = %t", c.policy, address, got)
				}
			}
		}
	}
	for _, text := range []string{"true", "localhost", "10.0.0.0/33"} {
		if _, err := egress.ParsePolicy(text); err == nil {
			t.Errorf("%q is taken for a policy", text)
		}
	}
}

func TestTheClient(t *testing.T) {
	var requests atomic.Int32
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/moved" {
			http.Redirect(w, r, "/long", http.StatusFound)
			return
		}
		_, _ = w.Write(make([]byte, egress.MaxAnswerBytes+1))
	}))
	defer own.Close()
	get := func(allowed, url string) (int, error) {
		response, err := policy(t, allowed).Client(time.Minute).Get(url)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return response.StatusCode, err
	}
	for _, url := range []string{own.URL, strings.Replace(own.URL, "127.0.0.1", "localhost", 1)} {
		if _, err := get("", url); !errors.Is(err, egress.ErrRefused) || requests.Load() != 0 {
			t.Errorf("%s: got %v after %d requests, want a refusal before any", url, err, requests.Load())
		}
	}
	if status, err := get("127.0.0.1", own.URL+"/moved"); status != http.StatusFound || err != nil || requests.Load() != 1 {
		t.Errorf("a redirect: got %d, %v after %d requests", status, err, requests.Load())
	}
	if _, err := get("127.0.0.1", own.URL+"/long"); !errors.As(err, new(*http.MaxBytesError)) {
		t.Errorf("a long answer: got %v", err)
	}
}
