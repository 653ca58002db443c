package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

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
