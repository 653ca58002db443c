package evidence

import (
	"bytes"
	"fmt"
	"iter"
	"os"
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

const day = 24 * time.Hour

var (
	ana = &lethe.Party{ID: "u_ana17", Name: "Ana Quist", Email: "ana@example.org"}
	ben = &lethe.Party{ID: "u_ben42", Name: "Ben Okoro", Email: "ben@example.org"}
	// anas and bens are their personal values.
	anas, bens = []string{ana.ID, ana.Name, ana.Email}, []string{ben.ID, ben.Name, ben.Email}
)

type clock struct{ elapsed atomic.Int64 }

func (c *clock) Advance(by time.Duration) { c.elapsed.Add(int64(by)) }
func (c *clock) Now() time.Time {
	return time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

type fixture struct {
	t       testing.TB
	options lethe.Options
	clock   *clock
	store   *lethe.Store
	log     *lethe.Log
	// trust has the log's first public key.
	trust lethe.VerifyOptions
}

func newFixture(t testing.TB, database string, witnesses ...lethe.Witness) *fixture {
	f := &fixture{t: t, clock: &clock{}}
	f.options = lethe.Options{Dir: t.TempDir(), Database: database, Now: f.clock.Now, Witnesses: witnesses}
	f.open()
	f.trust.PublicKey = f.log.PublicKey()
	return f
}

func each(t *testing.T, run func(*testing.T, *fixture)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		run(t, newFixture(t, database))
	})
}

// onPostgres is for what does not depend on the database. It is the quicker under -race.
func onPostgres(t *testing.T, witnesses ...lethe.Witness) *fixture {
	return newFixture(t, testdb.Postgres(t), witnesses...)
}

func (f *fixture) open() {
	store := testkit.Must(lethe.Open(f.t.Context(), f.options))(f.t)
	f.t.Cleanup(func() { _ = store.Close() })
	f.store, f.log = store, testkit.Must(store.CreateLog(f.t.Context(), "default"))(f.t)
}

// clone copies a store that is all in its directory, and returns the copy unopened.
func (f *fixture) clone() *fixture {
	testkit.Check(f.t, f.store.Close())
	twin := *f
	twin.options.Dir = filepath.Join(f.t.TempDir(), "twin")
	testkit.Check(f.t, os.CopyFS(twin.options.Dir, os.DirFS(f.options.Dir)))
	testkit.Check(f.t, os.Chmod(filepath.Join(twin.options.Dir, "master.key"), 0o600))
	f.open()
	return &twin
}

func (f *fixture) archiveDir() string       { return filepath.Join(f.options.Dir, "archive") }
func (f *fixture) archive() archive.Archive { return archive.Dir(f.archiveDir()) }

// add appends so many events with no time of their own.
func (f *fixture) add(count int, action string, actor *lethe.Party) {
	events := make([]lethe.Event, count)
	for i := range events {
		events[i] = lethe.Event{Action: action, Actor: actor}
	}
	testkit.Must(f.log.Append(f.t.Context(), events...))(f.t)
}

func (f *fixture) checkpoint() []byte { return testkit.Must(f.log.Checkpoint(f.t.Context()))(f.t) }

func (f *fixture) erase(names ...string) lethe.Receipt {
	return testkit.Must(f.log.Erase(f.t.Context(), lethe.Who{Names: names}, "asked by letter"))(f.t)
}

// pruneAfter lets time pass, and prunes all that came before.
func (f *fixture) pruneAfter(wait time.Duration, policy lethe.Retention) {
	testkit.Check(f.t, f.log.SetRetention(f.t.Context(), policy))
	f.clock.Advance(wait)
	f.add(1, "later", nil)
	f.checkpoint()
	testkit.Must(f.log.Prune(f.t.Context(), lethe.PruneOptions{}))(f.t)
}

func (f *fixture) bundle(options lethe.BundleOptions) []byte {
	f.t.Helper()
	var bundle bytes.Buffer
	testkit.Must(f.log.WriteBundle(f.t.Context(), &bundle, options))(f.t)
	return bundle.Bytes()
}

func verify(t testing.TB, bundle []byte, options lethe.VerifyOptions) lethe.Report {
	t.Helper()
	return testkit.Must(lethe.VerifyBundle(t.Context(), bytes.NewReader(bundle), options))(t)
}

func (f *fixture) read(bundle []byte) string {
	f.t.Helper()
	return ndjson(f.t, lethe.ReadBundle(f.t.Context(), bytes.NewReader(bundle), f.trust))
}

func (f *fixture) search(query lethe.Query) string {
	query.OldestFirst = true
	return ndjson(f.t, f.log.Search(f.t.Context(), query))
}

func ndjson(t testing.TB, events iter.Seq2[lethe.StoredEvent, error]) string {
	t.Helper()
	var text strings.Builder
	for event, err := range events {
		testkit.Check(t, err)
		fmt.Fprintf(&text, "%s\n", event.JSON)
	}
	return text.String()
}

func passes(t testing.TB, report lethe.Report) lethe.Report {
	t.Helper()
	if !report.OK {
		t.Fatalf("it fails: %v", report.Faults)
	}
	return report
}

func fails(t testing.TB, report lethe.Report, problem string) {
	t.Helper()
	if report.OK || report.Bundle != nil || report.Receipt != nil || !strings.Contains(fmt.Sprint(report.Faults), problem) {
		t.Fatalf("want a fault with %q, got %+v", problem, report)
	}
}
