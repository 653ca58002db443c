package stress

import (
	"context"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the workers' choices")
	steps = flag.Int("steps", 24, "the steps of each writer")
)

const (
	logName = "default"
	// writers is for each store. Several are needed for appends to share a commit.
	writers = 3
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// visits has no key, so that an event applied twice shows.
var visits = lethe.Projection{
	Name:     "visits",
	Log:      logName,
	Schema:   `CREATE TABLE visits (seq BIGINT NOT NULL, subject TEXT NOT NULL, name TEXT NOT NULL)`,
	Personal: []lethe.Personal{{Table: "visits", Subject: "subject", Columns: []string{"name"}}},
	Handlers: []lethe.Handler{{Action: visitAction, Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO visits VALUES ($1, $2, $3)`, event.Seq, event.Actor.Subject, event.Actor.Name)
	}}},
}

// replica is a store that shares no memory with the other.
type replica struct {
	store *lethe.Store
	log   *lethe.Log
}

func openReplica(t *testing.T, dir, database string, facts *facts) replica {
	t.Helper()
	store, err := lethe.Open(t.Context(), lethe.Options{
		Dir: dir, Database: database, Projections: []lethe.Projection{visits},
		Listeners: []lethe.Listener{{Action: visitAction, Notify: facts.hear}},
	})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	log, err := store.CreateLog(t.Context(), logName)
	check(t, err)
	return replica{store, log}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConcurrentWorkKeepsEveryPromise(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		dir, facts := t.TempDir(), newFacts()
		replicas := []replica{openReplica(t, dir, database, facts), openReplica(t, dir, database, facts)}
		check(t, replicas[0].log.SetRetention(t.Context(), lethe.Retention{Keep: lethe.Day}))
		check(t, runWorkers(t.Context(), replicas, facts))

		// However the workers were scheduled, the checks meet a segment and an erasure.
		last := &worker{replica: replicas[0], facts: facts, random: rand.New(rand.NewPCG(*seed, 0))}
		check(t, last.erase(t.Context()))
		check(t, last.prune(t.Context()))
		for _, r := range replicas {
			checkOutcome(t, r, facts)
		}
		check(t, last.rebuild(t.Context()))
		checkOutcome(t, replicas[1], facts)

		// Only Close waits for the listeners of a drain in the background.
		for _, r := range replicas {
			check(t, r.store.Close())
		}
		check(t, facts.checkHeard())
	})
}

// runWorkers runs each store's writers, and its upkeep for as long as they last. It
// returns the first failure.
func runWorkers(ctx context.Context, replicas []replica, facts *facts) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var writing, keeping sync.WaitGroup
	written := make(chan struct{})
	var started uint64
	newWorker := func(r replica) *worker {
		started++
		return &worker{replica: r, facts: facts, number: started, random: rand.New(rand.NewPCG(*seed, started))}
	}
	for _, r := range replicas {
		for range writers {
			w := newWorker(r)
			writing.Go(func() {
				for ; w.step < *steps && ctx.Err() == nil; w.step++ {
					if err := w.write(ctx); err != nil {
						fail(err)
					}
				}
			})
		}
		w := newWorker(r)
		keeping.Go(func() {
			if err := w.keepUp(ctx, written); err != nil {
				fail(err)
			}
		})
	}
	writing.Wait()
	close(written)
	keeping.Wait()
	return context.Cause(ctx)
}

func checkOutcome(t *testing.T, r replica, facts *facts) {
	t.Helper()
	events, err := readAll(t.Context(), r.log, facts, true)
	check(t, err)
	check(t, checkSubjects(events))
	check(t, checkProjection(t.Context(), r.store, events))
	check(t, checkHealth(t.Context(), r.log))
	info, err := r.log.Info(t.Context())
	check(t, err)
	if stored := len(facts.now().stored); len(events) != stored || info.Pruned == 0 || info.Queued != 0 {
		t.Fatalf("%d visits were acknowledged and %d found; want those equal, some pruned and none queued: %+v", stored, len(events), info)
	}
}
