package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

var outOfReach = []string{
	"Exports and other copies made before the erasure.",
	"Database backups, disk snapshots, and PostgreSQL's dead rows and WAL. They hold the wrapped key, which the master key still opens.",
	"Values in the clear, such as actions, times and free text that no rule tied to the person. They stay under a pseudonym.",
}

func (l *Log) receipt(ctx context.Context, seq int64, unfinished error) (model.Receipt, error) {
	erasure, err := l.store.db.Erasure(ctx, l.number, seq)
	if err == nil && erasure == nil {
		err = model.EventFault(seq, "the ledger names it as an erasure, and there is none")
	}
	var subjects []string
	if err == nil {
		subjects, err = l.store.db.ErasedBy(ctx, l.number, seq)
	}
	if err != nil {
		return model.Receipt{}, fmt.Errorf("the erasure is event %d, but its receipt could not be read: %w", seq, err)
	}
	receipt := model.Receipt{
		State: model.ReceiptComplete, Log: l.name, Seq: seq, Subjects: subjects, OutOfReach: slices.Clone(outOfReach),
		ErasedAt: time.UnixMicro(erasure.ErasedAt).UTC(), LateUntil: time.UnixMicro(erasure.LateUntil).UTC(),
	}
	if !erasure.Complete {
		receipt.State, receipt.Waiting = model.ReceiptPending, fmt.Sprint(unfinished)
	}
	return receipt, nil
}

// noticeOf returns the notice of an erasure event, or nil for any other event.
func noticeOf(event *segment.Event) *segment.ErasureNotice {
	if event.Facts.Action != model.ActionErased {
		return nil
	}
	notice := &segment.ErasureNotice{Seq: event.Seq, ErasedAt: event.Facts.Time}
	for _, target := range event.Facts.Targets {
		notice.Subjects = append(notice.Subjects, strings.Clone(target.Subject))
	}
	return notice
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
	seqs := make([]int64, len(pending))
	for i, erasure := range pending {
		seqs[i] = erasure.Seq
	}
	// What is signed comes from the event, which is authentic, and not from the ledger.
	err = v.eachLine(ctx, seqs, func(seq int64, line string) error {
		event, err := segment.Derive(line, l.id, seq)
		if err != nil {
			return err
		}
		if notice := noticeOf(&event); notice != nil {
			return l.files.PutErasureNotice(ctx, l.signer, *notice)
		}
		return model.EventFault(seq, "it is listed as an erasure, and is none")
	})
	if err == nil {
		err = l.store.db.Scrub(ctx)
	}
	if err != nil {
		return err
	}
	l.tidyAt.Store(1) // there is now a late window to end
	return l.store.db.Write(ctx, func(tx *sqlstore.Tx) error {
		for _, seq := range seqs {
			if err := tx.CompleteErasure(ctx, l.number, seq); err != nil {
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
	if err := db.Scrub(ctx); err != nil {
		return 0, err
	}
	return db.NextLateExpiry(ctx, l.number)
}
