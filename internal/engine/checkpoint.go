package engine

import (
	"context"
	"time"
)

// PublicKey returns the log's verifier key.
func (l *Log) PublicKey() string { return l.current.Load().signer.PublicKey }

// Checkpoint signs the committed head, and stores the note unless the store is read-only.
// It waits a moment for the witnesses.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) {
	_, signed, err := l.checkpoint(ctx)
	if err == nil {
		l.awaitWitnesses(ctx)
	}
	return signed, err
}

func (l *Log) checkpoint(ctx context.Context) (v *view, signed []byte, err error) {
	writes, start := l.writes.Load(), time.Now()
	v, newest, err := l.readChecked(ctx)
	if err != nil {
		return nil, nil, err
	}
	if signed, err = v.signer.Checkpoint(v.head.tree.State()); err != nil || l.store.readOnly {
		return v, signed, err
	}
	if newest == nil {
		if err := v.files.PutEpochs(ctx); err != nil {
			return nil, nil, err
		}
		if err := v.files.MarkName(ctx, l.name); err != nil {
			return nil, nil, err
		}
	}
	if newest == nil || newest.Size < v.head.Size {
		err = v.files.PutCheckpoint(ctx, v.head.Size, signed)
	}
	if err == nil {
		l.noteCovered(writes, start)
		l.wantCosignatures()
	}
	return v, signed, err
}

// noteWrite makes a checkpoint due.
func (l *Log) noteWrite() {
	if l.writes.Add(1); l.uncovered.Load() == 0 {
		l.uncovered.CompareAndSwap(0, time.Now().UnixNano())
	}
}

// noteCovered is told of a checkpoint whose head was read at a time, after so many writes.
func (l *Log) noteCovered(writes int64, at time.Time) {
	l.covered.Store(writes) // an older one only makes another due
	if l.uncovered.Store(0); l.writes.Load() != writes {
		l.uncovered.Store(at.UnixNano())
	}
}

func (l *Log) checkpointIfDue(ctx context.Context) (err error) {
	if l.writes.Load() != l.covered.Load() {
		_, _, err = l.checkpoint(ctx)
	}
	return err
}
