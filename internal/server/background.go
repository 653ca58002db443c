package server

import (
	"context"
	"errors"
	"time"

	"github.com/lethe/lethe"
)

// workInBackground does a round at once, and another an interval after each one's start.
// It is one goroutine, so rounds never overlap and hold few connections.
func (s *Server) workInBackground(ctx context.Context) {
	ticker := time.NewTicker(s.options.Interval)
	defer ticker.Stop()
	for {
		s.Round(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Round is one round of background work. A failure is logged, and the rest goes on.
func (s *Server) Round(ctx context.Context) {
	names, err := s.store.DueForUpkeep(ctx)
	s.noteFailure(ctx, err)
	for _, name := range names {
		if ctx.Err() == nil {
			s.upkeep(ctx, name)
		}
	}
}

func (s *Server) upkeep(ctx context.Context, name string) {
	log, err := s.store.Log(ctx, name)
	var done lethe.Upkept
	if err == nil {
		done, err = log.Upkeep(ctx)
	}
	if done.Pruned.Pruned > 0 {
		s.metrics.pruned.Add(float64(done.Pruned.Pruned))
		s.logger.Info("pruned", "log", name, "events", done.Pruned.Pruned, "segments", done.Pruned.Segments)
	}
	if errors.Is(err, lethe.ErrMissingProjection) {
		s.logger.Warn("only the application can prune this log", "log", name, "error", err.Error())
		return
	}
	s.noteFailure(ctx, err, "log", name)
}

func (s *Server) noteFailure(ctx context.Context, err error, attributes ...any) {
	if err != nil && ctx.Err() == nil {
		s.metrics.backgroundFailures.Inc()
		s.logger.Error("background work failed", append(attributes, "error", err.Error())...)
	}
}
