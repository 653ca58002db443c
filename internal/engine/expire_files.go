package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/segment"
)

// deleteExpired deletes the data files of expired segments, the oldest first, so that the
// newest one without records is where an earlier run got to.
func (p *pruning) deleteExpired(ctx context.Context) error {
	deleter, canDelete := p.store.archive.(archive.Deleter)
	prunes, err := p.prunes(ctx)
	if err != nil || !canDelete {
		return err
	}
	remaining := pruneOf(prunes, p.head.Expired+1)
	var manifests []*segment.Manifest
	reached, replaced := false, p.snapshotted
	for _, prune := range slices.Backward(prunes[:remaining]) {
		manifest, err := p.manifest(ctx, prune.Anchor)
		if err != nil {
			return err
		}
		if !reached {
			there, err := manifest.HasRecords(ctx)
			if reached = !there; err != nil {
				return err
			}
		}
		if reached && !replaced {
			break
		}
		// The snapshot that an earlier run kept is the first one from there on, and goes once
		// there is a newer one.
		manifests, replaced = append(manifests, manifest), replaced || manifest.Snapshot != nil
		if reached && manifest.Snapshot != nil {
			break
		}
	}
	staying, err := p.snapshotsAfter(ctx, prunes[remaining:], manifests)
	for i := len(manifests) - 1; err == nil && i >= 0; i-- {
		if err = manifests[i].Snapshot.Delete(ctx, deleter, staying); err == nil {
			err = manifests[i].DeleteRecords(ctx, deleter)
		}
	}
	return err
}

// snapshotsAfter returns the snapshots of later segments or, if there is none, the newest of
// some expired ones.
func (v *view) snapshotsAfter(ctx context.Context, later []segment.PruneNotice, expired []*segment.Manifest) (staying []*segment.Snapshot, err error) {
	if !slices.ContainsFunc(expired, func(m *segment.Manifest) bool { return m.Snapshot != nil }) {
		return nil, nil
	}
	for _, prune := range later {
		manifest, err := v.manifest(ctx, prune.Anchor)
		if err != nil {
			return nil, err
		} else if manifest.Snapshot != nil {
			staying = append(staying, manifest.Snapshot)
		}
	}
	for i := 0; len(staying) == 0; i++ {
		if expired[i].Snapshot != nil {
			staying = append(staying, expired[i].Snapshot)
		}
	}
	return staying, nil
}
