package engine

import (
	"context"
	"time"
)

// nextCommit returns a channel that this process's next commit to the log closes.
func (l *Log) nextCommit() <-chan struct{} {
	for {
		if grown := l.grown.Load(); grown != nil {
			return *grown
		}
		l.grown.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (s *search) awaitMore(ctx context.Context) error {
	s.position = max(s.position, s.planner.last)
	for {
		grown := s.nextCommit()
		if _, err := s.refresh(ctx); err != nil {
			return err
		}
		if s.head.Size > s.position {
			break
		}
		if s.idle != nil {
			if err := s.idle(s.position); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-grown:
		case <-time.After(followInterval):
		}
	}
	s.planner.first, s.planner.last = s.position+1, s.head.Size
	// The new events may have given a name its first subject.
	return s.resolve(ctx)
}
