package stress

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConcurrentWorkKeepsEveryPromise(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		var mu sync.Mutex
		var heard []string
		listener := lethe.Listener{Action: harness.VisitAction, Notify: func(_ context.Context, event lethe.StoredEvent) {
			mu.Lock()
			defer mu.Unlock()
			if event.Log == harness.MainLog {
				heard = append(heard, event.ID)
			}
		}}
		run := harness.New(t, harness.Config{Seed: harness.Seed(t), Store: lethe.Options{Database: database, Listeners: []lethe.Listener{listener}}})
		one, other := run.MustOpen(), run.MustOpen()
		// Several workers are needed for appends to share a commit.
		failures := run.Load(t.Context(), harness.Load{Workers: 3, Steps: harness.Setting(t, "STEPS", 16)}, one, other)
		// However they were scheduled, the checks meet a segment, an erasure and a tombstone.
		failures = append(failures, run.Do(t.Context(), one, harness.Ops...), run.Do(t.Context(), other, harness.Search))
		info, err := other.Log.Info(t.Context())
		if err := errors.Join(append(failures, err, one.Close(), other.Close())...); err != nil || info.Pruned == 0 {
			t.Fatalf("%d events were pruned, and the failures are: %v", info.Pruned, err)
		}
		run.MustHold("with no fault")
		if slices.Sort(heard); !slices.Equal(heard, run.Acknowledged()) {
			t.Errorf("listeners heard of\n%v, and the store acknowledged\n%v", heard, run.Acknowledged())
		}
	})
}
