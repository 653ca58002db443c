// Package api is the HTTP API under /v1, and the OpenAPI document that is made from it.
// To add operations, write a method of API that registers them, and call it in Mount.
package api

import (
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/server/gate"
)

// API is what the operations work on.
type API struct {
	Store    *lethe.Store
	Accounts *account.Accounts
	Version  string
	// Origin returns the URL at which a request's sender reaches the server.
	Origin func(*http.Request) string

	Forwarder *forward.Forwarder
	// Rotation is where the master key may be rotated to. Its To is nil if nowhere.
	Rotation lethe.RotateOptions

	huma huma.API
}

const description = `An audit log that can prove what it holds and can forget a person.

Send a key from "lethe account create" as "Authorization: Bearer KEY". A write may carry an Idempotency-Key: for 24 hours, a repeat gets the first answer. Errors are RFC 9457 problems. After 429 or 503, wait as Retry-After says.`

// Mount adds the operations, /openapi.json and /docs.
func (a *API) Mount(g *gate.Gate) error {
	a.begin(g)
	a.appending()
	a.reading()
	a.oneEvent()
	a.counting()
	a.tailing()
	a.viewers()
	a.witnesses()
	a.people()
	a.proofs()
	a.upkeep()
	a.logs()
	a.holds()
	a.evidence()
	a.backups()
	a.keys()
	a.accounts()
	a.directory()
	a.destinations()
	return a.publish(g)
}

func (a *API) begin(g *gate.Gate) {
	a.huma = huma.NewAPI(huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Lethe", Version: a.Version, Description: description},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats: formats, DefaultFormat: "application/json", RejectUnknownQueryParameters: true,
		Transformers: []huma.Transformer{keepProblem},
	}, adapter{g})
}

// operation is one route, with its text for the document.
type operation struct {
	gate.Route
	id, tag, summary, description string
	// status is that of success, 200 unless set.
	status int
	// request and response describe a body that is not the input's or output's JSON.
	request, response map[string]*huma.MediaType
}

// route reads "GET /events", whose path is below the log's unless it starts with /v1.
func route(pattern string, role account.Role, lane gate.Lane) gate.Route {
	method, path, _ := strings.Cut(pattern, " ")
	if !strings.HasPrefix(path, "/v1") {
		path = "/v1/logs/{log}" + path
	}
	return gate.Route{Method: method, Path: path, Role: role, Lane: lane}
}

// storeRoute is a route that only an admin of all logs may take.
func storeRoute(pattern string, lane gate.Lane) gate.Route {
	r := route(pattern, account.Admin, lane)
	r.AllLogs = true
	return r
}

// InLog is part of the input of every operation on a log. The gate opens the log.
type InLog struct {
	Log string `path:"log" doc:"The log's name."`
}

// Repeatable is part of the input of every write.
type Repeatable struct {
	IdempotencyKey string `header:"Idempotency-Key" json:"-" doc:"Makes a repeat within 24 hours return the first answer. At most 255 bytes."`
}

// answer is a JSON body.
type answer[Body any] struct{ Body Body }

// serve registers an operation whose answer is JSON.
func (a *API) serve[In, Body any](op operation, handle func(context.Context, *gate.Call, *In) (Body, error)) {
	a.register(op, func(ctx context.Context, call *gate.Call, in *In) (*answer[Body], error) {
		body, err := handle(ctx, call, in)
		return &answer[Body]{body}, err
	})
}

// serveRaw registers an operation that writes its own answer.
func (a *API) serveRaw[In any](op operation, handle func(context.Context, *gate.Call, *In) error) {
	a.register(op, func(ctx context.Context, call *gate.Call, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(huma.Context) {}}, handle(ctx, call, in)
	})
}

func (a *API) register[In, Out any](op operation, handle func(context.Context, *gate.Call, *In) (*Out, error)) {
	needs := "Needs the role " + string(op.Role)
	if op.AllLogs {
		needs += ", for all logs"
	}
	described := huma.Operation{
		OperationID: op.id, Method: op.Method, Path: op.Path, Tags: []string{op.tag}, DefaultStatus: op.status,
		Summary: op.summary, Description: strings.TrimSpace(op.description + "\n\n" + needs + "."),
		Security: []map[string][]string{{"key": {}}}, Extensions: map[string]any{"x-role": op.Role},
		Metadata: map[string]any{routeKey: op.Route},
	}
	if op.response != nil {
		described.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: op.response}}
	}
	huma.Register(a.huma, described, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, gate.CallOf(ctx), in)
		if err != nil {
			return nil, exchangeOf(ctx).fail(err)
		}
		return out, nil
	})
	if op.request != nil {
		// Told of it earlier, huma would read the body whole.
		a.huma.OpenAPI().Paths[op.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: op.request}
	}
}

func (a *API) schemaOf[T any]() *huma.Schema {
	return a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// once runs a write whose whole request is its input.
func once[In, Body any](ctx context.Context, log *lethe.Log, key Repeatable, in *In, write func(context.Context) (Body, error)) (body Body, err error) {
	body, _, err = gate.Once(ctx, log, key.IdempotencyKey, func(w io.Writer) {
		_, _ = io.WriteString(w, exchangeOf(ctx).request.Pattern)
		_ = json.MarshalWrite(w, in, marshalOptions) // it was read from JSON
	}, write)
	return body, err
}

func writeText(call *gate.Call, text string) error {
	call.Header().Set("Content-Type", "text/plain; charset=utf-8")
	call.WriteHeader(http.StatusOK)
	_, err := io.WriteString(call, text)
	return err
}

func textOf(mediaTypes ...string) map[string]*huma.MediaType {
	content := map[string]*huma.MediaType{}
	for _, mediaType := range mediaTypes {
		content[mediaType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	return content
}
