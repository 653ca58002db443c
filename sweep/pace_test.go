package sweep

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is simulated. A writer arrives at each millisecond of a long sweep, and
// tries again as SQLite's busy handler does.
func TestAWaitingWriterFindsARest(t *testing.T) {
	for _, batch := range []time.Duration{time.Millisecond, 9 * time.Millisecond, 40 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var p pace
			var held [1000]bool
			for start := time.Now(); time.Since(start) < 800*time.Millisecond; {
				_ = p.run(t.Context(), func() error {
					from := time.Since(start).Milliseconds()
					for at := range batch.Milliseconds() + 1 {
						held[from+at] = true
					}
					time.Sleep(batch)
					return nil
				})
			}
			for arrival := range 700 {
				if !slices.ContainsFunc([]int{0, 1, 3, 8, 18, 33, 53, 78}, func(wait int) bool { return !held[arrival+wait] }) {
					t.Fatalf("with batches of %s, a writer that arrives at %d ms waits over 100 ms", batch, arrival)
				}
			}
		})
	}
}
