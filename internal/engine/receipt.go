package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/projection"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

var outOfReach = []string{
	"Exports and other copies made before the erasure.",
	"Database backups, disk snapshots, and PostgreSQL's dead rows and WAL. They hold the wrapped key, which the master key still opens.",
	"Values in the clear, such as actions, times and free text that no rule tied to the person. They stay under a pseudonym.",
}

func (l *Log) receipt(ctx context.Context, notice *segment.ErasureNotice, unfinished error) model.Receipt {
	receipt := model.Receipt{
		State: model.ReceiptComplete, Log: l.name, Seq: notice.Seq, Subjects: notice.Subjects, OutOfReach: slices.Clone(outOfReach),
		ErasedAt: notice.ErasedAt, LateUntil: notice.LateUntil,
	}
	if unfinished != nil {
		// What failed may have been another erasure's.
		if row, _ := l.store.db.Erasure(ctx, l.number, notice.Seq); row == nil || !row.Complete {
			receipt.State, receipt.Waiting = model.ReceiptPending, unfinished.Error()
		}
	}
	return receipt
}

// erasureAt returns the notice of an event that the ledger calls an erasure. It
// comes from the event, which is authentic.
func (v *view) erasureAt(ctx context.Context, seq int64) (*segment.ErasureNotice, error) {
	if 1 <= seq && seq <= v.head.Size {
		events, err := v.derive(ctx, []int64{seq})
		if err != nil {
			return nil, err
		}
		if notice := events[0].Erasure(); notice != nil {
			return notice, nil
		}
	}
	return nil, model.EventFault(seq, "it is listed as an erasure, and is none")
}

// scrub rewrites what has held the log's personal values outside envelopes.
func (l *Log) scrub(ctx context.Context) error {
	declarations, err := l.store.db.Declarations(ctx)
	if err != nil {
		return err
	}
	tables := []projection.Table{sqlstore.Inbox}
	for _, declaration := range declarations {
		for _, table := range declaration.Tables {
			isPersonal := slices.ContainsFunc(declaration.Personal, func(p projection.Personal) bool { return p.Table == table.Name })
			if isPersonal && declaration.Follows(l.name) {
				tables = append(tables, table)
			}
		}
	}
	return l.store.db.Scrub(ctx, tables)
}

// finishErasures does what follows the commit of an erasure, for all that any
// process has left pending.
func (l *Log) finishErasures(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			l.tidyAt.Store(1)
		}
	}()
	pending, err := l.store.db.PendingErasures(ctx, l.number)
	if err != nil || len(pending) == 0 {
		return err
	}
	// The checkpoint goes first, so that a database from before any notice is refused.
	v, _, err := l.checkpoint(ctx)
	if err != nil {
		return err
	}
	for _, erasure := range pending {
		notice, err := v.erasureAt(ctx, erasure.Seq)
		if err == nil {
			err = l.files.PutErasureNotice(ctx, l.signer, *notice)
		}
		if err != nil {
			return err
		}
	}
	if err := l.scrub(ctx); err != nil {
		return err
	}
	l.tidyAt.Store(1) // there is now a late window to end
	return l.store.db.Write(ctx, func(tx *sqlstore.Tx) error {
		for _, erasure := range pending {
			if err := tx.CompleteErasure(ctx, l.number, erasure.Seq); err != nil {
				return err
			}
		}
		return nil
	})
}

// tidy finishes pending erasures, and deletes the hashes whose late window has
// ended. What fails is tried again a minute later, and by every other process.
func (l *Log) tidy(ctx context.Context) {
	l.tidyAt.Store(0)
	unfinished := l.finishErasures(ctx)
	next, err := l.expireLate(ctx)
	if unfinished != nil || err != nil {
		next = 1
	}
	l.tidyAt.CompareAndSwap(0, next)
}

func (l *Log) tidyIfDue(ctx context.Context) {
	if at := l.tidyAt.Load(); at != 0 && at <= l.store.now().UnixMicro() {
		l.tidy(ctx)
	}
}

// expireLate returns when it is next needed, or 0.
func (l *Log) expireLate(ctx context.Context) (int64, error) {
	db, now := l.store.db, l.store.now().UnixMicro()
	next, err := db.NextLateExpiry(ctx, l.number)
	if err != nil || next == 0 || next > now {
		return next, err
	}
	if err := db.Write(ctx, func(tx *sqlstore.Tx) error { return tx.DeleteExpiredLate(ctx, l.number, now) }); err != nil {
		return 0, err
	}
	if err := db.Scrub(ctx, nil); err != nil {
		return 0, err
	}
	return db.NextLateExpiry(ctx, l.number)
}
