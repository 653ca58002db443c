// Package scim serves a log's directory as SCIM 2.0 (RFC 7643 and 7644), and reads requests as
// Okta and Entra really send them.
//
// The name of the caller's key account is the provider. A provider sees the users that it has a
// link to, as it has sent them, and its own groups.
package scim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/server/gate"
	"github.com/lethe/lethe/internal/server/problem"
)

const (
	mediaType     = "application/scim+json"
	messagePrefix = "urn:ietf:params:scim:api:messages:2.0:"

	maxUserBody  = 256 << 10
	maxGroupBody = 8 << 20
)

// object is a JSON object. Once cleaned, its keys are spelled as in the schema.
type object = map[string]any

// exchange is one request of a provider's.
type exchange struct {
	*http.Request
	call     *gate.Call
	users    *directory.Directory
	provider string
	// base is the URL that the log's endpoints are below.
	base string
}

// Mount adds the routes. origin returns the URL at which a request's sender reaches the server.
func Mount(g *gate.Gate, origin func(*http.Request) string) {
	handle := func(pattern string, handler func(*exchange) error) {
		method, path, _ := strings.Cut(pattern, " ")
		route := gate.Route{Method: method, Path: "/scim/v2/{log}" + path, Role: account.SCIM, Lane: gate.Change, WriteProblem: writeProblem}
		if method == http.MethodGet {
			route.Lane = gate.Search
		}
		g.Handle(route, func(call *gate.Call, r *http.Request) error {
			// A signed-in admin has no name.
			provider := cmp.Or(call.Caller.Party.Name, "scim")
			return handler(&exchange{r, call, directory.Of(call.Log), provider, origin(r) + "/scim/v2/" + call.Log.Name()})
		})
	}
	handle("GET /Users", listUsers)
	handle("POST /Users", createUser)
	handle("GET /Users/{id}", withID(getUser))
	handle("PUT /Users/{id}", withID(replaceUser))
	handle("PATCH /Users/{id}", withID(patchUser))
	handle("DELETE /Users/{id}", withID(deleteUser))
	handle("GET /Groups", listGroups)
	handle("POST /Groups", createGroup)
	handle("GET /Groups/{id}", withID(getGroup))
	handle("PUT /Groups/{id}", withID(replaceGroup))
	handle("PATCH /Groups/{id}", withID(patchGroup))
	handle("DELETE /Groups/{id}", withID(deleteGroup))
	handle("GET /ServiceProviderConfig", unfiltered(serveConfig))
	handle("GET /ResourceTypes", discover(resourceTypes))
	handle("GET /ResourceTypes/{id}", discover(resourceTypes))
	handle("GET /Schemas", discover(schemas))
	handle("GET /Schemas/{id}", discover(schemas))
}

// withID answers a malformed id with 404. To a provider ids are opaque, and it makes one up
// to see what a missing resource looks like.
func withID(handler func(e *exchange, id string) error) func(*exchange) error {
	return func(e *exchange) error {
		if _, err := ulid.ParseStrict(e.PathValue("id")); err != nil {
			return problem.NotFound()
		}
		return handler(e, e.PathValue("id"))
	}
}

func (e *exchange) body(limit int64) (body object, err error) {
	text, err := io.ReadAll(e.call.Body(e.Request, limit))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.UseNumber()
	// The library's message may quote the body.
	if !utf8.Valid(text) || decoder.Decode(&body) != nil || body == nil || decoder.More() {
		return nil, refuse("invalidSyntax", "the body is not one JSON object in UTF-8")
	}
	return body, nil
}

// answer sends a resource, or the attributes of it that were asked for.
func (e *exchange) answer(status int, kind *attribute, resource object) error {
	if status == http.StatusCreated {
		e.call.Header().Set("Location", text(child(resource["meta"], "location")))
	}
	return write(e.call, status, e.selection(kind).apply(resource))
}

func (e *exchange) noContent(err error) error {
	if err == nil {
		e.call.WriteHeader(http.StatusNoContent)
	}
	return err
}

func write(w http.ResponseWriter, status int, body object) error {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(body)
}

// refuse makes a problem whose code is one of SCIM's.
func refuse(scimType, detail string) error {
	return problem.New(http.StatusBadRequest, scimType, detail)
}

func writeProblem(w http.ResponseWriter, p *problem.Problem) {
	body := object{"schemas": []string{messagePrefix + "Error"}, "status": strconv.Itoa(p.Status), "detail": p.Detail}
	switch {
	case p.Code == "taken":
		body["scimType"] = "uniqueness"
	case p.Code == "invalid":
		body["scimType"] = "invalidValue"
	case p.Status == http.StatusBadRequest:
		body["scimType"] = p.Code
	}
	_ = write(w, p.Status, body) // the caller has gone
}
