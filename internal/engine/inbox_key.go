package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

// inboxKey seals rows of the inbox. It is stored only in those rows, so the copies of them
// in backups and in PostgreSQL's WAL end with the master key of their time.
type inboxKey struct {
	key     *seal.Key
	wrapped []byte
}

func (s *Store) inboxSlot() seal.Slot { return seal.Slot{LogID: s.id, Purpose: seal.PurposeInbox} }

// ownInboxKey returns this process's key under the newest master key that it knows of.
func (s *Store) ownInboxKey(ctx context.Context) (own *inboxKey, err error) {
	if own = s.inboxKey.Load(); own == nil || masterOf(own.wrapped) != s.masters.newestID() {
		own = &inboxKey{key: seal.NewKey()}
		if own.wrapped, err = s.masters.wrap(ctx, s.inboxSlot(), own.key[:]); err == nil {
			s.inboxKey.Store(own)
		}
	}
	return own, err
}

func (l *Log) inboxEnvelope(key *seal.Key) seal.Envelope {
	return seal.Envelope{LogID: l.id, Owners: []seal.Owner{{ID: "inbox", Key: key}}, Binding: []byte("lethe inbox v1")}
}

// enqueue stores one call of AppendTx, whole. A rotation waits for the rows that were
// inserted before it began, so a row is safe once its key is the newest after the insert.
func (l *Log) enqueue(ctx context.Context, callerTx any, plain []byte) error {
	for stale := []byte(nil); ; {
		own, err := l.store.ownInboxKey(ctx)
		if err != nil {
			return err
		}
		sealed, err := l.inboxEnvelope(own.key).SealSalted(plain)
		if err != nil {
			return err
		}
		row := slices.Concat(binary.AppendUvarint(nil, uint64(len(own.wrapped))), own.wrapped, sealed)
		if err := l.store.db.Enqueue(ctx, callerTx, l.store.id, l.number, row, stale); err != nil {
			return err
		}
		if _, err := l.store.masters.refresh(ctx, l.store.db.Queries); err != nil || masterOf(own.wrapped) == l.store.masters.newestID() {
			return err
		}
		stale = row
	}
}

func splitQueued(row sqlstore.Queued) (wrapped, sealed []byte) {
	length, n := binary.Uvarint(row.Sealed)
	if n <= 0 || length > uint64(len(row.Sealed)-n) {
		return nil, nil
	}
	return row.Sealed[n:][:length], row.Sealed[n:][length:]
}

func (v *view) openQueued(ctx context.Context, row sqlstore.Queued) (_ *batch, err error) {
	wrapped, sealed := splitQueued(row)
	known := v.store.inboxKey.Load()
	if known == nil || !bytes.Equal(known.wrapped, wrapped) {
		known = &inboxKey{}
		known.key, err = v.store.masters.unwrap(ctx, v.store.db.ForKeys(v.q), v.store.inboxSlot(), wrapped)
	}
	var plain []byte
	if err == nil {
		plain, err = v.inboxEnvelope(known.key).OpenSalted(sealed)
	} else if !errors.Is(err, masterkey.ErrUnwrap) {
		return nil, err
	}
	if err != nil {
		return nil, model.EventFault(0, "row %d of the inbox does not open", row.Number)
	}
	drafts, err := draft.DecodeQueue(plain)
	return v.store.newBatch(drafts), err
}

// drainOlder fails unless the inbox is left with nothing that needs another master key.
func (l *Log) drainOlder(ctx context.Context, masterID string) error {
	if stuck, err := l.drainFully(ctx); !stuck || err != nil {
		return err
	}
	rows, err := l.store.db.QueuedAfter(ctx, l.number, 0)
	for _, row := range rows {
		if wrapped, _ := splitQueued(row); masterOf(wrapped) != masterID {
			if _, err := l.unread().openQueued(ctx, row); !errors.Is(err, model.ErrDamaged) {
				return model.EventFault(0, "row %d of the inbox cannot be appended, and needs the old key; see `lethe doctor`", row.Number)
			}
		}
	}
	return err
}
