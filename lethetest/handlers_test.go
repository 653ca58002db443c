package lethetest_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/lethetest"
)

// router is a ServeMux that remembers its patterns.
type router struct {
	http.ServeMux
	patterns []string
}

func (r *router) Patterns() []string { return r.patterns }

func TestCheckHandlers(t *testing.T) {
	f := lethetest.New(t, lethetest.Database(testdb.Postgres(t)))
	type step func(context.Context) error
	exec := func(statement string) step {
		return func(ctx context.Context) error {
			_, err := f.Store.DB().ExecContext(ctx, statement)
			return err
		}
	}
	if err := exec(`CREATE TABLE carts (id text)`)(t.Context()); err != nil {
		t.Fatal(err)
	}
	write := exec(`INSERT INTO carts VALUES ('c')`)
	audit := func(ctx context.Context) error {
		_, err := f.Log.Append(ctx, lethe.Event{Action: "cart.made"})
		return err
	}
	recordRead := func(ctx context.Context) error { return f.Log.RecordActivity(ctx, lethe.Activity{Name: "cart.read"}) }

	var routes router
	handle := func(pattern string, steps ...step) {
		routes.patterns = append(routes.patterns, pattern)
		routes.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			for _, step := range steps {
				if err := step(r.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	calling := func(patterns ...string) func(http.Handler) {
		return func(handler http.Handler) {
			for _, pattern := range patterns {
				method, path, _ := strings.Cut(pattern, " ")
				handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, path, nil))
			}
		}
	}
	handle("POST /carts", write, audit)
	handle("GET /carts")
	handle("POST /search", recordRead)
	lethetest.CheckHandlers(t, f.Store, &routes, calling("POST /carts", "POST /search"), lethetest.ChangesNothing("POST /search", "it reads"))

	handle("PUT /carts", write, recordRead)
	handle("GET /visit", write)
	handle("DELETE /carts", write, audit)
	expectFailures(t, func(t testing.TB) {
		lethetest.CheckHandlers(t, f.Store, &routes, calling("POST /carts", "PUT /carts", "GET /visit"),
			lethetest.ChangesNothing("POST /search", "it reads"), lethetest.ChangesNothing("POST /carts", "it did once"))
	},
		`^a request to "PUT /carts" changed table carts, and appended no event`,
		`^a request to "GET /visit" changed table carts`,
		`^the exemption of "POST /carts"`,
		`^no request made "PUT /carts" append an event`,
		`^no request made "DELETE /carts" append an event`)
}
