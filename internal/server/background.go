package server

import (
	"context"
	"errors"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/sweep"
)

// workInBackground does a round at once, and another an interval after each one's start.
// It is one goroutine, so rounds never overlap and hold few connections.
func (s *Server) workInBackground(ctx context.Context) {
	defer s.startForwarding(ctx)()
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

// Round is one round of background work, which takes at most about an interval. A failure
// is logged, and the rest goes on.
func (s *Server) Round(ctx context.Context) {
	s.noteFailure(ctx, s.workOnDirectory(ctx))
	report, err := s.sweeps.Run(context.WithValue(ctx, roundKey{}, ctx), sweep.RunOptions{Budget: s.options.Interval})
	s.noteFailure(ctx, err)
	for _, outcome := range report.Outcomes {
		if outcome.Class != classAudit && outcome.Deleted > 0 {
			s.logger.Info("swept", "tables", outcome.Tables, "rows", outcome.Deleted)
		}
	}
}

// roundKey holds the round's context, which has no time budget.
type roundKey struct{}

// upkeepLogs starts on no log once the budget is spent. It lets one finish, because a log
// that takes longer than the budget would otherwise never be done.
func (s *Server) upkeepLogs(budgeted context.Context, _ time.Time, _ int) (purged sweep.Purged, err error) {
	names, err := s.store.DueForUpkeep(budgeted)
	for i := 0; i < len(names) && budgeted.Err() == nil; i++ {
		purged.Deleted += s.upkeep(budgeted.Value(roundKey{}).(context.Context), names[i])
	}
	return purged, err
}

func (s *Server) upkeep(ctx context.Context, name string) (pruned int64) {
	log, err := s.store.Log(ctx, name)
	var done lethe.Upkept
	if err == nil {
		done, err = log.Upkeep(ctx)
	}
	if pruned = done.Pruned.Pruned; pruned > 0 {
		s.metrics.pruned.Add(float64(pruned))
		s.logger.Info("pruned", "log", name, "events", pruned, "segments", done.Pruned.Segments)
	}
	if gone := done.Pruned; gone.Expired > 0 || gone.ExpiredDays > 0 {
		s.logger.Info("expired", "log", name, "events", gone.Expired, "subjects", gone.ExpiredSubjects, "days", gone.ExpiredDays)
	}
	if errors.Is(err, lethe.ErrMissingProjection) {
		s.logger.Warn("only the application can prune this log", "log", name, "error", err.Error())
	} else {
		s.noteFailure(ctx, err, "log", name)
	}
	return pruned
}

func (s *Server) noteFailure(ctx context.Context, err error, attributes ...any) {
	if err != nil && ctx.Err() == nil {
		s.metrics.backgroundFailures.Inc()
		s.logger.Error("background work failed", append(attributes, "error", err.Error())...)
	}
}
