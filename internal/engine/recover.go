package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// recovery is one log's.
type recovery struct {
	*view
	model.Recovery
	// archived are the log's files as of the archive's newest epoch.
	archived segment.Files
	erasures []segment.ErasureNotice
	// behind is set unless the head extends the archive's newest checkpoint.
	behind bool
	// noticed are the noticed events of every epoch, in the order in which they were made.
	noticed []segment.Event
	// manifests are those of the segments that the database has not pruned.
	manifests []*segment.Manifest
}

// recoverLog returns nil for a log that needs nothing.
func (s *Store) recoverLog(ctx context.Context, row *sqlstore.Log, options model.RecoverOptions) (*model.Recovery, error) {
	l, err := s.openRow(ctx, row)
	if err != nil {
		return nil, err
	}
	if _, _, err := l.readChecked(ctx); !errors.Is(err, model.ErrBehindArchive) && !errors.Is(err, model.ErrNoLog) {
		return nil, err
	}
	if !options.DryRun {
		unlock, err := l.awaitPruneLock(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if _, _, err := l.readChecked(ctx); err == nil {
			return nil, nil // another process was doing the same
		}
	}
	ctx = context.WithValue(ctx, mendingKey{}, true)
	r := &recovery{view: l.unread(), Recovery: model.Recovery{Log: l.name}}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	switch {
	case options.DryRun:
	case r.Destroyed:
		if err = s.checkOwner(ctx, "destroying a log again"); err == nil {
			_, err = l.destroy(ctx, r.behind)
		}
	default:
		err = r.run(ctx)
	}
	return &r.Recovery, err
}

func (r *recovery) reread(ctx context.Context) (err error) {
	r.view, err = r.read(ctx)
	return err
}

func (r *recovery) run(ctx context.Context) error {
	// A role that could not finish must not begin, because that gives events up.
	p := &pruning{view: r.view}
	defer p.closeDeleter()
	if len(r.manifests) > 0 {
		if err := p.openDeleter(ctx); err != nil {
			return err
		}
	}
	pruneAgain := func(ctx context.Context) error { return r.pruneAgain(ctx, p) }
	if !r.isResumed() {
		for _, step := range []func(context.Context) error{r.begin, r.adopt, r.beginEpoch} {
			if err := cmp.Or(step(ctx), r.reread(ctx)); err != nil {
				return err
			}
		}
	}
	r.PublicKey, r.Unvouched = r.signer.PublicKey, !r.files.Earlier[r.epoch-2].Vouched
	if _, err := r.Checkpoint(ctx); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.applyAdoptedErasures, pruneAgain, r.endSubjects, r.restoreStanding, r.finish} {
		if err := cmp.Or(step(ctx), r.reread(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// begin closes the log to every process until finish opens it.
func (r *recovery) begin(ctx context.Context) error {
	return r.change(ctx, func(t *logTx) error {
		if t.head.Phase == inService {
			t.next.Restored = t.head.Size
		}
		t.next.Phase, t.next.Token = adopting, newToken()
		return r.restoreLate(ctx, t)
	})
}

func (r *recovery) beginEpoch(ctx context.Context) error {
	newest, err := r.archived.NewestCheckpoint(ctx)
	if err != nil {
		return err
	}
	event := ownEvent[epochData]{Action: model.ActionRecovered, Data: epochData{lostThrough: r.Loss.Last}}
	if newest != nil && newest.Size > r.head.Size {
		event.Data.LostCheckpoint = &lostCheckpoint{newest.Size, newest.Root[:]}
	}
	return r.change(ctx, func(t *logTx) error {
		for _, ended := range r.archived.Earlier[t.epoch-1:] {
			if err := t.tx.InsertEpochNote(ctx, t.number, ended.Origin.Epoch+1, ended.Signed); err != nil {
				return err
			}
		}
		seed := t.keys.signing
		old, err := t.signerOf(r.archived.Origin.Epoch, seed)
		if err != nil {
			return err
		}
		if old.PublicKey != r.archived.PublicKey {
			old, seed = nil, nil // the backup's key was retired, and the next one is lost
		}
		t.next.Phase, t.postponed = mending, true
		_, err = t.beginEpoch(ctx, r.archived.Verifier, old, seed, event)
		return err
	})
}

// pruneAgain takes the rows of the segments out of the database.
func (r *recovery) pruneAgain(ctx context.Context, p *pruning) error {
	p.view = r.view
	for _, manifest := range r.manifests {
		if err := p.announce(ctx); err != nil {
			return err
		}
		if err := p.remove(ctx, manifest); err != nil {
			return err
		}
	}
	if err := p.announce(ctx); err != nil {
		return err
	}
	through := segment.ExpiredThrough(r.noticed)
	if through <= p.head.Expired {
		return nil
	}
	return r.change(ctx, func(t *logTx) error {
		t.postponed = true
		return t.setExpired(ctx, expiryData{t.head.Expired + 1, through, r.policy().ArchiveKeep})
	})
}

// policy is the newest that the archive or the database knows.
func (r *recovery) policy() model.Retention {
	policy := r.head.retention()
	for _, event := range r.noticed {
		if event.Facts.Action == model.ActionRetentionSet {
			_ = json.Unmarshal([]byte(event.Facts.Data), &policy) // Lethe wrote it
		}
	}
	return policy
}

func (r *recovery) finish(ctx context.Context) error {
	if err := errors.Join(r.finishErasures(ctx), r.sendNotices(ctx)); err != nil {
		return err
	}
	err := r.change(ctx, func(t *logTx) error {
		t.next.Phase, t.next.Restored, t.next.Token = inService, 0, newToken()
		return t.tx.EndSignIns(ctx, t.name) // any of them may have ended since the backup
	})
	if err == nil {
		_, err = r.Checkpoint(ctx)
	}
	return err
}
