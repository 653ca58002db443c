package sourcing

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// listen adds a listener, and returns the way to the events that it has heard.
func (s *site) listen(action string) (heard func() []int64) {
	var mu sync.Mutex
	var seqs []int64
	s.listeners = append(s.listeners, lethe.Listener{Action: action, Notify: func(_ context.Context, event lethe.StoredEvent) {
		mu.Lock()
		defer mu.Unlock()
		seqs = append(seqs, event.Seq)
	}})
	return func() []int64 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seqs)
	}
}

func TestAListenerHearsEachCommittedEventOnceWhicheverWayItCame(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		heard := s.listen("member.*")
		f := s.open(members())
		retried := ana.joins()
		retried.ID, retried.Time = "e-1", start
		f.append(retried, count("a"))
		f.append(retried)
		failsOn(t, testkit.ErrOf(f.log.Append(f.ctx, ana.joins())), "members", 3)
		testkit.Check(t, register(f.ctx, f.log, ben))
		f.leaveInInbox(cleo.joins())
		testkit.Check(t, f.log.CatchUp(f.ctx))
		testkit.Equal(t, "events heard", heard(), []int64{1, 3, 4})
	})
}

func TestAListenerRunsAfterTheCommitAndMayAppend(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var f *fixture
		s.listeners = []lethe.Listener{lethe.Listen(joined, func(ctx context.Context, e lethe.Typed[Joined]) {
			s.selects("SELECT name FROM members WHERE subject = '"+e.Subject+"'", e.Value.Name)
			testkit.Must(f.log.Append(ctx, count("welcomes")))(t)
		})}
		f = s.open(members(), tallies())
		f.join(ana)
		testkit.Check(t, register(f.ctx, f.log, ben))
		f.leaveInInbox(cleo.joins())
		f.search("")
		f.hasTallies("welcomes|3")
	})
}

func TestNoReplayCallsAListener(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.open().join(ana)
		unheard := s.open()
		heard := s.listen("member.*")
		f := s.open(members())
		unheard.join(ben)
		testkit.Check(t, f.log.CatchUp(f.ctx))
		f.rebuild()
		f.pruneAll()
		f.rebuildsTheSame()
		f.reopen(atVersion(2, members()))
		f.hasMembers(ana, ben)
		testkit.Equal(t, "events heard", heard(), nil)
		testkit.Equal(t, "events heard once one is appended", []int64{f.append(cleo.joins()).LastSeq}, heard())
	})
}

// subscribe handles events until handle refuses the one after last.
func (f *fixture) subscribe(name, query string, last int64) (seqs []int64) {
	f.t.Helper()
	failsWith(f.t, f.log.Subscribe(f.ctx, name, query, func(_ context.Context, event lethe.StoredEvent) error {
		if event.Seq > last {
			return errChangedMind
		}
		seqs = append(seqs, event.Seq)
		return nil
	}), errChangedMind)
	return seqs
}

func TestASubscriptionResumesInOrderAtTheEventThatFailed(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const query = "action:thing.counted"
		f.append(count("a"), ana.joins(), count("a"), count("a"), count("a"))
		testkit.Equal(t, "at first", f.subscribe("mailer", query, 3), []int64{1, 3})
		f.pruneAll()
		f.reopen(members(), tallies())
		last := f.append(count("a"), count("a")).LastSeq
		testkit.Equal(t, "after a prune and a restart", f.subscribe("mailer", query, last-1), []int64{4, 5, last - 1})
		testkit.Equal(t, "under another name", f.subscribe("indexer", "", 2), []int64{1, 2})
		other := f.in("other")
		other.append(count("a"), count("a"))
		testkit.Equal(t, "in another log", other.subscribe("mailer", query, 1), []int64{1})
	})
}

func TestASubscriptionThatCrashesSkipsNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(slices.Repeat([]lethe.Event{count("a")}, 300)...)
		func() {
			defer func() { testkit.Equal(t, "the crash", recover() != nil, true) }()
			testkit.Check(t, f.log.Subscribe(f.ctx, "mailer", "", func(_ context.Context, event lethe.StoredEvent) error {
				if event.Seq == 290 {
					panic("a crash")
				}
				return nil
			}))
		}()
		again := f.subscribe("mailer", "", 299)
		if len(again) < 10 || len(again) == 299 {
			t.Fatalf("%d events are delivered after the crash, want the last 10 and not all", len(again))
		}
		testkit.Equal(t, "the order", again, span(again[0], 299))
	})
}

func TestASubscriptionHasOneSubscriberAndAnotherTakesOver(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		type delivery struct{ subscriber, seq int64 }
		deliveries, ended := make(chan delivery, 8), make(chan error, 2)
		follow := func(subscriber int64) (stop func()) {
			ctx, cancel := context.WithCancel(f.ctx)
			log := f.open().log
			go func() {
				ended <- log.Subscribe(ctx, "mailer", "", func(_ context.Context, event lethe.StoredEvent) error {
					deliveries <- delivery{subscriber, event.Seq}
					return nil
				})
			}()
			return func() {
				cancel()
				failsWith(t, <-ended, context.Canceled)
			}
		}
		reaches := func(subscriber int64) {
			seq := f.append(count("a")).LastSeq
			testkit.Equal(t, "the delivery", receive(f.site, deliveries), delivery{subscriber, seq})
		}
		stopFirst := follow(1)
		reaches(1)
		defer follow(2)()
		reaches(1)
		stopFirst()
		reaches(2)
	})
}

func TestClosingTheStoreEndsItsSubscriptions(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(count("a"))
		handled, ended := make(chan struct{}), make(chan error, 1)
		go func() {
			ended <- f.log.Subscribe(f.ctx, "mailer", "", func(context.Context, lethe.StoredEvent) error {
				close(handled)
				return nil
			})
		}()
		receive(f.site, handled)
		f.close()
		if err := <-ended; err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the subscription ends with %v", err)
		}
	})
}

func TestASubscriptionRefusesABadNameOrQueryAndAReadOnlyStore(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		handle := func(context.Context, lethe.StoredEvent) error { return errChangedMind }
		failsWith(t, f.log.Subscribe(f.ctx, "../mailer", "", handle), lethe.ErrInvalid)
		failsWith(t, f.log.Subscribe(f.ctx, "mailer", "since:never", handle), lethe.ErrInvalid)
		failsWith(t, f.openReadOnly().log.Subscribe(f.ctx, "mailer", "", handle), lethe.ErrReadOnly)
	})
}
