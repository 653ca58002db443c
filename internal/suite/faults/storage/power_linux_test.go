package storage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// cutsForEachStore keeps the checks short, since each reads the whole history.
const cutsForEachStore = 8

func TestPowerLossKeepsEveryPromise(t *testing.T) {
	cuts := harness.Setting(t, "POWER_CUTS", 6)
	for first := 0; first < cuts; first += cutsForEachStore {
		t.Run(fmt.Sprint("from cut ", first), func(t *testing.T) {
			seed := harness.Seed(t)<<32 + uint64(first)
			d, random := newDisk(t), rand.New(rand.NewPCG(seed, 0))
			options := lethe.Options{Dir: d.dir}
			// The archive and the keys lose power, and a server's database does not.
			if first/cutsForEachStore%4 == 3 {
				options.Database = testdb.Postgres(t)
			}
			run := harness.New(t, harness.Config{Seed: seed, Store: options})
			for cut := first; cut < min(cuts, first+cutsForEachStore); cut++ {
				loadUntilCut(run, d, random)
				run.MustHold(fmt.Sprint("after power cut ", cut))
			}
		})
	}
}

func loadUntilCut(run *harness.Run, d *disk, random *rand.Rand) {
	replicas := []*harness.Replica{run.MustOpen(), run.MustOpen()}
	ctx, stop := context.WithCancel(d.t.Context())
	defer stop()
	syncs, share := 1+random.IntN(120), []float64{0, 0.5, 0.99}[random.IntN(3)]
	d.with(func() {
		d.onCall = func(_ string, isSync bool) verdict {
			if isSync {
				syncs--
			}
			if syncs == 0 {
				d.cut(func() bool { return random.Float64() < share })
				stop()
			}
			return proceed
		}
	})
	run.Load(ctx, harness.Load{Workers: 2, During: func() { <-ctx.Done() }}, replicas[0], replicas[1])
	for _, replica := range replicas {
		_ = replica.Close() // there is no power for its checkpoints
	}
	d.restart()
}

func TestPowerLossBreaksAPromiseWithSyncingOff(t *testing.T) {
	for name, isOff := range map[string]func(path string) bool{
		"SQLite":              func(path string) bool { return strings.HasPrefix(path, "/lethe.db") },
		"the archive's files": func(path string) bool { return strings.HasPrefix(path, "/archive") && strings.Contains(path, "/.tmp-") },
		"the archive's folders": func(path string) bool {
			return strings.HasPrefix(path, "/archive") && !strings.Contains(path, "/.tmp-")
		},
		"nothing": func(string) bool { return false },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t)
			run := harness.New(t, harness.Config{Store: lethe.Options{Dir: d.dir}})
			d.with(func() {
				d.onCall = func(path string, isSync bool) verdict {
					if isSync && isOff(path) {
						return ignore
					}
					return proceed
				}
			})
			replica := run.MustOpen()
			testkit.Check(t, run.Do(t.Context(), replica, harness.Append, harness.Erase, harness.Prune, harness.Append))
			d.with(func() { d.cut(nothingUnsynced) })
			_ = replica.Close()
			d.restart()
			if err := run.Check(t.Context()); (err == nil) != (name == "nothing") {
				t.Errorf("the check gives %v", err)
			} else {
				t.Log(err)
			}
		})
	}
}

// A failed sync of SQLite's log is a commit that is stored, and is reported as failed. It
// shows after a crash, so one ends each case: at once with all that was written, or after
// more work with only what was synced.
func TestEveryWriteAndSyncOfTheDiskFails(t *testing.T) {
	for name, syncs := range map[string]bool{"write": false, "sync": true} {
		t.Run(name, func(t *testing.T) {
			sweep(t, map[bool]int{false: 150, true: 29}[syncs], func(t *testing.T, isDue func() bool) site {
				d := newDisk(t)
				d.with(func() {
					d.onCall = func(_ string, isSync bool) verdict {
						if isSync == syncs && isDue() {
							return fail
						}
						return proceed
					}
				})
				return site{lethe.Options{Dir: d.dir}, func(replica *harness.Replica, resumed bool) {
					d.with(func() { d.cut(map[bool]func() bool{false: allUnsynced, true: nothingUnsynced}[resumed]) })
					_ = replica.Close()
					d.restart()
				}}
			})
		})
	}
}
