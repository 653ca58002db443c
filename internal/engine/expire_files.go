package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/segment"
)

// deleteExpired deletes the data files of the segments up to an event, the oldest first, so
// that the first one found without records is where an earlier run got to.
func (v *view) deleteExpired(ctx context.Context, through int64, keepSnapshot bool) error {
	deleter, canDelete := v.store.archive.(archive.Deleter)
	prunes, err := v.prunes(ctx)
	if err != nil || !canDelete {
		return err
	}
	var manifests []*segment.Manifest
	reached, snapshots := false, 0
	for _, prune := range slices.Backward(prunes[:pruneOf(prunes, through+1)]) {
		manifest, err := v.manifest(ctx, prune.Anchor)
		if err != nil {
			return err
		}
		if !reached {
			there, err := manifest.HasRecords(ctx)
			if reached = !there; err != nil {
				return err
			}
		}
		// The snapshot that the earlier run kept is the first one from there on.
		if manifests = append(manifests, manifest); reached && manifest.Snapshot != nil {
			snapshots++
		}
		if reached && (snapshots > 0 || len(manifests) == 1 && keepSnapshot) {
			break
		}
	}
	staying, err := v.snapshotsAfter(ctx, prunes[pruneOf(prunes, through+1):], manifests, keepSnapshot)
	for i := len(manifests) - 1; err == nil && i >= 0; i-- {
		if err = manifests[i].Snapshot.Delete(ctx, deleter, staying); err == nil {
			err = manifests[i].DeleteRecords(ctx, deleter)
		}
	}
	return err
}

// snapshotsAfter returns the snapshots of later segments or, if there is none and one is
// wanted, the newest of some expired ones.
func (v *view) snapshotsAfter(ctx context.Context, later []segment.PruneNotice, expired []*segment.Manifest, wanted bool) (staying []*segment.Snapshot, err error) {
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
	for i := 0; wanted && len(staying) == 0; i++ {
		if expired[i].Snapshot != nil {
			staying = append(staying, expired[i].Snapshot)
		}
	}
	return staying, nil
}
