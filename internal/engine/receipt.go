package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/evidence"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

var outOfReach = []string{
	"Exports and other copies made before the erasure, including bundles that disclose personal values.",
	"Events that were forwarded to other systems before the erasure.",
	"Database backups, disk snapshots, and PostgreSQL's dead rows and WAL, until the next rotation of the master key and the destruction of the old one, which opens the keys in them.",
	"Values in the clear, such as actions, times and free text that no rule tied to the person. They stay under a pseudonym.",
}

// receipt is that of an erasure as it is committed.
func (l *Log) receipt(notice *segment.ErasureNotice) model.Receipt {
	return model.Receipt{
		State: model.ReceiptPending, Log: l.name, Seq: notice.Seq, Subjects: notice.Subjects, OutOfReach: slices.Clone(outOfReach),
		ErasedAt: notice.ErasedAt, LateUntil: notice.LateUntil,
	}
}

// finishReceipt says how far the steps after the commit have come.
func (l *Log) finishReceipt(ctx context.Context, receipt model.Receipt, unfinished error) model.Receipt {
	if unfinished != nil {
		// What failed may have been another erasure's.
		if row, _ := l.store.db.Erasure(ctx, l.number, receipt.Seq); row == nil || !row.Complete {
			receipt.Waiting = unfinished.Error()
			return receipt
		}
	}
	receipt.State = model.ReceiptComplete
	return receipt
}

// signReceipt adds the signed note. The erasure is committed, so a failure is only noted.
func (l *Log) signReceipt(ctx context.Context, receipt model.Receipt) model.Receipt {
	signed, err := l.proveReceipt(ctx, receipt)
	if receipt.Signed = string(signed); err != nil {
		receipt.Unsigned = err.Error()
	}
	return receipt
}

// proveReceipt uses the tree that ends with the event, so that it gives the same bytes
// however the log has grown.
func (l *Log) proveReceipt(ctx context.Context, receipt model.Receipt) ([]byte, error) {
	v, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	proof, nodes := evidence.ReceiptProof{Cause: evidence.CauseRequest}, v.nodes(ctx)
	if proof.Before, err = nodes.At(receipt.Seq - 1); err != nil {
		return nil, err
	}
	if !receipt.ErasedAt.IsZero() {
		notice, err := v.erasureAt(ctx, receipt.Seq)
		if err != nil {
			return nil, err
		}
		proof.Cause = notice.Cause
	}
	leaves, err := nodes([]tree.NodeID{{Index: uint64(receipt.Seq - 1)}})
	if err != nil {
		return nil, err
	}
	if proof.Leaf = leaves[0]; receipt.Seq > v.head.Expired {
		event, err := v.ownEventAt(ctx, receipt.Seq)
		if err != nil {
			return nil, err
		}
		proof.Record = event.Line
	}
	path, err := nodes.Consistency(receipt.Seq, v.head.Size)
	if err != nil {
		return nil, err
	}
	if !v.head.tree.State().Extends(proof.State(), path) {
		return nil, badProof()
	}
	return evidence.SignReceipt(v.signer, v.files, receipt, proof)
}

// erasureAt returns the notice of an event that the ledger calls an erasure. It
// comes from the event, which is authentic, unless that has expired.
func (v *view) erasureAt(ctx context.Context, seq int64) (*segment.ErasureNotice, error) {
	if 1 <= seq && seq <= v.head.Expired {
		notice, err := v.files.ErasureNotice(ctx, seq)
		return &notice, err
	}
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
	followers, err := l.unread().followers(ctx)
	if err != nil {
		return err
	}
	tables := []string{sqlstore.InboxTable}
	for _, f := range followers {
		for _, personal := range f.Personal {
			if !slices.Contains(tables, personal.Table) {
				tables = append(tables, personal.Table)
			}
		}
	}
	return l.store.db.Scrub(ctx, tables)
}

// finishErasures does what follows the commit of an erasure, for all that any
// process has left pending.
func (l *Log) finishErasures(ctx context.Context) error {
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
			err = v.archiveLate(ctx, notice)
		}
		if err == nil {
			err = v.files.PutErasureNotice(ctx, v.signer, *notice)
		}
		if err != nil {
			return err
		}
	}
	if err := l.scrub(ctx); err != nil {
		return err
	}
	return l.store.write(ctx, func(tx *sqlstore.Tx) error {
		for _, erasure := range pending {
			if err := tx.CompleteErasure(ctx, l.number, erasure.Seq); err != nil {
				return err
			}
		}
		return nil
	})
}

// tidy gets on with erasures and notices, and deletes the hashes whose late window has
// ended. What fails is tried again a minute later, and by every other process.
func (l *Log) tidy(ctx context.Context) error {
	_, waited := l.runWaiting(ctx)
	return errors.Join(waited, l.finishErasures(ctx), l.sendNotices(ctx), l.expireLate(ctx))
}
