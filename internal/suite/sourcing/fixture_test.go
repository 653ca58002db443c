package sourcing

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	day     = 24 * time.Hour
	logName = "default"
	// patience ends a test that would otherwise hang.
	patience = time.Minute
)

// start is what every clock reads until a test moves it.
var start = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// site is the parts of one store.
type site struct {
	t             *testing.T
	ctx           context.Context
	database, dir string
	elapsed       atomic.Int64
	archive       *hookedArchive
	// listeners are given to each store that is opened from now on.
	listeners  []lethe.Listener
	connection *sql.DB
}

// fixture is a store and one of its logs. Its methods fail the test on any error,
// so a test that expects one calls store or log itself.
type fixture struct {
	*site
	store *lethe.Store
	log   *lethe.Log
}

// eachSite runs a test on both databases, where there is no store yet.
func eachSite(t *testing.T, run func(t *testing.T, s *site)) {
	t.Helper()
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database))
	})
}

// each runs a test on both databases, with an empty log and the usual projections.
func each(t *testing.T, run func(t *testing.T, f *fixture)) {
	t.Helper()
	eachSite(t, func(t *testing.T, s *site) { run(t, s.open(members(), tallies())) })
}

// eachCase is eachSite, once for every case.
func eachCase[Case any](t *testing.T, cases map[string]Case, run func(t *testing.T, s *site, c Case)) {
	t.Helper()
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) { run(t, s, c) })
		})
	}
}

func newSite(t *testing.T, database string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, database: database, dir: t.TempDir()}
	s.archive = &hookedArchive{Archive: archive.Dir(s.archiveDir())}
	return s
}

func (s *site) isPostgres() bool         { return testdb.IsPostgres(s.database) }
func (s *site) archiveDir() string       { return filepath.Join(s.dir, "archive") }
func (s *site) now() time.Time           { return start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

func (s *site) options(projections ...lethe.Projection) lethe.Options {
	return lethe.Options{Dir: s.dir, Database: s.database, Archive: s.archive, Now: s.now, Projections: projections, Listeners: s.listeners}
}

// tryOpen opens a store that shares no memory with any other.
func (s *site) tryOpen(options lethe.Options) (*lethe.Store, error) {
	store, err := lethe.Open(s.ctx, options)
	if err == nil {
		// A store that a test has damaged cannot make its last checkpoint.
		s.t.Cleanup(func() { _ = store.Close() })
	}
	return store, err
}

// refusalOf is the error of opening the store with some projections.
func (s *site) refusalOf(projections ...lethe.Projection) error {
	return testkit.ErrOf(s.tryOpen(s.options(projections...)))
}

func (s *site) open(projections ...lethe.Projection) *fixture {
	s.t.Helper()
	f := &fixture{site: s, store: testkit.Must(s.tryOpen(s.options(projections...)))(s.t)}
	return f.in(logName)
}

func (s *site) openReadOnly(projections ...lethe.Projection) *fixture {
	s.t.Helper()
	options := s.options(projections...)
	options.ReadOnly = true
	store := testkit.Must(s.tryOpen(options))(s.t)
	return &fixture{s, store, testkit.Must(store.Log(s.ctx, logName))(s.t)}
}

// in returns the fixture of another log of the store, which it creates.
func (f *fixture) in(name string) *fixture {
	f.t.Helper()
	return &fixture{f.site, f.store, testkit.Must(f.store.CreateLog(f.ctx, name))(f.t)}
}

func (f *fixture) close() {
	f.t.Helper()
	testkit.Check(f.t, f.store.Close())
}

func (f *fixture) reopen(projections ...lethe.Projection) {
	f.t.Helper()
	f.close()
	*f = *f.open(projections...)
}

// hides checks that content holds none of some values.
func hides[Content string | []byte](t *testing.T, where string, content Content, values ...string) {
	t.Helper()
	for _, value := range values {
		if strings.Contains(string(content), value) {
			t.Errorf("%q is in %s", value, where)
		}
	}
}

// failsWith checks an error's kind, and that its message has some words.
func failsWith(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	testkit.Contains(t, err.Error(), words...)
}

// failsSaying is failsWith for an error that has no kind.
func failsSaying(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one that says %q", words)
	}
	testkit.Contains(t, err.Error(), words...)
}

func errorAs[E error](t *testing.T, err error) E {
	t.Helper()
	found, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, found)
	}
	return found
}

// failsOn checks that an error blames a projection and an event.
func failsOn(t *testing.T, err error, projection string, seq int64) {
	t.Helper()
	if failure := errorAs[*lethe.ProjectionError](t, err); failure.Projection != projection || failure.Seq != seq {
		t.Errorf("got the error %v, want one of %q on event %d", err, projection, seq)
	}
}

// together runs work in so many goroutines, and returns each one's error.
func together(count int, work func(n int) error) []error {
	errs, done := make([]error, count), make(chan struct{})
	for n := range count {
		go func() {
			errs[n] = work(n)
			done <- struct{}{}
		}()
	}
	for range count {
		<-done
	}
	return errs
}

// receive waits for a signal.
func receive[T any](s *site, from <-chan T) (value T) {
	s.t.Helper()
	select {
	case value = <-from:
	case <-s.ctx.Done():
		s.t.Fatal("what the test waits for has not happened")
	}
	return value
}
