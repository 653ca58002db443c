package engine

import (
	"context"
	"errors"
	"io/fs"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// checkSegments follows the archived events. A prune event counts only if Lethe
// wrote it, and only together with the signed manifest that it names.
func (c *verification) checkSegments(ctx context.Context) error {
	prunes, err := c.authenticPrunes(ctx, c.q, 0)
	if err != nil {
		return err
	}
	c.pruned = c.head.Pruned
	for _, prune := range prunes {
		c.pruned = max(c.pruned, prune.Last)
	}
	for first := c.after + 1; first <= c.pruned && !c.audit.Full(); first = c.audit.Tree.Size() + 1 {
		c.report()
		if err := c.checkSegment(ctx, first, prunes[pruneOf(prunes, first):]); err != nil {
			return err
		}
		if err := c.checkNodes(ctx); err != nil {
			return err
		}
	}
	c.unread = c.audit.Report().Events != max(c.pruned-c.after, 0)
	if err := c.checkKeptSnapshot(ctx); err != nil {
		return err
	}
	return c.checkUnfinishedPrune(ctx)
}

// checkKeptSnapshot checks the newest snapshot if its segment has expired, because a
// rebuild then depends on it.
func (c *verification) checkKeptSnapshot(ctx context.Context) error {
	if c.expired == 0 || c.expired > c.head.Expired || !c.audit.Report().OK {
		return nil
	}
	manifest, err := c.newestSnapshot(ctx)
	if followers, _ := c.followers(ctx); manifest != nil && manifest.Last <= c.expired && len(followers) > 0 {
		err = c.files.ReadSnapshot(ctx, manifest.Snapshot, nil)
	}
	return c.audit.Note(err)
}

// checkSegment is given the prunes from that of the segment on.
func (c *verification) checkSegment(ctx context.Context, first int64, prunes []segment.PruneNotice) (err error) {
	var manifest *segment.Manifest
	last := c.pruned
	if len(prunes) > 0 && prunes[0].First == first {
		last = prunes[0].Last
		manifest, err = c.files.Anchored(ctx, prunes[0].Anchor)
	} else {
		if len(prunes) > 0 && prunes[0].First > first {
			last = prunes[0].First - 1
		}
		fault := model.FileFault(c.files.ManifestName(first), "its prune event is missing from the database, or was changed")
		if notice, err := c.files.PruneNotice(ctx, first); err == nil {
			fault = model.EventFault(notice.Seq, "the prune event of events %d to %d is missing from the database, or was changed", notice.First, notice.Last)
		}
		c.audit.Fault(fault)
		manifest, err = c.files.Manifest(ctx, first)
	}
	if err != nil {
		c.audit.Skip(last)
		return c.audit.Note(err)
	}
	noticed, err := c.audit.Segment(ctx, manifest)
	// The last notice may be yet to come; the next prune writes it before all else.
	if err == nil && !noticed && manifest.Last < c.pruned {
		c.audit.Fault(model.FileFault(c.files.PruneNoticeName(first), "is missing"))
	}
	return err
}

// checkUnfinishedPrune allows one segment past the pruned events: that of a prune
// that has stored its manifest and not committed yet.
func (c *verification) checkUnfinishedPrune(ctx context.Context) error {
	for _, first := range c.audit.Segments {
		if first <= c.pruned {
			continue
		}
		_, err := c.files.Manifest(ctx, first)
		if err == nil && first != c.pruned+1 {
			err = model.FileFault(c.files.ManifestName(first), "is of a prune that the database knows nothing of")
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = model.FileFault(c.files.PruneNoticeName(first), "is of a prune that the database knows nothing of")
		}
		if err := c.audit.Note(err); err != nil {
			return err
		}
	}
	return nil
}
