// Package egress makes the server's requests to addresses that a tenant has given. They reach
// the public internet and what the operator allows, and nothing else on the server's network.
package egress

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrRefused means that an address is not public, and that the operator has not allowed it.
var ErrRefused = errors.New("the address is not public; the operator can allow it with the setting egress-allow")

// MaxAnswerBytes bounds the body of an answer.
const MaxAnswerBytes = 1 << 20

// Policy lists the networks that may be reached beside the public ones.
type Policy []netip.Prefix

// ParsePolicy reads addresses and networks with commas between, such as "10.1.0.0/16,::1".
func ParsePolicy(text string) (policy Policy, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		network, err := netip.ParsePrefix(item)
		if address, notOne := netip.ParseAddr(item); notOne == nil {
			network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("item %d is not an IP address, or a network such as 10.1.0.0/16", len(policy)+1)
		}
		policy = append(policy, network)
	}
	return policy, nil
}

var (
	// publicIPv6 is all that is given out. The rest is local, multicast, or a way to an IPv4 address.
	publicIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// special are the other networks that are neither private nor public.
	special, _ = ParsePolicy("0.0.0.0/8, 100.64.0.0/10, 168.63.129.16, 192.0.0.0/24, 192.0.2.0/24, 192.88.99.0/24, 198.18.0.0/15, " +
		"198.51.100.0/24, 203.0.113.0/24, 240.0.0.0/4, 2001::/23, 2001:db8::/32, 2002::/16, 3fff::/20")
)

func (p Policy) contains(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

// Allows reports whether an address may be dialled.
func (p Policy) Allows(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	isPublic := address.IsGlobalUnicast() && !address.IsPrivate() && !special.contains(address) && (address.Is4() || publicIPv6.Contains(address))
	return isPublic || p.contains(address)
}

// Lists reports whether the operator has named an address's network.
func (p Policy) Lists(address netip.Addr) bool { return p.contains(address.Unmap().WithZone("")) }

// Dialer checks each address as it dials, so that a name cannot lead elsewhere by then.
func Dialer(allows func(netip.Addr) bool, timeout time.Duration) *net.Dialer {
	return &net.Dialer{Timeout: timeout, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !allows(to.Addr()) {
			return ErrRefused
		}
		return nil
	}}
}

// Client returns a client that dials only what the policy allows.
func (p Policy) Client(timeout time.Duration) *http.Client {
	return ClientOver(Dialer(p.Allows, timeout), nil)
}

// ClientOver returns a client with a dialer's timeout. It follows no redirect, and uses no
// proxy, which would dial unchecked.
func ClientOver(dialer *net.Dialer, config *tls.Config) *http.Client {
	return &http.Client{
		Timeout:       dialer.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: bounded{&http.Transport{
			DialContext: dialer.DialContext, TLSClientConfig: config, TLSHandshakeTimeout: dialer.Timeout,
			ForceAttemptHTTP2: true, MaxIdleConns: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 64 << 10,
		}},
	}
}

// bounded fails the read of a body that is too long.
type bounded struct{ *http.Transport }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxAnswerBytes)
	}
	return response, err
}
