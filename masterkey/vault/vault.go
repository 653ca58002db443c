// Package vault keeps the master key in the transit engine of Vault or OpenBao.
//
// The master key is transit's HMAC of a fixed text, under one version of a transit
// key. So one call gives it, however many keys it then wraps, and whether a wrapped
// key is damaged is never a question for the server. A process holds it in memory
// only, and asks again after [Config.Recheck].
//
// The version is fixed, so rotating the transit key in Vault changes nothing. Each
// version is another master key. docs/storage.md has the policy that it needs.
package vault

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/lethe/lethe/masterkey"
)

// Config says where the transit key is, and how to reach it.
type Config struct {
	// Address is the server's URL. The default is VAULT_ADDR. The master key comes
	// over this connection, so http:// is only for a server or agent on loopback.
	Address string
	// Mount is the transit engine's path, and Key the name of a key that exists there.
	Mount, Key string
	// Version is that of the transit key. The default is 1, not the latest.
	Version int
	// TokenFile is read for every call, so an agent may replace it. The default is
	// VAULT_TOKEN, and then the file ~/.vault-token.
	TokenFile string
	// CAFile holds, in PEM, the authorities to trust instead of the system's. The
	// default is VAULT_CACERT.
	CAFile string
	// Namespace defaults to VAULT_NAMESPACE.
	Namespace string
	// Recheck is how long the master key is used before the server must give it
	// again. The default is five minutes.
	Recheck time.Duration
	// Timeout limits each call. The default is ten seconds.
	Timeout time.Duration
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
}

type source struct {
	Config
	address *url.URL
}

// New returns the source without contacting the server. It never makes a transit
// key. No error quotes a setting, which may be a misplaced token.
func New(config Config) (masterkey.Source, error) {
	address, err := parseAddress(cmp.Or(config.Address, os.Getenv("VAULT_ADDR")))
	switch {
	case err != nil:
		return nil, err
	case !isPath(config.Mount) || !isPath(config.Key) || strings.Contains(config.Key, "/"):
		return nil, errors.New("name the transit engine's mount and then the key, as in transit/lethe")
	case config.Version < 0 || config.Recheck < 0 || config.Timeout < 0:
		return nil, errors.New("a version or a period cannot be negative")
	}
	config.Version = cmp.Or(config.Version, 1)
	config.CAFile = cmp.Or(config.CAFile, os.Getenv("VAULT_CACERT"))
	config.Namespace = cmp.Or(config.Namespace, os.Getenv("VAULT_NAMESPACE"))
	config.Recheck = cmp.Or(config.Recheck, 5*time.Minute)
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	if config.Now == nil {
		config.Now = time.Now
	}
	return &source{config, address}, nil
}

func isPath(path string) bool { return path != "." && fs.ValidPath(path) }

func parseAddress(text string) (*url.URL, error) {
	if text == "" {
		return nil, errors.New("there is no server: name one, or set VAULT_ADDR")
	}
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil || address.RawQuery != "":
		return nil, errors.New("the server's address is https://HOST[:PORT]")
	case address.Scheme == "http" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback():
		return nil, errors.New("the master key would cross the network in the clear: use TLS, or a Vault agent on loopback")
	}
	return address, nil
}

func (s *source) Open(ctx context.Context, _ bool) (masterkey.Key, error) {
	asked := s.Now()
	master, err := s.fetch(ctx)
	if err != nil {
		return nil, err
	}
	key := &leasedKey{source: s, id: master.ID(), asking: make(chan struct{}, 1)}
	key.lease.Store(&lease{master: master, ends: asked.Add(s.Recheck)})
	return key, nil
}
