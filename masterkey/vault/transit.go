package vault

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/lethe/lethe/masterkey"
)

const (
	// label is the text whose HMAC is the master key. Changing it loses every store.
	label          = "lethe master key from transit v1"
	maxAnswerBytes = 64 << 10
	// attempts is how often a call is made when its refusal may pass.
	attempts   = 3
	retryPause = 100 * time.Millisecond
)

type answer struct {
	Data struct {
		HMAC string `json:"hmac"`
	} `json:"data"`
	Errors []string `json:"errors"`
}

// failure wraps nothing, so that no cause can pass for a missing or damaged key.
func (s *source) failure(format string, args ...any) error {
	return fmt.Errorf("the Vault key %s/%s, version %d, at %s: %s", s.Mount, s.Key, s.Version, s.address.Host, fmt.Sprintf(format, args...))
}

// fetch asks the server for the master key.
func (s *source) fetch(ctx context.Context) (masterkey.Key, error) {
	token, err := s.token()
	if err != nil {
		return nil, s.failure("%v", err)
	}
	status, got, err := s.call(ctx, token)
	for attempt := 1; attempt < attempts && mayPass(status) && ctx.Err() == nil; attempt++ {
		select {
		case <-time.After(time.Duration(attempt) * retryPause):
			status, got, err = s.call(ctx, token)
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, s.failure("%v", err)
	}
	if status != http.StatusOK {
		return nil, s.refusal(status, strings.ReplaceAll(strings.Join(got.Errors, "; "), token, "[token]"))
	}
	encoded, ok := strings.CutPrefix(got.Data.HMAC, fmt.Sprintf("vault:v%d:", s.Version))
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(secret) != 32 {
		return nil, s.failure("the answer is not one from a transit engine")
	}
	return masterkey.FromSecret([32]byte(secret))
}

// mayPass reports a standby that has not caught up, a rate limit, or a fault of the server's.
func mayPass(status int) bool {
	return status == http.StatusPreconditionFailed || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func (s *source) refusal(status int, reason string) error {
	said := strings.TrimSpace(fmt.Sprintf("the server answered %d: %s", status, strings.Join(strings.Fields(reason), " ")))
	said = strings.TrimRight(said, ":.")
	switch {
	case status == http.StatusBadRequest && strings.Contains(reason, "key not found"):
		return fmt.Errorf("%w: %w", masterkey.ErrMissing, s.failure("there is no such key; for a new store, make it with `vault write -f %s/keys/%s`", s.Mount, s.Key))
	case status == http.StatusBadRequest && strings.Contains(reason, "version"):
		return s.failure("%s; this version must exist, and not be under the key's min_encryption_version or min_decryption_version", said)
	case status == http.StatusForbidden:
		return s.failure("%s; the token must be valid, and may need `update` on %s/hmac/%s", said, s.Mount, s.Key)
	case status == http.StatusNotFound:
		return s.failure("%s; a transit engine must be mounted at %s", said, s.Mount)
	case status/100 == 3:
		return s.failure("%s, and the token is sent to no other address; name the active server", said)
	}
	return s.failure("%s", said)
}

func (s *source) call(ctx context.Context, token string) (status int, got answer, err error) {
	client, err := s.client()
	if err != nil {
		return 0, got, err
	}
	body := fmt.Appendf(nil, `{"input":%q,"key_version":%d,"algorithm":"sha2-256"}`, base64.StdEncoding.EncodeToString([]byte(label)), s.Version)
	place := *s.address
	place.Path = strings.TrimSuffix(place.Path, "/") + "/v1/" + s.Mount + "/hmac/" + s.Key
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, place.String(), bytes.NewReader(body))
	if err != nil {
		return 0, got, err
	}
	request.Header.Set("X-Vault-Token", token)
	request.Header.Set("X-Vault-Request", "true") // an agent may demand it
	if s.Namespace != "" {
		request.Header.Set("X-Vault-Namespace", s.Namespace)
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return 0, got, fmt.Errorf("the server did not answer within %s", s.Timeout)
	case errors.Is(err, http.ErrSchemeMismatch):
		return 0, got, errors.New("the server does not use TLS; for one on loopback, add tls=false")
	case err != nil:
		return 0, got, fmt.Errorf("the server cannot be reached: %w", err)
	}
	_ = json.Unmarshal(body, &got) // a proxy's page is not JSON, and its status says enough
	return response.StatusCode, got, nil
}

// client is made for each call, which are minutes apart: no connection is left
// open, and a changed CAFile takes effect.
func (s *source) client() (*http.Client, error) {
	var trusted *x509.CertPool
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate authorities: %w", err)
		}
		if trusted = x509.NewCertPool(); !trusted.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", s.CAFile)
		}
	}
	return &http.Client{
		Timeout:       s.Timeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: trusted}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
