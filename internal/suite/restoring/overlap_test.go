package restoring

import (
	"context"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

// loseRotationLock ends the connection that holds it, as a failover or a proxy would.
func (f *fixture) loseRotationLock() {
	f.t.Helper()
	ended := f.column(`SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory' AND granted
		AND (classid::bigint << 32 | objid::bigint) = hashtextextended('lethe/' || current_schema() || '/rotation', 0)`)
	testkit.Equal(f.t, "the connections that held the lock", len(ended), 1)
}

// pausedKey runs a function when a rotation has read the store's row, and has changed nothing.
type pausedKey struct {
	masterkey.Source
	pause func()
}

func (k pausedKey) Open(ctx context.Context, create bool) (masterkey.Key, error) {
	k.pause()
	return k.Source.Open(ctx, create)
}

// checkOnly opens the store with one key, when the others are gone.
func (s *site) checkOnly(key string, others ...string) {
	s.t.Helper()
	for _, other := range others {
		testkit.Check(s.t, os.Remove(s.path(other)))
	}
	s.key = key
	f := s.open()
	f.add("ana", "cyd")
	f.erase("ben")
	testkit.Equal(s.t, "the names", f.names(), "ana - ana cyd")
	testkit.Equal(s.t, "Ana's events", len(testkit.Must(f.search("actor:"+address("ana")))(s.t)), 2)
	f.verify(f.log.PublicKey())
	f.close()
}

func TestASecondRotationIsRefusedWhileOneRuns(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, other := s.open(), s.open()
		f.add("ana", "ben")
		backup := f.backup()
		testkit.Must(f.store.RotateMasterKey(f.ctx, lethe.RotateOptions{To: pausedKey{masterkey.File(s.path("a.key")), func() {
			fails(t, testkit.ErrOf(other.tryRotate(f.ctx, "b.key")), lethe.ErrRotating, "under way")
			fails(t, testkit.ErrOf(s.tryRestore(backup)), lethe.ErrRotating, "under way")
		}}}))(t)
		s.checkOnly("a.key", "master.key")
	})
}

func TestARotationThatLostItsLockDoesNotBeginOverAnother(t *testing.T) {
	t.Parallel()
	for name, finished := range map[string]bool{"finished": true, "unfinished": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, testdb.Postgres(t))
			f, other := s.open(), s.open()
			f.add("ana", "ben")
			_, err := f.store.RotateMasterKey(f.ctx, lethe.RotateOptions{To: pausedKey{masterkey.File(s.path("a.key")), func() {
				other.loseRotationLock()
				ctx, stop := context.WithCancel(f.ctx)
				defer stop()
				_, err := other.store.RotateMasterKey(ctx, lethe.RotateOptions{To: masterkey.File(s.path("b.key")), Location: s.path("b.key"), Progress: func(int64, int64) {
					if !finished {
						stop()
					}
				}})
				testkit.Equal(t, "the other finished", err == nil, finished)
			}}})
			fails(t, err, nil, "another rotation has come between")
			other.rotate("b.key")
			s.checkOnly("b.key", "master.key", "a.key")
		})
	}
}

func (s *site) atEachStep(do func()) {
	onStep := func() error { do(); return nil } //nolint:unparam // no step fails
	s.onStep.Store(&onStep)
}

// watchedContext calls a function whenever it is asked for a value, as it is before each transaction.
type watchedContext struct {
	context.Context
	asked func()
}

func (c watchedContext) Value(key any) any {
	c.asked()
	return c.Context.Value(key)
}

// After each of its transactions in turn, a rotation loses its lock. Another process finishes
// it, and gets part of the way into the next one, before it goes on.
func TestARotationThatIsOvertakenHarmsNothing(t *testing.T) {
	t.Parallel()
	for step, overtaken := int64(1), true; overtaken; step++ {
		t.Run(strconv.FormatInt(step, 10), func(t *testing.T) {
			s := newSite(t, testdb.Postgres(t))
			f, other := s.open(), s.open()
			f.add("ana", "ben")
			var steps atomic.Int64
			var busy atomic.Bool
			s.atEachStep(func() { steps.Add(1) })
			overtaken = false
			_, err := f.tryRotate(watchedContext{f.ctx, func() {
				if steps.Load() != step || !busy.CompareAndSwap(false, true) {
					return
				}
				if len(other.column(`SELECT log FROM lethe_heads WHERE log NOT IN (SELECT log FROM lethe_heads FOR UPDATE SKIP LOCKED)
					UNION SELECT 0 FROM lethe_store WHERE next_check IS NULL`)) > 0 {
					busy.Store(false) // it is in a transaction, or has not begun
					return
				}
				other.loseRotationLock()
				other.rotate("a.key")
				ctx, stop := context.WithCancel(f.ctx)
				defer stop()
				steps.Store(0)
				s.atEachStep(func() {
					if steps.Add(1) == 3 { // its aliases are built, and not yet in use
						stop()
					}
				})
				fails(t, testkit.ErrOf(other.tryRotate(ctx, "b.key")), nil, "not finished")
				overtaken = true
			}}, "a.key")
			if s.onStep.Store(nil); !overtaken {
				testkit.Check(t, err)
				testkit.Equal(t, "the earlier steps were overtaken", step > 4, true)
				return
			}
			fails(t, err, nil, "another rotation has come between")
			other.rotate("b.key")
			s.checkOnly("b.key", "master.key", "a.key")
		})
	}
}
