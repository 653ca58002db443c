package suite

import (
	"context"
	"errors"
	"os"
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

func TestMain(m *testing.M) {
	if settings := os.Getenv(processVariable); settings != "" {
		os.Exit(serve(settings))
	}
	goleak.VerifyTestMain(m)
}

const (
	day     = 24 * time.Hour
	logName = "default"
)

// start is what every clock reads until a test moves it.
var start = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

type clock struct {
	elapsed atomic.Int64
	// onRead, if set, runs whenever the store asks for the time.
	onRead atomic.Pointer[func()]
}

func (c *clock) advance(by time.Duration) { c.elapsed.Add(int64(by)) }

func (c *clock) now() time.Time {
	if onRead := c.onRead.Load(); onRead != nil {
		(*onRead)()
	}
	return start.Add(time.Duration(c.elapsed.Load()))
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

// each runs a test on both databases, with an empty log.
func each(t *testing.T, run func(t *testing.T, f *fixture)) {
	t.Helper()
	eachSite(t, func(t *testing.T, s *site) { run(t, s.open()) })
}

// eachCase is each, once for every case.
func eachCase[Case any](t *testing.T, cases map[string]Case, run func(t *testing.T, f *fixture, c Case)) {
	t.Helper()
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, f *fixture) { run(t, f, c) })
		})
	}
}

// site is the parts of one store.
type site struct {
	t             *testing.T
	ctx           context.Context
	database, dir string
	clock         *clock
	archive       *hookedArchive
	byHand
}

func newSite(t *testing.T, database string) *site {
	s := &site{t: t, ctx: t.Context(), database: database, dir: t.TempDir(), clock: &clock{}}
	s.archive = &hookedArchive{Archive: archive.Dir(s.archiveDir())}
	return s
}

// elsewhere returns an empty site with the same kind of database.
func (s *site) elsewhere() *site {
	if s.isPostgres() {
		return newSite(s.t, testdb.Postgres(s.t))
	}
	return newSite(s.t, testdb.SQLite(s.t))
}

func (s *site) isPostgres() bool      { return testdb.IsPostgres(s.database) }
func (s *site) archiveDir() string    { return filepath.Join(s.dir, "archive") }
func (s *site) masterKeyPath() string { return filepath.Join(s.dir, "master.key") }

func readOnly(options *lethe.Options) { options.ReadOnly = true }

func withArchive(dir string) func(*lethe.Options) {
	return func(options *lethe.Options) { options.Archive = archive.Dir(dir) }
}

// tryOpen opens a store that shares no memory with any other.
func (s *site) tryOpen(changes ...func(*lethe.Options)) (*lethe.Store, error) {
	options := lethe.Options{Dir: s.dir, Database: s.database, Archive: s.archive, Now: s.clock.now}
	for _, change := range changes {
		change(&options)
	}
	store, err := lethe.Open(s.ctx, options)
	if err == nil {
		// A store that a test has damaged cannot make its last checkpoint.
		s.t.Cleanup(func() { _ = store.Close() })
	}
	return store, err
}

func (s *site) open(changes ...func(*lethe.Options)) *fixture {
	s.t.Helper()
	f := &fixture{site: s, store: testkit.Must(s.tryOpen(changes...))(s.t)}
	return f.in(logName)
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

func (f *fixture) reopen() {
	f.t.Helper()
	f.close()
	*f = *f.open()
}

// failsWith checks an error's kind, and that its message has some words.
func failsWith(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
		return
	}
	testkit.Contains(t, err.Error(), words...)
}

// failsSaying is failsWith for an error that has no kind.
func failsSaying(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one that says %q", err, words)
	}
}

func errorAs[E error](t *testing.T, err error) E {
	t.Helper()
	found, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, found)
	}
	return found
}
