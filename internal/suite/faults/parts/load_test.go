//go:build linux

package parts

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
)

// rounds is how often each test repeats its faults.
func rounds(t *testing.T) int { return harness.Setting(t, "PARTS_ROUNDS", 1) }

// awaitWork waits until more events have been acknowledged.
func awaitWork(t *testing.T, run *harness.Run) {
	t.Helper()
	want := len(run.Acknowledged()) + 10
	eventually(t, func() error {
		if len(run.Acknowledged()) < want {
			return errors.New("work does not go on")
		}
		return nil
	})
}

func awaitCount(t *testing.T, count *atomic.Int64, more int64) {
	t.Helper()
	want := count.Load() + more
	eventually(t, func() error {
		if got := count.Load(); got < want {
			return fmt.Errorf("the fault was met %d times, and not %d", got, want)
		}
		return nil
	})
}

// underLoad runs faults while two replicas work. Those same replicas must then do every kind
// of work, and every promise must hold. It returns the failures.
func underLoad(t *testing.T, run *harness.Run, faults func(), mix ...harness.Op) (all []error) {
	t.Helper()
	for range rounds(t) {
		one, other := run.MustOpen(), run.MustOpen()
		failures := run.Load(t.Context(), harness.Load{Workers: 2, Steps: 10, Mix: mix, During: func() {
			awaitWork(t, run)
			faults()
		}}, one, other)
		for _, failure := range failures {
			for _, alarm := range []error{lethe.ErrBehindArchive, lethe.ErrWrongArchive, lethe.ErrWrongMasterKey, lethe.ErrNoLog, lethe.ErrInvalid} {
				if errors.Is(failure, alarm) {
					t.Errorf("an outage passed for %q: %v", alarm, failure)
				}
			}
		}
		// A connection that was idle meanwhile may still fail once.
		for _, op := range harness.Ops {
			eventually(t, func() error { return run.Do(t.Context(), one, op) })
		}
		testkit.Check(t, run.Do(t.Context(), other, harness.Append))
		testkit.Check(t, errors.Join(one.Close(), other.Close()))
		run.MustHold("after the faults")
		all = append(all, failures...)
	}
	t.Logf("%d events acknowledged, %d operations failed", len(run.Acknowledged()), len(all))
	return all
}

// allSay wants failures, and each to name the cause.
func allSay(t *testing.T, failures []error, causes ...string) {
	t.Helper()
	if len(failures) == 0 {
		t.Error("no operation failed")
	}
	for _, failure := range failures {
		says(t, failure, causes...)
	}
}

func TestADiskFillsUnderLoad(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	d := newDisk(t, 96)
	run := harness.New(t, harness.Config{Seed: harness.Seed(t), Store: lethe.Options{Dir: d.at("store")}})
	failures := underLoad(t, run, func() {
		probe := run.MustOpen()
		defer probe.Close()
		for _, free := range []int{0, 64 * kib} {
			d.fill(free)
			// One more worker, whose failures show that the others meet the fault too.
			for failed, tries := 0, 0; failed < 20 && tries < 1000; tries++ {
				if run.Do(t.Context(), probe, harness.Append, harness.Prune) != nil {
					failed++
				}
			}
			d.mend()
			awaitWork(t, run)
		}
	})
	allSay(t, failures, fullCauses...)
}
