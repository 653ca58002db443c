package lethetest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lethe/lethe"
)

// Router is an HTTP handler that can list its routes.
type Router interface {
	http.Handler
	// Patterns returns every route as [http.ServeMux] takes it, such as "POST /teams/{id}".
	Patterns() []string
}

// Exemption says why a route appends nothing. [ChangesNothing] makes one.
type Exemption struct{ pattern, reason string }

// ChangesNothing exempts a route that only reads although its method is not GET, or that changes
// only what no event describes. It still fails if it changes a table.
func ChangesNothing(pattern, reason string) Exemption { return Exemption{pattern, reason} }

// CheckHandlers gives a workload a handler that serves the router, one request at a time.
//
// It fails the test if a request changes a projection's table or one of the application's, and
// appends no event. It also fails for each route of the router, other than GET, HEAD and OPTIONS,
// that no request of the workload has made append. So a new handler fails until it is shown to.
// The record of a read is not counted as an event.
func CheckHandlers(t testing.TB, store *lethe.Store, router Router, workload func(http.Handler), exemptions ...Exemption) {
	t.Helper()
	w := &watcher{t: t, store: store, router: router, routes: http.NewServeMux(), appended: map[string]bool{}}
	patterns := router.Patterns()
	for _, pattern := range patterns {
		w.routes.Handle(pattern, router)
	}
	workload(w)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, exemption := range exemptions {
		if exemption.reason == "" || w.appended[exemption.pattern] || !slices.Contains(patterns, exemption.pattern) {
			t.Errorf("the exemption of %q has no reason, or its route appends or is gone: remove it", exemption.pattern)
		}
		w.appended[exemption.pattern] = true
	}
	for _, pattern := range patterns {
		if method, _, _ := strings.Cut(pattern, " "); !w.appended[pattern] && !slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, method) {
			t.Errorf("no request made %q append an event: append one for what it changes and call it in the workload, or exempt it with lethetest.ChangesNothing", pattern)
		}
	}
}

type watcher struct {
	t      testing.TB
	store  *lethe.Store
	router Router
	routes *http.ServeMux

	mu       sync.Mutex
	appended map[string]bool
}

func (w *watcher) ServeHTTP(answer http.ResponseWriter, request *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, pattern := w.routes.Handler(request)
	if err := w.watch(context.WithoutCancel(request.Context()), pattern, func() { w.router.ServeHTTP(answer, request) }); err != nil {
		w.t.Errorf("watch %q: %v", pattern, err)
	}
}

func (w *watcher) watch(ctx context.Context, pattern string, serve func()) error {
	logs, err := w.store.Logs(ctx)
	if err != nil {
		return err
	}
	before, err := w.state(ctx)
	if err != nil {
		return err
	}
	serve()
	if grew, err := w.grewSince(ctx, logs); grew || err != nil {
		w.appended[pattern] = true
		return err
	}
	after, err := w.state(ctx)
	for _, table := range slices.Sorted(maps.Keys(after)) {
		if !slices.Equal(before[table], after[table]) {
			w.t.Errorf("a request to %q changed table %s, and appended no event: append one in the same transaction", pattern, table)
		}
	}
	return err
}

func (w *watcher) grewSince(ctx context.Context, before []lethe.LogInfo) (bool, error) {
	logs, err := w.store.Logs(ctx)
	for _, info := range logs {
		query := lethe.Query{Pseudonyms: true}
		if at := slices.IndexFunc(before, func(old lethe.LogInfo) bool { return old.Name == info.Name }); at >= 0 {
			query.After = before[at].Events
		}
		log, err := w.store.Log(ctx, info.Name)
		if err != nil {
			return false, err
		}
		for event, err := range log.Search(ctx, query) {
			if isRead := strings.HasPrefix(event.Action, "lethe.") && strings.HasSuffix(event.Action, ".read"); err != nil || !isRead {
				return true, err
			}
		}
	}
	return false, err
}

// accessTables are those of Lethe's own that hold more than its bookkeeping.
var accessTables = []string{"lethe_accounts", "lethe_sign_ins", "lethe_holds", "lethe_destinations"}

// state returns the rows of each table that is watched.
func (w *watcher) state(ctx context.Context) (map[string][]string, error) {
	tables, err := w.store.Tables(ctx)
	state := map[string][]string{}
	for _, table := range tables {
		if table.Class == "" || table.Projection != "" || slices.Contains(accessTables, table.Name) {
			dump, err := dumpTable(ctx, w.store.DB(), table)
			if err != nil {
				return nil, fmt.Errorf("read table %s: %w", table.Name, err)
			}
			state[table.Name] = dump.sorted(0, len(dump.Columns))
		}
	}
	return state, err
}
