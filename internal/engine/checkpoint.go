package engine

import (
	"context"
	"time"
)

// PublicKey returns the log's verifier key.
func (l *Log) PublicKey() string { return l.signer.PublicKey }

// Checkpoint signs the committed head, and stores the note unless the store is read-only.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) {
	_, signed, err := l.checkpoint(ctx)
	return signed, err
}

func (l *Log) checkpoint(ctx context.Context) (v *view, signed []byte, err error) {
	v, newest, err := l.readChecked(ctx)
	if err != nil {
		return nil, nil, err
	}
	if signed, err = l.signer.Checkpoint(v.head.tree.State()); err != nil || l.store.readOnly {
		return v, signed, err
	}
	if newest == nil {
		if err := l.files.MarkName(ctx, l.name); err != nil {
			return nil, nil, err
		}
	}
	if newest == nil || newest.Size < v.head.Size {
		err = l.files.PutCheckpoint(ctx, v.head.Size, signed)
	}
	return v, signed, err
}

// noteWrite makes a checkpoint due.
func (l *Log) noteWrite() {
	if l.uncovered.Load() == 0 {
		l.uncovered.CompareAndSwap(0, time.Now().UnixNano())
	}
}

func (l *Log) checkpointIfDue(ctx context.Context) error {
	since := l.uncovered.Swap(0)
	if since == 0 {
		return nil
	}
	_, _, err := l.checkpoint(ctx)
	if err != nil {
		l.uncovered.Store(since)
	}
	return err
}
