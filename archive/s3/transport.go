package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// stride is how many bytes earn a transfer another timeout. A large file then has
// the time that it needs, and a trickle cannot hold a call for ever.
const stride = 64 << 10

// transport ends a request that makes no progress.
type transport struct {
	*http.Transport
	timeout time.Duration
}

func newTransport(timeout time.Duration) transport {
	return transport{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: timeout,
		DisableCompression:  true,
	}, timeout}
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	stalled := fmt.Errorf("%s made no progress for %s", request.URL.Host, t.timeout)
	stall := func() { cancel(stalled) }

	sending := &sentBody{ReadCloser: request.Body, timer: time.AfterFunc(t.timeout, stall), timeout: t.timeout}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		// A server that refuses a write unread may take its content for the next request.
		request.Body, request.Close = sending, true
	}
	end := func() {
		cancel(nil)
		sending.end()
	}
	response, err := t.Transport.RoundTrip(request)
	sending.stopTimer()
	if err != nil {
		end()
		return nil, err
	}
	response.Body = &receivedBody{ReadCloser: response.Body, stall: stall, end: end, timeout: t.timeout}
	return response, nil
}

// sentBody puts its timer back with each stride.
type sentBody struct {
	io.ReadCloser
	timeout time.Duration
	moved   int

	mu    sync.Mutex
	timer *time.Timer
	ended bool
}

func (b *sentBody) Read(buffer []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return 0, http.ErrBodyReadAfterClose
	}
	count, err := b.ReadCloser.Read(buffer)
	if b.moved += count; b.moved >= stride && b.timer.Stop() {
		b.moved = 0
		b.timer.Reset(b.timeout)
	}
	return count, err
}

func (b *sentBody) stopTimer() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer.Stop()
}

// end keeps a failed attempt from reading on while the next one rewinds the content.
func (b *sentBody) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
}

// receivedBody counts only the time spent waiting for the server, since a caller
// may take long between reads.
type receivedBody struct {
	io.ReadCloser
	stall, end      func()
	timeout, waited time.Duration
	moved           int
}

func (b *receivedBody) Read(buffer []byte) (int, error) {
	start, timer := time.Now(), time.AfterFunc(b.timeout-b.waited, b.stall)
	count, err := b.ReadCloser.Read(buffer)
	timer.Stop()
	b.waited += time.Since(start)
	if b.moved += count; b.moved >= stride {
		b.moved, b.waited = 0, 0
	}
	return count, err
}

func (b *receivedBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
