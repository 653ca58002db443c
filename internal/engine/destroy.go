package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// removedAtOnce is the most rows that one transaction of a destruction deletes.
const removedAtOnce = 2 * segment.MaxEvents

func (s *Store) checkOwner(ctx context.Context, deed string) error {
	allowed, err := s.db.MayDestroy(ctx)
	if err == nil && !allowed {
		return model.Invalidf("%s takes the PostgreSQL role that owns the tables", deed)
	}
	return err
}

// DestroyLog destroys a log, or finishes doing so.
func (s *Store) DestroyLog(ctx context.Context, name string) (model.Destroyed, error) {
	if err := cmp.Or(CheckLogName(name), s.checkOwner(ctx, "destroying a log")); err != nil {
		return model.Destroyed{}, err
	}
	l, err := s.Log(ctx, name)
	if err != nil {
		return model.Destroyed{}, err
	}
	unlock, err := l.awaitPruneLock(ctx)
	if err != nil {
		return model.Destroyed{}, err
	}
	defer unlock()
	h, err := l.readHead(ctx, s.db.Queries)
	if err == nil && h.Phase != destroying {
		// Whatever can be refused is, while the log is still whole.
		if _, err = l.Checkpoint(ctx); err == nil {
			_, err = s.OwnLog(ctx)
		}
	}
	if err != nil {
		return model.Destroyed{}, err
	}
	return l.destroy(context.WithValue(ctx, mendingKey{}, true), false)
}

// destroy can be run again after any step. With again set, the archive has the log's end
// already and the database is from before it, so nothing is signed.
func (l *Log) destroy(ctx context.Context, again bool) (destroyed model.Destroyed, err error) {
	// Not change, which would send notices.
	if _, err := l.commitChange(ctx, l.store.db, func(t *logTx) error { return t.beginDestruction(ctx, again) }, nil); err != nil {
		return destroyed, err
	}
	v, err := l.read(ctx)
	if err != nil {
		return destroyed, err
	}
	last := v.head.Restored
	destroyed = model.Destroyed{Log: l.name, ID: l.id, Events: last, Notice: v.files.EventNoticeName(last), PublicKey: v.signer.PublicKey}
	if !again && v.head.Size == last {
		if destroyed.Kept, err = v.emptyArchive(ctx); err != nil {
			return destroyed, err
		}
	}
	for pruned := v.head.Pruned; err == nil && pruned < last; {
		pruned = min(pruned+removedAtOnce, last)
		err = l.change(ctx, func(t *logTx) error {
			t.postponed = true
			return t.removeRows(ctx, ownEvent[struct{}]{Action: model.ActionRowsRemoved, prunesThrough: pruned})
		})
	}
	if err != nil {
		return destroyed, err
	}
	return destroyed, l.retire(ctx, again)
}

func (t *logTx) beginDestruction(ctx context.Context, again bool) error {
	if t.head.Phase == destroying {
		return nil
	}
	if holds, err := t.checkedHolds(ctx); err != nil {
		return err
	} else if len(holds) > 0 && !again {
		return fmt.Errorf("%w: %s; the log cannot be destroyed until it is released", model.ErrHeld, holds[0].ID)
	}
	followers, err := t.followers(ctx)
	if err != nil {
		return err
	}
	t.postponed = true
	if t.next.Restored, err = t.appendOwn(ctx, ownEvent[struct{}]{Action: model.ActionDestroyed}); err != nil {
		return err
	}
	t.next.Phase, t.next.Token = destroying, newToken()
	if err := t.flush(ctx); err != nil {
		return err
	}
	for _, f := range dependentsFirst(followers) {
		for _, table := range slices.Backward(f.Tables) {
			if err := t.tx.Empty(ctx, table, rowsOf(f.Declaration, t.name)); err != nil {
				return err
			}
		}
	}
	return t.tx.DestroyValueKeys(ctx, t.number, t.name)
}

// dependentsFirst orders projections so that each can be emptied in turn.
func dependentsFirst(followers []follower) (ordered []follower) {
	for len(followers) > 0 {
		at := slices.IndexFunc(followers, func(f follower) bool {
			return !slices.ContainsFunc(followers, func(other follower) bool { return slices.Contains(other.Parents, f.Name) })
		})
		at = max(at, 0)
		ordered, followers = append(ordered, followers[at]), slices.Concat(followers[:at], followers[at+1:])
	}
	return ordered
}

// emptyArchive leaves the signed notes and the leaves, and says why any records stay.
func (v *view) emptyArchive(ctx context.Context) (kept string, err error) {
	if err := errors.Join(v.finishErasures(ctx), v.sendNotices(ctx)); err != nil {
		return "", err
	}
	deleter, canDelete := v.store.archive.(archive.Deleter)
	if !canDelete {
		return "this archive cannot delete", nil
	}
	prunes, err := v.prunes(ctx)
	for i := 0; err == nil && i < len(prunes); i++ {
		var manifest *segment.Manifest
		if manifest, err = v.manifest(ctx, prunes[i].Anchor); err != nil {
			break
		}
		if _, unread := manifest.Leaves(ctx); unread != nil {
			// A damaged segment has no leaves to keep, and goes all the same.
			if events, damage := v.files.Check(ctx, manifest); damage == nil {
				err = manifest.PutLeaves(ctx, events)
			} else if !errors.Is(damage, model.ErrDamaged) {
				err = damage
			}
		}
	}
	if err == nil {
		err = v.files.DeleteData(ctx, deleter)
	}
	if errors.Is(err, archive.ErrLocked) {
		return "Object Lock keeps them until its period ends", nil
	}
	return "", err
}

// forgetDestroyed lets go of the logs that other processes have destroyed, whose names may
// be taken again.
func (s *Store) forgetDestroyed(ctx context.Context) error {
	retired, err := s.db.RetiredLogs(ctx)
	for _, log := range s.openLogs() {
		if _, isRetired := slices.BinarySearch(retired, int64(log.number)); isRetired {
			s.forget(log)
		}
	}
	return err
}

// dropStrays deletes what callers' transactions put in the inbox of a log that was destroyed
// before they committed.
func (s *Store) dropStrays(ctx context.Context, queued []string) error {
	if !slices.ContainsFunc(queued, sqlstore.IsRetired) {
		return nil
	}
	if err := s.write(ctx, func(tx *sqlstore.Tx) error { return tx.DeleteStrays(ctx) }); err != nil {
		return err
	}
	return s.db.Scrub(ctx, []string{sqlstore.InboxTable})
}

// retire frees the name, and destroys the last keys.
func (l *Log) retire(ctx context.Context, again bool) error {
	marker := segment.Marker{Name: l.name, ID: l.id}
	// The scrub needs the declarations that follow the log, which go with its cursors.
	if err := cmp.Or(l.scrub(ctx), marker.MarkGone(ctx, l.store.archive, l.store.goneKey())); err != nil {
		return err
	}
	if !again {
		if err := l.store.recordOfLog(context.WithValue(ctx, mendingKey{}, nil), "log.destroyed", marker); err != nil {
			return err
		}
	}
	err := l.store.write(ctx, func(tx *sqlstore.Tx) error {
		if _, err := tx.LockHead(ctx, l.number, sqlstore.Wanted{}); err != nil {
			return err
		}
		return tx.RetireLog(ctx, l.number)
	})
	if err != nil {
		return err
	}
	l.store.forget(l)
	return l.store.db.Scrub(ctx, nil)
}
