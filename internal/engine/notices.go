package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// sendNotices copies to the archive the records that a restore must not undo, for all
// that any process has left unsent.
func (l *Log) sendNotices(ctx context.Context) error {
	seqs, err := l.store.db.Unsent(ctx, l.number)
	if err != nil || len(seqs) == 0 {
		return err
	}
	// The checkpoint goes first, so that a database from before any notice is refused.
	v, _, err := l.checkpoint(ctx)
	if err != nil {
		return err
	}
	err = v.eachLine(ctx, seqs, func(seq int64, line string) error {
		return v.files.PutEventNotice(ctx, v.signer, segment.EventNotice{Seq: seq, Record: line})
	})
	if err != nil {
		return err
	}
	return l.store.write(ctx, func(tx *sqlstore.Tx) error { return tx.DeleteUnsent(ctx, l.number, seqs) })
}

// afterCommit returns the context of the steps that follow a commit. They should be done
// even if the caller has stopped waiting.
func afterCommit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
}

// ownEventAt returns one of Lethe's own events that has, or will have, a notice.
func (v *view) ownEventAt(ctx context.Context, seq int64) (*segment.Event, error) {
	if seq < 1 || seq > v.head.Size {
		return nil, missingRows(seq, seq)
	}
	events, err := v.derive(ctx, []int64{seq})
	if errors.Is(err, model.ErrExpired) {
		event, err := v.files.NoticedEvent(ctx, seq)
		return &event, err
	} else if err != nil {
		return nil, err
	}
	return &events[0], nil
}

// eachNoticed visits, in order, the events of this history that have a notice or will have one.
func (v *view) eachNoticed(ctx context.Context, visit func(*segment.Event)) error {
	unsent, err := v.q.Unsent(ctx, v.number)
	if err != nil {
		return err
	}
	sent, err := v.files.ListEventNotices(ctx)
	for _, seq := range slices.Sorted(slices.Values(append(sent, unsent...))) {
		event, err := v.ownEventAt(ctx, seq)
		if err != nil {
			return err
		}
		visit(event)
	}
	return err
}
