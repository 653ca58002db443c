package restoring

import (
	"context"
	"errors"
	"io"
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
	"github.com/lethe/lethe/masterkey"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const day = 24 * time.Hour

var start = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// site is the parts of one store.
type site struct {
	t             *testing.T
	ctx           context.Context
	database, dir string
	// key is the name of the master key's file.
	key         string
	projections []lethe.Projection
	elapsed     atomic.Int64
	// onStep, if set, runs when a transaction begins, and before and after a write to the
	// archive, which fails with its error.
	onStep atomic.Pointer[func() error]
}

func newSite(t *testing.T, database string) *site {
	return &site{t: t, ctx: t.Context(), database: database, dir: t.TempDir(), key: "master.key"}
}

func each(t *testing.T, run func(t *testing.T, s *site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newSite(t, database))
	})
}

func (s *site) isPostgres() bool         { return testdb.IsPostgres(s.database) }
func (s *site) path(name string) string  { return filepath.Join(s.dir, name) }
func (s *site) advance(by time.Duration) { s.elapsed.Add(int64(by)) }

func (s *site) step() error {
	if onStep := s.onStep.Load(); onStep != nil {
		return (*onStep)()
	}
	return nil
}

func (s *site) now() time.Time {
	_ = s.step()
	return start.Add(time.Duration(s.elapsed.Load()))
}

type steppingArchive struct {
	archive.Archive
	archive.Deleter
	site *site
}

func (a steppingArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if err := a.site.step(); err != nil {
		return err
	}
	if err := a.Archive.Put(ctx, name, content, size); err != nil {
		return err
	}
	return a.site.step()
}

func (s *site) options() lethe.Options {
	files := archive.Dir(s.path("archive"))
	return lethe.Options{
		Database: s.database, Archive: steppingArchive{files, files.(archive.Deleter), s},
		MasterKey: masterkey.File(s.path(s.key)), Projections: s.projections, Now: s.now,
	}
}

// fixture is a store that shares no memory with any other, and one of its logs.
type fixture struct {
	*site
	store *lethe.Store
	log   *lethe.Log
}

// connect opens the store, and no log.
func (s *site) connect(changes ...func(lethe.Options) lethe.Options) *fixture {
	s.t.Helper()
	options := s.options()
	for _, change := range changes {
		options = change(options)
	}
	store := testkit.Must(lethe.Open(s.ctx, options))(s.t)
	s.t.Cleanup(func() { _ = store.Close() }) // one that is behind the archive makes no checkpoint
	return &fixture{site: s, store: store}
}

func (s *site) open(changes ...func(lethe.Options) lethe.Options) *fixture {
	s.t.Helper()
	return s.connect(changes...).in("default")
}

func (f *fixture) in(name string) *fixture {
	f.t.Helper()
	return &fixture{f.site, f.store, testkit.Must(f.store.CreateLog(f.ctx, name))(f.t)}
}

func (f *fixture) close() {
	f.t.Helper()
	testkit.Check(f.t, f.store.Close())
}

// fails checks an error's words, and its kind unless that is nil.
func fails(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %v saying %q", err, kind, words)
	}
}
