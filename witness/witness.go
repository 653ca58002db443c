// Package witness is the client of a witness that speaks c2sp.org/tlog-witness, for
// [lethe.Options.Witnesses]. A witness is sent origins, sizes and hashes, and no event.
package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// maxAnswerBytes has room for several signatures of the largest kind.
const maxAnswerBytes = 64 << 10

// Client is a [github.com/lethe/lethe.Witness].
type Client struct {
	key, endpoint string
	http          *http.Client
}

// New returns the client of the witness with a verifier key, whose add-checkpoint is
// below an http or https URL. It contacts nothing, and never follows a redirect.
func New(key, address string) (*Client, error) {
	verifier, err := tree.NewWitness(key)
	if err != nil {
		return nil, err
	}
	place, err := url.Parse(address)
	if err != nil || place.Scheme != "http" && place.Scheme != "https" || place.Host == "" || place.User != nil || strings.ContainsAny(address, "?#") {
		return nil, model.Invalidf("a witness's address is an http:// or https:// URL, with no credentials and no parameters")
	}
	return &Client{verifier.Key, place.JoinPath("add-checkpoint").String(), &http.Client{
		// Requests are a minute apart, and a connection that is kept would outlive the store.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Key returns the witness's verifier key.
func (c *Client) Key() string { return c.key }

// Cosign asks for a cosignature, which the caller checks.
func (c *Client) Cosign(ctx context.Context, oldSize int64, proof [][]byte, checkpoint []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(tree.AppendExtension(nil, oldSize, proof, checkpoint)))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // the URL's path may be a secret
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusOK:
		return answer, nil
	case http.StatusConflict:
		if size, err := strconv.ParseUint(strings.TrimSuffix(string(answer), "\n"), 10, 63); err == nil {
			return nil, &model.WitnessSizeError{Size: int64(size)}
		}
		// The answer to another root hash at the same size.
		return nil, model.ErrWitnessFork
	case http.StatusUnprocessableEntity:
		return nil, model.ErrWitnessFork
	case http.StatusForbidden, http.StatusNotFound:
		return nil, fmt.Errorf("%w: it does not know its origin or its key (HTTP %d)", model.ErrWitnessRefused, response.StatusCode)
	}
	return nil, fmt.Errorf("it answered HTTP %d", response.StatusCode)
}
