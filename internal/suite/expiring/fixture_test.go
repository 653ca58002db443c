package expiring

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	day     = 24 * time.Hour
	logName = "default"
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
}

// fixture is one process's store and log. Its methods fail the test on any error.
type fixture struct {
	*site
	store *lethe.Store
	log   *lethe.Log
}

func newSite(t *testing.T, database string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, database: database, dir: t.TempDir()}
	s.archive = &hookedArchive{Archive: archive.Dir(filepath.Join(s.dir, "archive"))}
	return s
}

// each runs a test on both databases, with an empty log.
func each(t *testing.T, run func(*testing.T, *fixture), projections ...lethe.Projection) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database).open(projections...))
	})
}

// onPostgres is for what does not depend on the database, or needs this one.
func onPostgres(t *testing.T) *site {
	t.Parallel()
	return newSite(t, testdb.Postgres(t))
}

func (s *site) now() time.Time           { return start.Add(time.Duration(s.elapsed.Load())) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

func (s *site) options(projections ...lethe.Projection) lethe.Options {
	return lethe.Options{Dir: s.dir, Database: s.database, Archive: s.archive, Now: s.now, Projections: projections}
}

// open opens a store that shares no memory with any other.
func (s *site) open(projections ...lethe.Projection) *fixture {
	s.t.Helper()
	return s.openWith(s.options(projections...))
}

func (s *site) openWith(options lethe.Options) *fixture {
	s.t.Helper()
	store := testkit.Must(lethe.Open(s.ctx, options))(s.t)
	s.t.Cleanup(func() { _ = store.Close() }) // a damaged store cannot make its last checkpoint
	return (&fixture{site: s, store: store}).in(logName)
}

// in returns the fixture of another log of the store, which it creates.
func (f *fixture) in(name string) *fixture {
	f.t.Helper()
	return &fixture{f.site, f.store, testkit.Must(f.store.CreateLog(f.ctx, name))(f.t)}
}

// exec changes the database behind Lethe's back.
func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	db := testdb.Open(s.t, s.database)
	defer db.Close()
	testkit.Must(db.Exec(statement, args...))(s.t)
}

// column returns the one column of a query.
func (s *site) column(query string, args ...any) (values []string) {
	s.t.Helper()
	db := testdb.Open(s.t, s.database)
	defer db.Close()
	rows := testkit.Must(db.Query(query, args...))(s.t) //nolint:rowserrcheck // below
	defer rows.Close()
	for rows.Next() {
		values = append(values, "")
		testkit.Check(s.t, rows.Scan(&values[len(values)-1]))
	}
	testkit.Check(s.t, rows.Err())
	return values
}

func (s *site) count(table string) string { return s.column("SELECT count(*) FROM " + table)[0] }

// files lists those of the archive whose names have some text in them.
func (s *site) files(part string) (names []string) {
	s.t.Helper()
	for file, err := range s.archive.List(s.ctx, "logs/") {
		if testkit.Check(s.t, err); strings.Contains(file.Name, part) {
			names = append(names, file.Name)
		}
	}
	return names
}

// hook is told of a call to the archive, and makes it with do.
type hook func(call, name string, do func() error) error

// hookedArchive lets a test see, hold up or refuse each call.
type hookedArchive struct {
	archive.Archive
	hook atomic.Pointer[hook]
}

var errRefused = errors.New("refused by the test")

func (a *hookedArchive) set(h hook) { a.hook.Store(&h) }
func (a *hookedArchive) mend()      { a.hook.Store(nil) }

// before runs work once, just before a call on a file whose name has some text in it.
func (a *hookedArchive) before(call, part string, work func()) (ran *atomic.Bool) {
	ran = &atomic.Bool{}
	a.set(func(made, name string, do func() error) error {
		if made == call && strings.Contains(name, part) && !ran.Swap(true) {
			work()
		}
		return do()
	})
	return ran
}

// failFrom fails the changes from the nth on, as a crash would. That one is made first if
// landed is set.
func (a *hookedArchive) failFrom(nth int64, landed bool) (failed func() bool) {
	var changes atomic.Int64
	a.set(func(call, _ string, do func() error) error {
		if call == "get" {
			return do()
		}
		switch number := changes.Add(1); {
		case number < nth:
			return do()
		case number == nth && landed:
			_ = do()
		}
		return errRefused
	})
	return func() bool { return changes.Load() >= nth }
}

func (a *hookedArchive) call(call, name string, do func() error) error {
	if h := a.hook.Load(); h != nil {
		return (*h)(call, name, do)
	}
	return do()
}

func (a *hookedArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	return a.call("put", name, func() error { return a.Archive.Put(ctx, name, content, size) })
}

func (a *hookedArchive) Get(ctx context.Context, name string) (file io.ReadCloser, err error) {
	err = a.call("get", name, func() (err error) {
		file, err = a.Archive.Get(ctx, name)
		return err
	})
	return file, err
}

func (a *hookedArchive) Delete(ctx context.Context, name string) error {
	return a.call("delete", name, func() error { return a.Archive.(archive.Deleter).Delete(ctx, name) })
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func shows(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.3000s", part, text)
		}
	}
}

func hides(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q is in %q", part, text[max(at-100, 0):min(at+100, len(text))])
		}
	}
}
