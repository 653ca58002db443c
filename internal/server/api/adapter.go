package api

import (
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	routeKey = "route"
	// maxBody bounds every body but that of an append.
	maxBody = 512 << 10
)

// A list is never null, and an event's text is passed on as it is.
var marshalOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.FormatNilSliceAsNull(false), jsontext.EscapeForHTML(false))

var formats = map[string]huma.Format{"application/json": jsonFormat, problem.MediaType: jsonFormat}

var jsonFormat = huma.Format{
	Marshal: func(w io.Writer, value any) error {
		if value == nil {
			return nil // see keepProblem
		}
		_ = json.MarshalWrite(w, value, marshalOptions) // only the caller's leaving fails it
		_, _ = io.WriteString(w, "\n")
		return nil
	},
	Unmarshal: func(text []byte, into any) error {
		// huma's check takes "DRY_RUN" for "dry_run", which would then be overlooked here.
		switch err := json.Unmarshal(text, into, json.RejectUnknownMembers(true)); {
		case errors.Is(err, json.ErrUnknownName):
			return errors.New("has an unknown field; names are in lower case")
		case err != nil:
			return errors.New("is not valid JSON of the expected shape") // the library's message quotes it
		}
		return nil
	},
}

// adapter puts huma's operations behind the gate.
type adapter struct{ *gate.Gate }

func (a adapter) Handle(op *huma.Operation, handle func(huma.Context)) {
	a.Gate.Handle(op.Metadata[routeKey].(gate.Route), func(call *gate.Call, r *http.Request) error {
		if err := checkParameters(r.URL.RawQuery); err != nil {
			return err
		}
		e := &exchange{humaContext: humago.NewContext(op, r, call), request: r, call: call}
		e.ctx = context.WithValue(r.Context(), exchangeKey{}, e)
		handle(e)
		return e.err
	})
}

// checkParameters refuses those that huma would drop, and so answer a wider query.
func checkParameters(query string) error {
	if query == "" {
		return nil
	}
	parameters, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	if err != nil {
		return problem.Invalid("the URL's parameters are not percent-encoded: write % as %25")
	}
	for _, values := range parameters {
		if len(values) > 1 {
			return problem.Invalid("a parameter is given twice; the terms of a query go in one q, with spaces between")
		}
	}
	return nil
}

type humaContext = huma.Context

// exchange is a request as huma sees it. It keeps huma from writing errors, whose own
// can echo the request, and leaves them to the gate.
type exchange struct {
	humaContext
	ctx     context.Context
	request *http.Request
	call    *gate.Call
	err     error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (e *exchange) fail(err error) error {
	if e.err == nil {
		e.err = err
	}
	return err
}

func (e *exchange) Context() context.Context { return e.ctx }
func (e *exchange) BodyReader() io.Reader {
	return failingReader{e.call.Body(e.request, maxBody), e}
}

// failingReader keeps the body's own problem, of which huma would pass on only the text.
type failingReader struct {
	io.Reader
	exchange *exchange
}

func (r failingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.exchange.fail(err)
	}
	return n, err
}

// SetReadDeadline leaves the server's own in place.
func (e *exchange) SetReadDeadline(time.Time) error { return nil }

// Header takes every body for JSON, as that of a plain "curl -d" is.
func (e *exchange) Header(name string) string {
	if name == "Content-Type" || name == "Accept" {
		return "application/json"
	}
	return e.humaContext.Header(name)
}

func (e *exchange) SetStatus(status int) {
	if e.err == nil {
		e.humaContext.SetStatus(status)
	}
}

// keepProblem takes an error out of huma's hands.
func keepProblem(ctx huma.Context, _ string, body any) (any, error) {
	e := exchangeOf(ctx.Context())
	if refusal, ok := body.(*huma.ErrorModel); ok {
		_ = e.fail(problemOf(refusal))
	}
	if e.err != nil {
		return nil, nil //nolint:nilerr // the gate writes it
	}
	return body, nil
}

// plainName is a location that cannot be an address, a name or the like.
var plainName = regexp.MustCompile(`^[a-z_]{1,32}(\.[a-z_]{1,32}|\[\d+\])*$`)

func problemOf(refusal *huma.ErrorModel) *problem.Problem {
	p := problem.Invalid(refusal.Detail)
	if len(refusal.Errors) > 0 {
		first := refusal.Errors[0]
		// What follows a colon is a parser's message, which may quote the value.
		message, _, _ := strings.Cut(first.Message, ":")
		if p.Field = "request"; plainName.MatchString(first.Location) {
			p.Field = first.Location
		}
		p.Detail = p.Field + ": " + message
	}
	return p
}
