package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server/problem"
)

// writeTimeout is how long a caller may take to accept one write, or to send more of an upload.
const writeTimeout = time.Minute

// Call is a request that has passed the gate, and the writer of its answer.
type Call struct {
	Caller Caller
	// Log is the one in the path, if there is one.
	Log *lethe.Log

	gate   *Gate
	route  *Route
	key    string
	writer http.ResponseWriter
	status int
	// checked is when a stream last asked about the key.
	checked time.Time

	share    *share
	lane     *semaphore.Weighted
	reserved int64
}

type callKey struct{}

// CallOf returns the call of a handler's context.
func CallOf(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

// Key returns the caller's bearer key.
func (c *Call) Key() string { return c.key }

// Answered reports whether the answer has begun.
func (c *Call) Answered() bool { return c.status != 0 }

// Header implements [http.ResponseWriter].
func (c *Call) Header() http.Header { return c.writer.Header() }

// WriteHeader implements [http.ResponseWriter].
func (c *Call) WriteHeader(status int) {
	c.status = status
	c.writer.WriteHeader(status)
}

// Write implements [http.ResponseWriter].
func (c *Call) Write(content []byte) (int, error) {
	if c.status == 0 {
		c.status = http.StatusOK
	}
	_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := c.writer.Write(content)
	return n, gone(err)
}

// Flush sends what has been written. A stream may then be silent for as long as it likes.
func (c *Call) Flush() error {
	controller := http.NewResponseController(c.writer)
	err := controller.Flush()
	_ = controller.SetWriteDeadline(time.Time{})
	return gone(err)
}

// FlushError is [Call.Flush] for an [http.ResponseController].
func (c *Call) FlushError() error { return c.Flush() }

// gone makes a failed write the caller's leaving, and no fault of the server.
func gone(err error) error {
	if err != nil {
		return context.Canceled
	}
	return nil
}

// Draining ends when the server begins to stop.
func (c *Call) Draining() context.Context { return c.gate.draining }

// Recheck fails once the caller's key is no longer good. A stream calls it before each
// write, and asks the database at most once a millisecond.
func (c *Call) Recheck(ctx context.Context) error {
	if time.Since(c.checked) < time.Millisecond {
		return nil
	}
	asked := time.Now()
	caller, err := c.route.Authenticate(ctx, c.key)
	if err == nil && caller.Role != c.Caller.Role {
		err = account.ErrBadKey
	}
	if err == nil {
		c.checked = asked
	}
	return err
}

// Body returns a request's body, which fails with a problem as soon as it is past a
// limit or the server has no room for it.
func (c *Call) Body(r *http.Request, limit int64) io.Reader {
	b := &body{call: c, content: r.Body, limit: limit}
	if r.ContentLength > limit {
		b.read = r.ContentLength
	}
	return b
}

type body struct {
	call        *Call
	content     io.Reader
	read, limit int64
}

func (b *body) Read(buffer []byte) (n int, err error) {
	if b.read <= b.limit {
		n, err = b.content.Read(buffer)
	}
	if b.read += int64(n); b.read > b.limit {
		return 0, problem.TooLarge(fmt.Sprintf("the request is over the limit of %s", sizeText(b.limit)))
	}
	if err := b.call.Reserve(int64(n)); err != nil {
		return 0, err
	}
	return n, readProblem(err)
}

func readProblem(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problem.New(http.StatusRequestTimeout, "timeout", "the request's body took too long to arrive")
	}
	return problem.Invalid("the request's body broke off")
}

// Upload returns a request's body for a handler that does not keep it in memory. It may be
// of any size and take any time, as long as it keeps coming.
func (c *Call) Upload(r *http.Request) io.Reader {
	return upload{r.Body, http.NewResponseController(c.writer)}
}

type upload struct {
	content    io.Reader
	connection *http.ResponseController
}

func (u upload) Read(buffer []byte) (int, error) {
	_ = u.connection.SetReadDeadline(time.Now().Add(writeTimeout))
	n, err := u.content.Read(buffer)
	if errors.Is(err, io.EOF) {
		_ = u.connection.SetReadDeadline(time.Time{}) // or it would end the request's context
	}
	return n, readProblem(err)
}

func sizeText(bytes int64) string {
	if bytes >= 1<<20 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}
