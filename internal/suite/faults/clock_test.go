package faults

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// jumpingClock is the real one, ahead or behind by an offset that changes at every few reads.
type jumpingClock struct {
	offsets []time.Duration
	reads   atomic.Int64
}

const readsBetweenJumps = 7

func newJumpingClock(seed uint64) *jumpingClock {
	random, c := rand.New(rand.NewPCG(seed, 0)), &jumpingClock{}
	for range 100 {
		for _, scale := range []time.Duration{time.Second, time.Hour, 3 * day, 10 * year} {
			c.offsets = append(c.offsets, time.Duration(random.Int64N(int64(2*scale)))-scale)
		}
	}
	return c
}

func (c *jumpingClock) jumps() int64 { return c.reads.Load() / readsBetweenJumps }

func (c *jumpingClock) now() time.Time {
	return time.Now().Add(c.offsets[int(c.reads.Add(1)/readsBetweenJumps)%len(c.offsets)])
}

func TestTheClockJumpsBothWays(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		seed := harness.Seed(t)
		clock := newJumpingClock(seed)
		run := harness.New(t, harness.Config{Seed: seed, Store: lethe.Options{Database: database, Now: clock.now}})
		for range harness.Setting(t, "CLOCK_ROUNDS", 1) {
			one, other := run.MustOpen(), run.MustOpen()
			failures := run.Load(t.Context(), harness.Load{Workers: 2, Steps: 10}, one, other)
			testkit.Check(t, errors.Join(append(failures, run.Do(t.Context(), one, harness.Ops...), one.Close(), other.Close())...))
			run.MustHold("with a clock that jumps")
		}
		t.Logf("%d jumps, %d events", clock.jumps(), len(run.Acknowledged()))
	})
}
