package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// lostLate is an erasure's late hashes, as the archive has them, of which the database lacks some.
type lostLate struct {
	window sqlstore.Late
	hashes []string
}

// findLostLate looks at the windows that are open. Without its hashes, a late event would
// bring an erased person back.
func (v *view) findLostLate(ctx context.Context, notices []segment.ErasureNotice) (lost []lostLate, err error) {
	now, open := v.store.now(), []segment.ErasureNotice{}
	// An erasure takes an alias's row over, and may have a shorter window than an earlier one.
	var lastEnded int64
	for _, notice := range notices {
		if notice.LateUntil.After(now) && notice.Seq <= v.head.Size {
			open = append(open, notice)
		} else if notice.LateUntil.After(notice.ErasedAt) {
			lastEnded = max(lastEnded, notice.ErasedAt.UnixMicro())
		}
	}
	if open = slices.DeleteFunc(open, func(n segment.ErasureNotice) bool { return n.ErasedAt.UnixMicro() <= lastEnded }); len(open) == 0 {
		return nil, nil
	}
	files, err := v.files.ListLate(ctx)
	if err != nil {
		return nil, err
	}
	for _, notice := range open {
		for generation, key := range v.keys.lateByGeneration {
			hashes, err := files.Open(ctx, key, &notice)
			if err != nil {
				return nil, err
			} else if len(hashes) == 0 {
				continue
			}
			rows, err := v.q.Late(ctx, v.number, hashes)
			if err != nil {
				return nil, err
			}
			window := windowOf(&notice, generation)
			if len(rows) < len(hashes) || slices.ContainsFunc(rows, func(row sqlstore.Late) bool { return row.ErasedAt < window.ErasedAt }) {
				lost = append(lost, lostLate{window, hashes})
			}
		}
	}
	return lost, nil
}

func (c *checkup) checkLate(ctx context.Context, notices []segment.ErasureNotice) error {
	lost, err := c.findLostLate(ctx, notices)
	if len(lost) > 0 {
		c.find(model.SeverityCritical, "late_hashes_lost", c.command("doctor --repair"),
			"erasures whose late hashes are missing, so that a late event could name the person again: %d", len(lost))
	}
	return err
}

func (t *logTx) putBackLate(ctx context.Context, lost []lostLate) error {
	for _, late := range lost {
		if err := t.tx.InsertLate(ctx, t.number, late.window, late.hashes); err != nil {
			return err
		}
	}
	t.next.Token = newToken() // processes have cached that these aliases are not late
	return nil
}
