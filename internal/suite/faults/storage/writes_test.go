package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// site is the parts of a new store, one of whose writes will fail.
type site struct {
	options lethe.Options
	// crash, if set, ends the replica in place of Close.
	crash func(replica *harness.Replica, resumed bool)
}

// newSite calls isDue at each write, and fails the one for which it is true.
type newSite func(t *testing.T, isDue func() bool) site

// history gives each kind of work something to do.
var history = []harness.Op{harness.Append, harness.Erase, harness.Prune, harness.Deliver, harness.Append}

// scripts hold every kind of work that writes. A transaction is sometimes given up, so
// those are done twice.
var scripts = [][]harness.Op{
	{harness.Append, harness.AppendAgain, harness.AppendStream, harness.Update, harness.Update},
	{harness.AppendTx, harness.AppendTx, harness.Search, harness.Inspect},
	{harness.Erase}, {harness.Hold}, {harness.Prune, harness.Rebuild}, {harness.Expire}, {harness.Rotate},
	{harness.Deliver, harness.Compact},
}

// sweep fails the scripts' writes in turn, each in a store of its own. The short run takes
// one in shortStride, from a start that the seed sets.
func sweep(t *testing.T, shortStride int, newSite newSite) {
	stride := max(1, harness.Setting(t, "STRIDE", shortStride))
	next, failed := 1+rand.New(rand.NewPCG(harness.Seed(t), uint64(len(t.Name())))).IntN(stride), 0
	for i, writes := range countWrites(t, newSite) {
		// The count differs a little from run to run, so a whole sweep goes on until it finds the end.
		for reached := false; next <= writes || reached && stride == 1; next += stride {
			reached = false
			t.Run(fmt.Sprint(scripts[i][0], " ", next), func(t *testing.T) {
				if reached = failWrite(t, newSite, scripts[i], next); reached {
					failed++
				}
			})
		}
		next = 1 + (next-writes-1)%stride
	}
	t.Logf("%d writes failed", failed)
}

// trial is a store with some history, whose writes are counted while a script runs.
type trial struct {
	*harness.Run
	site
	replica *harness.Replica
	armed   atomic.Bool
	writes  atomic.Int64
}

func newTrial(t *testing.T, newSite newSite, failing int) *trial {
	r := &trial{}
	r.site = newSite(t, func() bool { return r.armed.Load() && r.writes.Add(1) == int64(failing) })
	r.Run = harness.New(t, harness.Config{Seed: harness.Seed(t), Store: r.options})
	r.replica = r.MustOpen()
	testkit.Check(t, r.Do(t.Context(), r.replica, history...))
	return r
}

func (r *trial) count(ctx context.Context, script []harness.Op) (writes int, failure error) {
	r.armed.Store(true)
	failure = r.Do(ctx, r.replica, script...)
	r.armed.Store(false)
	return int(r.writes.Swap(0)), failure
}

func countWrites(t *testing.T, newSite newSite) (counts []int) {
	r := newTrial(t, newSite, 0)
	for _, script := range scripts {
		writes, failure := r.count(t.Context(), script)
		testkit.Check(t, failure)
		counts = append(counts, writes)
	}
	testkit.Check(t, r.replica.Close())
	if slices.Max(counts) == 0 {
		t.Fatal("no write was seen")
	}
	return counts
}

// failWrite reports whether the script has an nth write.
func failWrite(t *testing.T, newSite newSite, script []harness.Op, nth int) bool {
	run := newTrial(t, newSite, nth)
	replica := run.replica
	writes, failure := run.count(t.Context(), script)
	if writes < nth {
		testkit.Check(t, failure)
		return false
	}
	// Half of the time the process goes on, with whatever the failure left in its memory.
	resumes := (harness.Seed(t)+uint64(nth))%2 == 0
	if resumes {
		if err := run.Do(t.Context(), replica, slices.Concat(script, []harness.Op{harness.Append, harness.Search})...); err != nil {
			t.Fatalf("after the failure %q, work does not resume: %v", failure, err)
		}
	}
	if run.crash != nil {
		run.crash(replica, resumes)
	} else {
		testkit.Check(t, replica.Close())
	}
	run.MustHold(fmt.Sprintf("after the failure %q", failure))
	return true
}

func TestEveryCommitOfPostgreSQLFailsBothWays(t *testing.T) {
	for _, cut := range []testserver.Verdict{testserver.CutBefore, testserver.CutAfter} {
		t.Run(string(cut), func(t *testing.T) {
			sweep(t, 13, func(t *testing.T, isDue func() bool) site {
				proxy := testserver.StartPostgresRelay(t, testdb.Postgres(t))
				proxy.OnCommit(func() testserver.Verdict { return map[bool]testserver.Verdict{true: cut}[isDue()] })
				return site{options: lethe.Options{Database: proxy.Database}}
			})
		})
	}
}

var errOutage = errors.New("the archive is out of order")

// failingArchive fails a Put or a Delete, before or after it is made.
type failingArchive struct {
	archive.Archive
	isDue  func() bool
	stored bool
}

func (a failingArchive) write(write func() error) error {
	if !a.isDue() {
		return write()
	}
	if a.stored {
		_ = write()
	}
	return errOutage
}

func (a failingArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	return a.write(func() error { return a.Archive.Put(ctx, name, content, size) })
}

func (a failingArchive) Delete(ctx context.Context, name string) error {
	return a.write(func() error { return a.Archive.(archive.Deleter).Delete(ctx, name) })
}

func TestEveryWriteOfTheArchiveFailsBothWays(t *testing.T) {
	for kind, newDatabase := range map[string]func(testing.TB) string{"sqlite": testdb.SQLite, "postgres": testdb.Postgres} {
		for way, stored := range map[string]bool{"not stored": false, "stored": true} {
			t.Run(kind+" "+way, func(t *testing.T) {
				sweep(t, 13, func(t *testing.T, isDue func() bool) site {
					return site{options: lethe.Options{Database: newDatabase(t), Archive: failingArchive{archive.Dir(t.TempDir()), isDue, stored}}}
				})
			})
		}
	}
}
