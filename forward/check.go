package forward

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxURLBytes    = 2048
	maxSecretBytes = 12 << 10
	maxCABytes     = 64 << 10
	maxActions     = 100
	keyPrefix      = "whsec_"
)

var (
	validName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	validIndex  = regexp.MustCompile(`^[a-z0-9_-]{0,128}$`)
	validToken  = regexp.MustCompile(`^[!-~]{1,1000}$`)
	validAction = regexp.MustCompile(`^[^*@\pC]{1,256}\*?$`)
)

// Check refuses a destination that [Forwarder.Create] would refuse in any log.
func (s Spec) Check() error {
	if err := checkName(s.Name); err != nil {
		return err
	}
	u, err := parseURL(s.Kind, s.URL)
	if err != nil {
		return err
	}
	secure := isSecure(u)
	switch {
	case s.After != nil && *s.After < 0:
		return invalid("the event to start after cannot be negative")
	case len(s.Actions) > maxActions || slices.ContainsFunc(s.Actions, func(action string) bool { return !validAction.MatchString(action) }):
		return invalid("a destination takes up to 100 actions, each whole or a start followed by *, such as member.*")
	case s.Index != "" && s.Kind != Splunk:
		return invalid("only a Splunk destination has an index")
	case !validIndex.MatchString(s.Index):
		return invalid("an index's name is lower-case letters, digits, dashes and underscores")
	case !secure && (s.CA != "" || s.Kind == Syslog && s.Secret != ""):
		return invalid("certificates need a URL with TLS: https:// or tls://")
	case len(s.CA) > maxCABytes || len(s.Secret) > maxSecretBytes:
		return invalid("the CA's certificates can take up to 64 KiB, and the secret 12 KiB")
	}
	_, err = s.tlsConfig()
	return cmp.Or(err, s.checkSecret())
}

func checkName(name string) error {
	if !validName.MatchString(name) {
		return invalid("a destination's name is up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	}
	return nil
}

// parseURL never quotes the URL, which may hold a secret.
func parseURL(kind Kind, text string) (*url.URL, error) {
	if !slices.Contains([]Kind{Webhook, Splunk, Syslog}, kind) {
		return nil, invalid("a destination's kind is webhook, splunk or syslog")
	}
	if len(text) > maxURLBytes {
		return nil, invalid("a destination's URL is over the limit of 2,048 bytes")
	}
	u, err := url.Parse(text)
	isWhole := err == nil && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(text, "# ")
	if isWhole && u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		isWhole = err == nil && port > 0
	}
	switch {
	case kind == Syslog && (!isWhole || u.Scheme != "tls" && u.Scheme != "tcp" || u.Port() == "" || len(u.Path) > 1 || u.RawQuery != ""):
		return nil, invalid("a syslog URL is tls://HOST:PORT or tcp://HOST:PORT, such as tls://logs.example.org:6514")
	case kind != Syslog && (!isWhole || u.Scheme != "https" && u.Scheme != "http"):
		return nil, invalid("a " + string(kind) + " URL is https://HOST[:PORT][/PATH], or http://, with no password, space or fragment")
	}
	return u, nil
}

func isSecure(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "tls" }

func (s Spec) origin() string {
	u, err := parseURL(s.Kind, s.URL)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func (s Spec) checkSecret() error {
	if s.Kind == Splunk && !validToken.MatchString(s.Secret) {
		return invalid("a Splunk destination needs its collector's token as the secret, with no space in it")
	}
	if s.Kind == Webhook && s.Secret != "" {
		_, err := decodeKey(s.Secret)
		return err
	}
	return nil
}

func newKey() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return keyPrefix + base64.StdEncoding.EncodeToString(key)
}

func decodeKey(secret string) ([]byte, error) {
	encoded, found := strings.CutPrefix(secret, keyPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil || len(key) < 24 || len(key) > 64 || len(encoded) != base64.StdEncoding.EncodedLen(len(key)) {
		return nil, invalid("a webhook's secret is whsec_ and 24 to 64 bytes in base64; leave it out to have one made")
	}
	return key, nil
}

func (s Spec) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if strings.Contains(s.CA, "PRIVATE KEY") {
		return nil, invalid("the CA holds a private key, and would be stored in the clear; give its certificates alone")
	}
	if s.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(s.CA)) {
			return nil, invalid("the CA holds no certificate in PEM")
		}
	}
	if s.Kind == Syslog && s.Secret != "" {
		pair, err := tls.X509KeyPair([]byte(s.Secret), []byte(s.Secret))
		if err != nil {
			return nil, invalid("a syslog destination's secret is a client certificate and its unencrypted key, both in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
