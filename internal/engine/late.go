package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

func windowOf(notice *segment.ErasureNotice, generation int64) sqlstore.Late {
	return sqlstore.Late{ErasedAt: notice.ErasedAt.UnixMicro(), LateUntil: notice.LateUntil.UnixMicro(), Generation: generation}
}

func (t *logTx) insertLate(ctx context.Context, notice *segment.ErasureNotice, subjects []model.Subject) error {
	hashes := map[string]bool{}
	for _, subject := range subjects {
		for _, alias := range subject.Aliases {
			hashes[seal.LateHash(t.keys.late, alias)] = true
		}
	}
	return t.tx.InsertLate(ctx, t.number, windowOf(notice, t.aliasEra/2), slices.Sorted(maps.Keys(hashes)))
}

// loadLate gives each binding the latest erasure of its alias.
func (v *view) loadLate(ctx context.Context, bindings []*binding) error {
	if v.scope.erasures.Count == 0 {
		return nil
	}
	byHash := make(map[string][]*binding, len(bindings))
	for _, b := range bindings {
		b.late = sqlstore.Late{}
		for _, key := range v.keys.lateByGeneration {
			hash := seal.LateHash(key, b.key.alias)
			byHash[hash] = append(byHash[hash], b)
		}
	}
	rows, err := v.q.Late(ctx, v.number, slices.Collect(maps.Keys(byHash)))
	for _, row := range rows {
		for _, b := range byHash[row.Hash] {
			if row.ErasedAt >= b.late.ErasedAt {
				b.late = row
			}
		}
	}
	return err
}

// archiveLate copies an erasure's hashes to the archive. A backup that never had the person
// has nothing else by which to know their events when those are sent again.
func (v *view) archiveLate(ctx context.Context, notice *segment.ErasureNotice) error {
	for generation, key := range v.keys.lateByGeneration {
		hashes, err := v.q.LateHashes(ctx, v.number, windowOf(notice, generation))
		if err != nil {
			return err
		} else if len(hashes) > 0 {
			return v.files.PutLate(ctx, key, notice, hashes)
		}
	}
	return nil
}

// restoreLate takes back the hashes that the archive still has, and that the backup has a key for.
func (r *recovery) restoreLate(ctx context.Context, t *logTx) error {
	files, err := r.archived.ListLate(ctx)
	if err != nil {
		return err
	}
	for _, notice := range r.erasures {
		for generation, key := range t.keys.lateByGeneration {
			hashes, err := files.Open(ctx, key, &notice)
			if err == nil {
				err = t.tx.InsertLate(ctx, t.number, windowOf(&notice, generation), hashes)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// ExpireLateHashes deletes the hashes whose late window has ended, in every log.
func (s *Store) ExpireLateHashes(ctx context.Context) (deleted int64, failures error) {
	now := s.now().UnixMicro()
	before, err := s.db.CountExpiredLate(ctx, now)
	if before == 0 {
		return 0, err
	}
	names, failures := s.db.LogsToTidy(ctx, now)
	s.eachLog(ctx, names, func(log *Log) error {
		failures = errors.Join(failures, log.expireLate(ctx))
		return nil
	})
	after, err := s.db.CountExpiredLate(ctx, now)
	return before - after, errors.Join(failures, err)
}

func (l *Log) expireLate(ctx context.Context) error {
	now := l.store.now()
	if expired, err := l.store.db.HasExpiredLate(ctx, l.number, now.UnixMicro()); !expired {
		return err
	}
	if stuck, err := l.drainFully(ctx); stuck || err != nil {
		return err // such an event may name someone who was erased
	}
	v, err := l.read(ctx)
	if err != nil {
		return err
	}
	// A file that stays goes with the next window's, and does not keep the rows.
	var undeleted error
	if deleter, canDelete := l.store.archive.(archive.Deleter); canDelete {
		undeleted = v.files.DeleteLate(ctx, deleter, now)
	}
	err = l.change(ctx, func(t *logTx) error {
		if err := t.tx.DeleteExpiredLate(ctx, l.number, now.UnixMicro()); err != nil {
			return err
		}
		return t.retireLateKeys(ctx)
	})
	if err != nil {
		return err
	}
	return errors.Join(undeleted, l.store.db.Scrub(ctx, nil))
}

// retireLateKeys destroys the earlier keys that no window needs. Late hashes cannot be made
// anew, so each key outlasts a rotation by as long as its own.
func (t *logTx) retireLateKeys(ctx context.Context) error {
	windows, err := t.q.LateWindows(ctx, t.number)
	if err != nil {
		return err
	}
	oldest := t.aliasEra / 2
	for _, window := range windows {
		oldest = min(oldest, window.Generation)
	}
	return t.retireKeys(ctx, seal.PurposeLate, oldest)
}

// checkLate faults a window that is no erasure's, in this history or in one that was given up,
// and one that is open and has no key.
func (c *verification) checkLate(ctx context.Context, erasures []sqlstore.Erasure) error {
	windows, err := c.q.LateWindows(ctx, c.number)
	if err != nil {
		return err
	}
	known := map[[2]int64]bool{}
	for _, erasure := range erasures {
		known[[2]int64{erasure.ErasedAt, erasure.LateUntil}] = true
	}
	isStray := func(window sqlstore.Late) bool { return !known[[2]int64{window.ErasedAt, window.LateUntil}] }
	if c.epoch > 1 && slices.ContainsFunc(windows, isStray) {
		notices, _, err := c.files.AllNotices(ctx)
		if err != nil && !errors.Is(err, model.ErrDamaged) {
			return err
		}
		for _, notice := range notices {
			known[[2]int64{notice.ErasedAt.UnixMicro(), notice.LateUntil.UnixMicro()}] = true
		}
	}
	if slices.ContainsFunc(windows, isStray) {
		c.audit.Fault(model.EventFault(0, "a late window is not that of any erasure, and could make new values read as erased"))
	}
	now := c.store.now().UnixMicro()
	if slices.ContainsFunc(windows, func(w sqlstore.Late) bool { return w.LateUntil > now && c.keys.lateByGeneration[w.Generation] == nil }) {
		c.audit.Fault(model.EventFault(0, "the key of a late window is missing, so a late event could name an erased person again"))
	}
	return nil
}
