package restoring

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// crashAt stops work at one of its steps: its context ends, and the archive takes no more.
// With once set, only a write at that step fails. It returns how many steps the work began.
func (s *site) crashAt(step int64, once bool, work func(context.Context, *fixture) error) int64 {
	f := s.connect()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var steps atomic.Int64
	s.onStep.Store(new(func() error {
		if now := steps.Add(1); now < step || once && now > step {
			return nil
		} else if !once {
			cancel()
		}
		return errors.New("the write has failed")
	}))
	err := work(ctx, f)
	taken := steps.Load()
	if _ = f.store.Close(); taken < step {
		testkit.Check(s.t, err)
	}
	s.onStep.Store(nil)
	return taken
}

// eachCrash stops work in twins of a site, at its middle step or, with LETHE_TEST_EVERY_STEP
// set, at every one. In the last twin it stops again and again, a step later each time.
func eachCrash(s *site, putBack func(*site), work func(context.Context, *fixture) error, after func(*site)) {
	const never = 1 << 30
	steps := s.twin(s.t, putBack).crashAt(never, false, work)
	stride := steps
	if os.Getenv("LETHE_TEST_EVERY_STEP") != "" {
		stride = 1
	}
	for step := stride/2 + 1; step <= steps; step += stride {
		for name, once := range map[string]bool{"crash": false, "failure": true} {
			s.t.Run(name+"-"+strconv.FormatInt(step, 10), func(t *testing.T) {
				twin := s.twin(t, putBack)
				twin.crashAt(step, once, work)
				after(twin)
			})
		}
	}
	twin := s.twin(s.t, putBack)
	for step := int64(1); twin.crashAt(step, false, work) >= step; {
		step++
	}
	after(twin)
}

func TestARecoveryThatStopsIsFinishedByTheNext(t *testing.T) {
	each(t, func(_ *testing.T, s *site) {
		h := newHistory(s)
		eachCrash(s, h.putBack, func(ctx context.Context, f *fixture) error {
			return testkit.ErrOf(f.store.Recover(ctx, lethe.RecoverOptions{}))
		}, func(s *site) {
			f := s.open()
			if _, err := f.search(""); err == nil {
				testkit.Equal(s.t, "what it serves", f.names(), "- ben - dee dee - dee")
			} else {
				fails(s.t, err, lethe.ErrBehindArchive, "lethe recover")
			}
			f.recover()
			f.close()
			h.checkRecovered(s)
		})
	})
}

func TestARotationThatStopsIsFinishedByTheNext(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana", "ben")
		f.close()
		eachCrash(s, s.plainCopy(), func(ctx context.Context, f *fixture) error {
			_, err := f.tryRotate(ctx, "next.key")
			if store, err := lethe.Open(f.ctx, f.options()); err == nil {
				_ = store.Close()
			} else {
				f.key = "next.key" // the rotation has ended
			}
			return err
		}, func(s *site) {
			f := s.open()
			f.add("ana", "cyd")
			f.erase("ben")
			f.rotate("next.key")
			f.close()
			testkit.Check(s.t, os.Remove(s.path("master.key")))
			f = s.open()
			testkit.Equal(s.t, "the names", f.names(), "ana - ana cyd")
			testkit.Equal(s.t, "Ana's events", len(testkit.Must(f.search("actor:"+address("ana")))(s.t)), 2)
			f.verify(f.log.PublicKey())
			f.close()
		})
	})
}
