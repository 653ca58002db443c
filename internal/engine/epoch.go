package engine

import (
	"context"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// epochData is the data of an epoch's first event.
type epochData struct {
	// Note is the epoch's signed note.
	Note string `json:"note"`
	// LostCheckpoint is the newest checkpoint of a history that was given up.
	LostCheckpoint *lostCheckpoint `json:"lost_checkpoint,omitempty"`
	// lostThrough is the last event that that history is known to have had.
	lostThrough int64
}

type lostCheckpoint struct {
	Size int64  `json:"size"`
	Root []byte `json:"root"`
}

// beginEpoch goes on from the locked head, which is committed, in the epoch after that of
// previous. The new key is seed, or if that is nil a new one. old signs too, if there is one.
func (t *logTx) beginEpoch(ctx context.Context, previous *tree.Verifier, old *tree.Signer, seed *seal.Key, event ownEvent[epochData]) (publicKey string, err error) {
	epoch := previous.Origin.Epoch + 1
	if seed == nil {
		if seed, err = t.addKey(ctx, seal.PurposeSigning, epoch); err != nil {
			return "", err
		}
	}
	signer, err := t.signerOf(epoch, seed)
	if err != nil {
		return "", err
	}
	state := t.head.tree.State()
	note := segment.EpochNote{Cause: segment.CauseKeyChange, At: t.now, Size: state.Size, Root: state.Root[:], PublicKey: signer.PublicKey, PreviousKey: previous.PublicKey}
	if event.Action == model.ActionRecovered {
		note.Cause, note.LostThrough = segment.CauseRecovery, event.Data.lostThrough
	}
	var cosigners []*tree.Signer
	if old != nil {
		cosigners = append(cosigners, old)
	}
	signed, err := signer.Sign(note, cosigners...)
	if err == nil {
		err = t.tx.InsertEpochNote(ctx, t.number, epoch, signed)
	}
	if err != nil {
		return "", err
	}
	t.next.Epoch, t.next.Token, event.Data.Note = epoch, newToken(), string(signed)
	_, err = t.appendOwn(ctx, event)
	return signer.PublicKey, err
}

// ChangeSigningKey begins an epoch with a new key, destroys the old, and returns the new
// public key.
func (l *Log) ChangeSigningKey(ctx context.Context) (publicKey string, err error) {
	// A prune's files are all of one epoch.
	unlock, err := l.awaitPruneLock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	// This also publishes the note of an epoch that has no checkpoint yet.
	if _, err := l.Checkpoint(ctx); err != nil {
		return "", err
	}
	request := l.takeOnce(ctx)
	err = l.change(ctx, func(t *logTx) error {
		if publicKey, err = t.beginEpoch(ctx, t.signer.Verifier, t.signer, nil, ownEvent[epochData]{Action: model.ActionKeyChanged}); err != nil {
			return err
		}
		if err := t.retireKeys(ctx, seal.PurposeSigning, t.next.Epoch); err != nil {
			return err
		}
		return t.remember(ctx, request, publicKey)
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	_ = l.checkpointIfDue(ctx) // or else the next one publishes the note
	_ = l.store.db.Scrub(ctx, nil)
	return publicKey, nil
}

// retireKeys destroys the log's keys of one purpose that are older than the newest one of
// at most some generation.
func (t *logTx) retireKeys(ctx context.Context, purpose seal.Purpose, limit int64) error {
	keys, err := t.q.LogKeys(ctx, t.number, []string{string(purpose)})
	if err != nil {
		return err
	}
	var inUse int64
	for _, key := range keys {
		if generationOf(key) <= limit {
			inUse = max(inUse, generationOf(key))
		}
	}
	var older []string
	for _, key := range keys {
		if generationOf(key) < inUse && !seal.Destroyed(key.Wrapped) {
			older = append(older, key.Subject)
		}
	}
	return t.tx.DestroyKeys(ctx, t.number, purpose, older)
}
