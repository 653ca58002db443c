package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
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

// survey reads what the archive has, and refuses a database that is not a start of it.
func (r *recovery) survey(ctx context.Context) (err error) {
	if err := r.reread(ctx); err != nil {
		return err
	}
	if r.archived, err = r.files.Follow(ctx); err != nil {
		return err
	}
	if r.erasures, r.noticed, err = r.archived.AllNotices(ctx); err != nil {
		return err
	}
	if r.behind = r.archived.Origin.Epoch != r.epoch; !r.behind {
		_, err := r.checkArchive(ctx, func() (head, error) { return r.readHead(ctx, r.q) })
		if r.behind = errors.Is(err, model.ErrBehindArchive); err != nil && !r.behind {
			return err
		}
	}
	if r.Destroyed = r.head.Phase == destroying || segment.ExpiredThrough(r.noticed) == segment.MaxLogSize; r.Destroyed {
		return nil
	}
	r.Loss.Epoch = r.archived.Origin.Epoch
	if r.Loss.Last, err = r.archived.NewestSize(ctx); err != nil {
		return err
	}
	if err := cmp.Or(checkNotGivenUp(r.archived, r.epoch, r.head.Size), r.checkStart(ctx), r.addUnsent(ctx)); err != nil {
		return err
	}
	size := r.head.Size
	for first := r.head.Pruned + 1; ; {
		manifest, err := r.archived.Manifest(ctx, first)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		r.manifests, first, size = append(r.manifests, manifest), manifest.Last+1, max(size, manifest.Last)
	}
	r.Adopted, r.Loss.First = size-r.head.Size, size+1
	if last, err := r.archived.LastSegment(ctx); err != nil {
		return err
	} else if last > size {
		return model.FileFault(r.archived.ManifestName(size+1), "is missing, and later segments cannot be adopted without it")
	}
	if r.isResumed() {
		r.Adopted, r.Loss = r.files.Earlier[r.epoch-2].Next.Size-r.head.Restored, model.Loss{}
		if losses := r.files.Losses(); len(losses) > 0 && losses[len(losses)-1].Epoch == r.epoch-1 {
			r.Loss = losses[len(losses)-1]
		}
	} else if r.Loss.Last < r.Loss.First {
		r.Loss = model.Loss{}
	}
	return nil
}

// isResumed reports that an earlier run has begun the epoch.
func (r *recovery) isResumed() bool {
	return r.head.Phase == mending && !r.behind
}

func checkNotGivenUp(archived segment.Files, epoch, size int64) error {
	if end := archived.End(epoch); size > end {
		return unrestorable(fmt.Errorf("it has events after %d that an earlier recovery gave up; restore a copy from before those, or from after that recovery", end))
	}
	return nil
}

// checkStart compares the database with the largest checkpoint that it should have.
func (r *recovery) checkStart(ctx context.Context) error {
	checkpoint, err := r.archived.CheckpointUpTo(ctx, r.head.Size)
	if err != nil || checkpoint == nil || checkpoint.Size <= r.head.Pruned || r.head.Phase != inService {
		return err
	}
	then, _, err := r.proveExtends(ctx, checkpoint.Size, r.head.tree.State())
	if err == nil && then.Root() != checkpoint.Root {
		return otherHistory(checkpoint.Size)
	}
	return err
}

// addUnsent adds the noticed events that only the database has. One that has been sent in
// two epochs counts where it was made.
func (r *recovery) addUnsent(ctx context.Context) error {
	seqs, err := r.q.Unsent(ctx, r.number)
	for i := 0; err == nil && i < len(seqs); i++ {
		var event *segment.Event
		if event, err = r.ownEventAt(ctx, seqs[i]); err == nil {
			r.noticed = append(r.noticed, *event)
		}
	}
	seen := map[tree.Hash]bool{}
	r.noticed = slices.DeleteFunc(r.noticed, func(event segment.Event) (again bool) {
		again, seen[event.Leaf] = seen[event.Leaf], true
		return again
	})
	return err
}

func otherHistory(size int64) error {
	return model.EventFault(0, "the database's first %d events are not the archive's, so it is no backup of this history", size)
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
