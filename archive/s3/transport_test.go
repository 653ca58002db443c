package s3

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, and the server is at the other end of a pipe.
func TestTransferNeedsProgressNotSpeed(t *testing.T) {
	const size, timeout = 8 * stride, time.Minute
	for _, test := range []struct {
		name                    string
		upload, download, pause time.Duration // for each quarter of a stride
		stalls                  bool
	}{
		{name: "slow", upload: timeout / 10, download: timeout / 10},
		{name: "a caller who pauses", pause: 2 * timeout},
		{name: "an upload that trickles", upload: timeout / 2, stalls: true},
		{name: "a download that trickles", download: timeout / 2, stalls: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			slowly := func(to io.Writer, from io.Reader, wait time.Duration) (err error) {
				for err == nil {
					time.Sleep(wait)
					_, err = io.CopyN(to, from, stride/4)
				}
				return err
			}
			near, far := net.Pipe()
			served := make(chan struct{})
			go func() {
				defer close(served)
				if request, err := http.ReadRequest(bufio.NewReader(far)); err == nil && errors.Is(slowly(io.Discard, request.Body, test.upload), io.EOF) {
					fmt.Fprintf(far, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", size)
					_ = slowly(far, strings.NewReader(strings.Repeat("x", size)), test.download) // the client reports it
				}
			}()
			route := newTransport(timeout)
			route.Proxy, route.DialContext = nil, func(context.Context, string, string) (net.Conn, error) { return near, nil }
			response, err := (&http.Client{Transport: route}).Post("http://localhost/", "", strings.NewReader(strings.Repeat("x", size)))
			if err == nil {
				err = slowly(io.Discard, response.Body, test.pause)
				response.Body.Close()
			}
			if test.stalls != strings.Contains(err.Error(), "no progress") || !test.stalls && !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", test.name, err)
			}
			<-served
		})
	}
}
