package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// write commits the intended range, stores its segment, and returns the manifest
// as the archive gives it back.
func (p *pruning) write(ctx context.Context, manifest *segment.Manifest, events []segment.Event) (*segment.Manifest, error) {
	if err := p.checkReady(ctx); err != nil {
		return nil, err
	}
	if err := p.checkKeys(ctx, events); err != nil {
		return nil, err
	}
	end, path, err := p.proveExtends(ctx, manifest.Last, p.newest.State)
	if err != nil {
		return nil, err
	}
	start, err := p.treeBefore(ctx, manifest.First)
	if err != nil {
		return nil, err
	}
	// A manifest cannot be taken back, so nothing is signed that would not verify.
	built := start.Clone()
	for _, event := range events {
		built.Append(event.Leaf, nil)
	}
	if !built.Equal(end) {
		return nil, badProof()
	}
	err = p.change(ctx, func(t *logTx) error {
		if t.head.Pruned != manifest.First-1 || t.head.KeepSeconds != p.head.KeepSeconds {
			return errOvertaken
		}
		t.next.PruneIntent = manifest.Last
		return nil
	})
	if err != nil {
		return nil, err
	}
	if manifest.Snapshot, err = p.snapshotIfLast(ctx, manifest.Last); err != nil {
		return nil, err
	}
	manifest.Keep, manifest.PrunedAt = p.head.retention().Keep, p.now
	manifest.Start, manifest.End, manifest.Checkpoint, manifest.Consistency = start.Bytes(), end.Bytes(), p.newest.Size, path
	if err := p.files.Write(ctx, p.signer, *manifest, events); err != nil {
		return nil, err
	}
	return p.files.Manifest(ctx, manifest.First)
}

// treeBefore returns the tree at the end of the segment before an event.
func (v *view) treeBefore(ctx context.Context, first int64) (end tree.Frontier, err error) {
	if first == 1 {
		return end, nil
	}
	previous, err := v.manifestFor(ctx, first-1)
	if err == nil {
		_, end, err = previous.Frontiers()
	}
	return end, err
}

// commit reads a segment back and checks it. Only then does one transaction append
// the prune event and delete the rows. The check ties the segment to a checkpoint
// in the archive, which the head is known to extend.
func (p *pruning) commit(ctx context.Context, manifest *segment.Manifest, written []segment.Event) error {
	if err := p.checkReady(ctx); err != nil {
		return err
	}
	if _, err := p.files.Check(ctx, manifest, written...); err != nil {
		return fmt.Errorf("the segment does not read back, so nothing was deleted: %w", err)
	}
	return p.remove(ctx, manifest)
}

func (p *pruning) remove(ctx context.Context, manifest *segment.Manifest) error {
	isOtherRole := p.deleter != p.store.db
	err := p.changeOn(ctx, p.deleter, func(t *logTx) error {
		if t.head.Pruned != manifest.First-1 {
			return errOvertaken
		}
		t.postponed = isOtherRole // which cannot write to projections
		return t.removeRows(ctx, ownEvent[segment.Anchor]{Action: model.ActionPruned, Data: manifest.Anchor(), prunesThrough: manifest.Last})
	}, nil)
	if err == nil && isOtherRole {
		_ = p.catchUpAll(ctx, false) // or else the next append does
	}
	if err == nil {
		p.view, err = p.read(ctx)
	}
	return err
}

// removeRows appends an event that accounts for the first live rows, and deletes them.
func (t *logTx) removeRows[Data any](ctx context.Context, event ownEvent[Data]) error {
	if err := t.tx.SetPruneGuard(ctx, t.number, t.head.Size+1); err != nil {
		return err
	}
	if _, err := t.appendOwn(ctx, event); err != nil {
		return err
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	t.next.Pruned, t.next.PruneIntent = event.prunesThrough, 0
	return t.tx.DeletePruned(ctx, t.number, t.head.Pruned+1, event.prunesThrough)
}

// announce puts a checkpoint and the last prune's notice in the archive, if that
// notice is not there yet.
func (p *pruning) announce(ctx context.Context) error {
	prunes, err := p.prunes(ctx)
	if err != nil || len(prunes) == 0 || p.DryRun {
		return err
	}
	last := prunes[len(prunes)-1]
	if _, err := p.files.PruneNotice(ctx, last.First); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := p.Checkpoint(ctx); err != nil {
		return err
	}
	return p.files.PutPruneNotice(ctx, p.signer, last)
}
