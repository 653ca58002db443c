package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// end does what an erasure event says.
func (t *logTx) end(ctx context.Context, notice *segment.ErasureNotice, subjects []model.Subject) error {
	if notice.Cause == segment.CauseErasure {
		if err := t.insertLate(ctx, notice, subjects); err != nil {
			return err
		}
	}
	return t.destroy(ctx, notice, true)
}

func erasureRow(notice *segment.ErasureNotice) sqlstore.Erasure {
	return sqlstore.Erasure{Seq: notice.Seq, ErasedAt: notice.ErasedAt.UnixMicro(), LateUntil: notice.LateUntil.UnixMicro()}
}

// destroy redacts the projections, destroys the keys and aliases, and adds the
// subjects to the ledger. It can be done again, for keys that have come back.
func (t *logTx) destroy(ctx context.Context, notice *segment.ErasureNotice, firstTime bool) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	followers, err := t.followers(ctx)
	if err != nil {
		return err
	}
	for _, f := range followers {
		if err := t.tx.Redact(ctx, f.Declaration, notice.Subjects); err != nil {
			return err
		}
	}
	if firstTime {
		aliases, err := t.q.AliasesOf(ctx, t.aliasLog, notice.Subjects)
		if err != nil {
			return err
		}
		t.next.AliasSum -= t.newTagger().aliasSum(aliases...)
	}
	if t.keys.nextAlias != nil {
		rehashed, err := t.q.AliasesOf(ctx, -t.aliasLog, notice.Subjects)
		if err != nil {
			return err
		}
		t.next.NextSum -= t.newTagger().aliasSum(rehashed...)
	}
	if err := t.tx.InsertErasure(ctx, t.number, erasureRow(notice), notice.Cause, notice.Subjects); err != nil {
		return err
	}
	if err := t.tx.DestroySubjects(ctx, t.number, notice.Subjects); err != nil {
		return err
	}
	t.next.Token = newToken()
	if notice.Cause == segment.CauseLoss {
		// Aliases may have been lost along with the keys.
		t.next.AliasSum, err = t.sumAliases(ctx)
	}
	return err
}

// confirmErased does not take the ledger's word for an erasure: it reads the event,
// and destroys again whatever has come back. It returns the latest notice.
func (t *logTx) confirmErased(ctx context.Context, subjects []string) (latest *segment.ErasureNotice, err error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	entries, err := t.q.LedgerOf(ctx, t.number, subjects)
	if err != nil {
		return nil, err
	}
	back, err := t.resurrected(ctx, subjects)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b sqlstore.LedgerEntry) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, entry := range entries {
		if latest == nil || latest.Seq != entry.Seq {
			if latest, err = t.erasureAt(ctx, entry.Seq); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(latest.Subjects, entry.Subject) {
			return nil, model.EventFault(entry.Seq, "the ledger says that it erased subject %s, and it did not", entry.Subject)
		}
		if slices.Contains(back, entry.Subject) {
			if err := t.destroy(ctx, latest, false); err != nil {
				return nil, err
			}
		}
	}
	return latest, nil
}
