package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	checkpointInterval = time.Minute
	checkpointsAtOnce  = 4
	// inboxInterval is how often a process that uses AppendTx looks for its commits.
	inboxInterval = 100 * time.Millisecond
)

// tick does the store's background work. What fails stays due, so it is tried again.
func (s *Store) tick(ctx context.Context, minutes <-chan time.Time) {
	if minutes == nil {
		ticker := time.NewTicker(checkpointInterval)
		defer ticker.Stop()
		minutes = ticker.C
	}
	var moments <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			for _, log := range s.openLogs() {
				if log.usesInbox.Load() && moments == nil {
					ticker := time.NewTicker(inboxInterval)
					defer ticker.Stop()
					moments = ticker.C
				}
				if log.lagging.Swap(false) {
					_ = log.catchUpAll(ctx, false)
				}
			}
		case <-moments:
			s.drainAll(ctx)
		case <-minutes:
			_ = s.forgetDestroyed(ctx)
			s.drainAll(ctx)
			s.catchUpAll(ctx)
			_ = s.eachOpenLog(func(log *Log) error { return log.checkpointIfDue(ctx) })
			names, _ := s.db.LogsToTidy(ctx, s.now().UnixMicro())
			s.eachLog(ctx, names, func(log *Log) error { return log.tidy(ctx) })
		}
	}
}

func (s *Store) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// eachLog does work on those of some logs that open.
func (s *Store) eachLog(ctx context.Context, names []string, work func(*Log) error) {
	for _, name := range names {
		if log, err := s.Log(ctx, name); err == nil {
			_ = work(log)
		}
	}
}

// eachOpenLog works on a few logs at a time, because most of a checkpoint is waiting
// for the archive. It stops after a timeout: the other logs would wait as long.
func (s *Store) eachOpenLog(work func(*Log) error) error {
	logs := s.openLogs()
	failures := make([]error, len(logs))
	var timedOut atomic.Bool
	var group errgroup.Group
	group.SetLimit(checkpointsAtOnce)
	for i := 0; i < len(logs) && !timedOut.Load(); i++ {
		group.Go(func() error {
			if failures[i] = work(logs[i]); errors.Is(failures[i], context.DeadlineExceeded) {
				timedOut.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(failures...)
}

func (s *Store) drainAll(ctx context.Context) {
	names, _ := s.db.LogsWithQueued(ctx)
	_ = s.dropStrays(ctx, names)
	s.eachLog(ctx, names, func(log *Log) error { return log.drain(ctx) })
}

func (s *Store) catchUpAll(ctx context.Context) {
	for _, p := range s.projectors {
		names, _ := s.db.LogsBehind(ctx, p.declaration)
		s.eachLog(ctx, names, func(log *Log) error { return log.catchUpAll(ctx, false) })
	}
}
