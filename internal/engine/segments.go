package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// anchorOf returns what a prune event says, or nil for any other event.
func anchorOf(event *segment.Event) *segment.Anchor {
	var anchor segment.Anchor
	if event.Facts.Action != model.ActionPruned || json.Unmarshal([]byte(event.Facts.Data), &anchor) != nil {
		return nil
	}
	return &anchor
}

// authenticPrunes returns the prune events after seq that Lethe wrote. Rows that
// only claim to be one are left for verify to name.
func (l *Log) authenticPrunes(ctx context.Context, q sqlstore.Queries, seq int64) (prunes []segment.PruneNotice, err error) {
	tagger := l.newTagger()
	for {
		rows, err := q.PruneEventsAfter(ctx, l.number, seq)
		if err != nil || len(rows) == 0 {
			return prunes, err
		}
		for _, row := range rows {
			if event, err := segment.Derive(row.Record, l.id, row.Seq); err == nil && tagger.tag(event.Leaf) == row.Tag {
				// A recovery prunes again the segments whose own prune events it has adopted.
				if anchor := anchorOf(&event); anchor != nil && (len(prunes) == 0 || anchor.First > prunes[len(prunes)-1].Last) {
					prunes = append(prunes, segment.PruneNotice{Seq: row.Seq, Anchor: *anchor})
				}
			}
			seq = row.Seq
		}
	}
}

// prunes returns the prune events that account for the view's archived events.
func (v *view) prunes(ctx context.Context) ([]segment.PruneNotice, error) {
	v.scope.mu.Lock()
	prunes := slices.Clip(v.scope.prunes)
	v.scope.mu.Unlock()
	var last segment.PruneNotice
	if len(prunes) > 0 {
		last = prunes[len(prunes)-1]
	}
	if last.Last < v.head.Pruned {
		newer, err := v.authenticPrunes(ctx, v.q, last.Seq)
		if err != nil {
			return nil, err
		}
		for _, prune := range newer {
			if prune.First == last.Last+1 {
				prunes, last = append(prunes, prune), prune
			}
		}
		if last.Last < v.head.Pruned {
			return nil, model.EventFault(last.Last+1, "it has left the database, and the prune event that accounts for it is missing or changed")
		}
		v.scope.mu.Lock()
		if len(prunes) > len(v.scope.prunes) {
			v.scope.prunes = prunes
		}
		v.scope.mu.Unlock()
	}
	return prunes[:pruneOf(prunes, v.head.Pruned+1)], nil
}

// pruneOf returns the place of the prune that took an event, or the length of prunes.
func pruneOf(prunes []segment.PruneNotice, seq int64) int {
	at, _ := slices.BinarySearchFunc(prunes, seq, func(prune segment.PruneNotice, seq int64) int { return cmp.Compare(prune.Last, seq) })
	return at
}

// anchorFor returns the segment of an archived event.
func (v *view) anchorFor(ctx context.Context, seq int64) (segment.Anchor, error) {
	prunes, err := v.prunes(ctx)
	if err != nil {
		return segment.Anchor{}, err
	}
	return prunes[pruneOf(prunes, seq)].Anchor, nil
}

func (v *view) manifest(ctx context.Context, anchor segment.Anchor) (*segment.Manifest, error) {
	return cached(v.store.caches.manifests, anchor, func() (*segment.Manifest, error) { return v.files.Anchored(ctx, anchor) })
}

// manifestFor returns the manifest of an archived event's segment.
func (v *view) manifestFor(ctx context.Context, seq int64) (*segment.Manifest, error) {
	anchor, err := v.anchorFor(ctx, seq)
	if err != nil {
		return nil, err
	}
	return v.manifest(ctx, anchor)
}

func (v *view) segmentIndex(ctx context.Context, anchor segment.Anchor) (*index.Block, error) {
	return cached(v.store.caches.indexes, anchor, func() (*index.Block, error) {
		manifest, err := v.manifest(ctx, anchor)
		if err != nil {
			return nil, err
		}
		block, err := v.files.Index(ctx, manifest)
		return block, v.orExpired(ctx, anchor, err)
	})
}

func (v *view) segmentLines(ctx context.Context, anchor segment.Anchor) ([]string, error) {
	return cached(v.store.caches.lines, anchor, func() ([]string, error) {
		manifest, err := v.manifest(ctx, anchor)
		if err != nil {
			return nil, err
		}
		lines, err := v.files.Lines(ctx, manifest)
		return lines, v.orExpired(ctx, anchor, err)
	})
}

// orExpired explains a segment's missing file by an expiry since the head was read, if there
// was one. The view then knows of it.
func (v *view) orExpired(ctx context.Context, anchor segment.Anchor, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, unread := v.readHead(ctx, v.q)
	if unread != nil || now.Expired < anchor.Last {
		return cmp.Or(unread, err)
	}
	v.head.Expired = min(now.Expired, v.head.Pruned)
	return v.errExpired()
}
