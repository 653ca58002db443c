package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// DueForUpkeep lists the logs that have work waiting, in one query.
func (s *Store) DueForUpkeep(ctx context.Context) ([]string, error) {
	return s.db.LogsDueForUpkeep(ctx, s.now().UnixMicro())
}

// Upkeep does a log's background work, unless another process is doing it.
func (l *Log) Upkeep(ctx context.Context) (result model.Upkept, err error) {
	unlock, err := l.tryLock(ctx, "upkeep")
	if errors.Is(err, sqlstore.ErrLocked) {
		return model.Upkept{Skipped: "another process is at work on the log"}, nil
	} else if err != nil {
		return result, err
	}
	defer unlock()
	notes, err := l.store.db.Upkeep(ctx, l.number)
	if err != nil {
		return result, err
	}
	unfinished := l.tidy(ctx)
	// This also covers what a process wrote before it was killed.
	v, _, err := l.checkpoint(ctx)
	if err == nil && (v.head.Size != notes.Verified || notes.Fault != "") {
		if notes.Verified > v.head.Size {
			notes.Verified = 0
		}
		var report model.Report
		if report, err = l.verifyAfter(ctx, notes.Verified, model.VerifyOptions{}); err == nil && !report.OK {
			err = &report.Faults[0]
		} else if err == nil {
			result.Verified, notes.Verified, notes.Fault = v.head.Size-notes.Verified, v.head.Size, ""
		}
	}
	switch {
	case errors.Is(err, model.ErrDamaged) || errors.Is(err, model.ErrBehindArchive):
		notes.Fault, err = err.Error(), fmt.Errorf("verifying: %w", err)
	case err != nil:
		return result, err
	case v.head.KeepSeconds == 0 && v.head.ContextSeconds == 0:
		notes.OldFrom = 0
	default:
		result.Pruned, notes.OldFrom, err = l.pruneWhenDue(ctx, notes.OldFrom)
	}
	notes.VerifiedAt = l.store.now().UnixMicro()
	saved := l.store.write(ctx, func(tx *sqlstore.Tx) error { return tx.SaveUpkeep(ctx, l.number, notes) })
	return result, errors.Join(unfinished, cmp.Or(err, saved))
}

// pruneWhenDue returns when the log next has an old event. After a failure that is
// now at the latest, so that the next round tries again.
func (l *Log) pruneWhenDue(ctx context.Context, noted int64) (pruned model.Pruned, oldFrom int64, err error) {
	p := &pruning{view: l.unread(), whenDue: true}
	unlock, err := l.tryLock(ctx, "prune")
	if err == nil {
		defer unlock()
		err = p.run(ctx)
	}
	if p.oldFrom.IsZero() || !p.expiresAt.IsZero() && p.expiresAt.Before(p.oldFrom) {
		p.oldFrom = p.expiresAt
	}
	if !p.oldFrom.IsZero() {
		oldFrom = cmp.Or(p.oldFrom.UnixMicro(), 1)
	}
	if now := l.store.now().UnixMicro(); err != nil {
		oldFrom = min(cmp.Or(oldFrom, noted, now), now)
	}
	if err == nil || errors.Is(err, sqlstore.ErrLocked) {
		return p.result, oldFrom, nil
	}
	return p.result, oldFrom, fmt.Errorf("pruning: %w", err)
}

func (c *checkup) checkUpkeep(ctx context.Context) error {
	notes, err := c.q.Upkeep(ctx, c.number)
	if notes.VerifiedAt != 0 {
		c.health.Verified, c.health.VerifiedAt = notes.Verified, time.UnixMicro(notes.VerifiedAt).UTC()
	}
	if notes.Fault != "" {
		c.find(model.SeverityWarning, "verification_failed", c.command("verify"), "the server's last check of new events failed: %s", notes.Fault)
	}
	return err
}

// Status sums up the store's health.
func (s *Store) Status(ctx context.Context) (model.Status, error) {
	backlog, err := s.db.Backlog(ctx)
	if err != nil {
		return model.Status{}, err
	}
	status := model.Status{PendingErasures: backlog.PendingErasures, FailedVerifications: backlog.Faults}
	if backlog.OldFrom != 0 {
		status.PruneLag = max(s.now().Sub(time.UnixMicro(backlog.OldFrom)), 0)
	}
	for _, log := range s.openLogs() {
		if since := log.uncovered.Load(); since != 0 {
			status.CheckpointAge = max(status.CheckpointAge, time.Since(time.Unix(0, since)))
		}
	}
	return status, nil
}
