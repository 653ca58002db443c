package segment

import (
	"context"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// Manifest is the signed account of one segment.
type Manifest struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Keep was the period in force at PrunedAt.
	Keep     model.Period `json:"keep"`
	PrunedAt time.Time    `json:"pruned_at"`
	// Earliest and Latest bound the events' times, in microseconds since 1970.
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest"`
	// Start and End are the tree's frontier before First and after Last.
	Start []byte `json:"start"`
	End   []byte `json:"end"`
	// Checkpoint is the size of a checkpoint in the archive, and Consistency the
	// proof that it extends End.
	Checkpoint  int64    `json:"checkpoint"`
	Consistency [][]byte `json:"consistency"`
	Records     DataFile `json:"records"`
	Index       DataFile `json:"index"`
	// Snapshot, if there is one, is of the projections after Last.
	Snapshot *Snapshot `json:"snapshot,omitempty"`

	name, sha256 string
	// files are those of the epoch in which it was written.
	files Files
}

// DataFile identifies one of a segment's files, which is named by its hash.
type DataFile struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Kind implements [tree.Statement].
func (Manifest) Kind() string { return "lethe manifest v1" }

// Anchor returns what the segment's prune event says.
func (m *Manifest) Anchor() Anchor {
	return Anchor{m.First, m.Last, m.name, m.sha256, m.Earliest, m.Latest}
}

// Frontiers returns the tree's state at both ends.
func (m *Manifest) Frontiers() (start, end tree.Frontier, err error) {
	if start, err = tree.NewFrontier(m.First-1, m.Start); err == nil {
		end, err = tree.NewFrontier(m.Last, m.End)
	}
	if err != nil {
		err = model.FileFault(m.name, "%v", err)
	}
	return start, end, err
}

// ManifestName names the manifest of the segment that starts at first.
func (f Files) ManifestName(first int64) string {
	return f.numbered(segmentsFolder, first, manifestExtension)
}

// Manifest reads the manifest of the segment that starts at first.
func (f Files) Manifest(ctx context.Context, first int64) (*Manifest, error) {
	return f.find(func(epoch Files) (*Manifest, int64, error) {
		manifest := &Manifest{name: epoch.ManifestName(first), files: epoch}
		signed, err := epoch.openNote(ctx, manifest.name, manifest)
		if err != nil {
			return nil, 0, err
		}
		if manifest.First != first || manifest.Last < first || manifest.Last-first >= index.MaxEvents {
			return nil, 0, model.FileFault(manifest.name, "is the manifest of events %d to %d, under another's name", manifest.First, manifest.Last)
		}
		if manifest.sha256 = hashOf(signed); manifest.Snapshot != nil {
			manifest.Snapshot.name = epoch.dataName(manifest.Snapshot.DataFile, snapshotExtension)
		}
		return manifest, manifest.Last, nil
	})
}

// LastSegment returns the first event of the last segment that has a manifest, or 0.
func (f Files) LastSegment(ctx context.Context) (int64, error) {
	firsts, err := f.listNumbered(ctx, segmentsFolder, manifestExtension)
	return slices.Max(append(firsts, 0)), err
}

// Anchored reads the manifest that a prune event names.
func (f Files) Anchored(ctx context.Context, anchor Anchor) (*Manifest, error) {
	manifest, err := f.Manifest(ctx, anchor.First)
	if err == nil && manifest.Anchor() != anchor {
		return nil, model.FileFault(manifest.name, "is not the manifest that its prune event names")
	}
	return manifest, err
}
