package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/codenotary/immudb/embedded/store"
)

// keysAnEvent are the event's own, and those by actor, by action and by time.
const keysAnEvent = 4

// immudbKeyValue is immudb's embedded store, with so many events a transaction. Its
// transactions only write, so they read no snapshot and cannot conflict.
func immudbKeyValue(writers, batch int) side {
	name := fmt.Sprintf("immudb key-value, batches of %d", batch)
	if batch == 1 {
		name = fmt.Sprintf("immudb key-value x%d", writers)
	}
	return side{name: name, run: func(ctx context.Context, t *trial) (err error) {
		options := immudbOptions(batch).WithMaxTxEntries(keysAnEvent * batch).WithMaxKeyLen(64).
			WithMaxConcurrency(max(store.DefaultMaxConcurrency, 2*writers))
		data, err := store.Open(t.Dir, options)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, data.Close()) }()
		var ids atomic.Uint64
		open := make([]*store.OngoingTx, writers)
		write := func(ctx context.Context, writer int, event []byte) (err error) {
			if open[writer] == nil {
				if open[writer], err = data.NewWriteOnlyTx(ctx); err != nil {
					return err
				}
			}
			id := ids.Add(1)
			if err = immudbSet(open[writer], id, event); err == nil && (id%uint64(batch) == 0 || id == uint64(t.Events)) {
				_, err = open[writer].AsyncCommit(ctx) // which waits for the sync, and not for the index
				open[writer] = nil
			}
			return err
		}
		err = t.measure(t.Events, func() error {
			if err := shareEvents(ctx, t.Input, writers, write); err != nil {
				return err
			}
			return data.WaitForIndexingUpto(ctx, data.LastCommittedTxID())
		})
		if err != nil {
			return err
		}
		return immudbCheckKeys(ctx, data, keysAnEvent*t.Events)
	}}
}

// immudbSet gives the index keys no value: each ends with the event's number.
func immudbSet(tx *store.OngoingTx, id uint64, event []byte) error {
	at, err := timeOf(event)
	key := func(prefix string) []byte {
		key := append(make([]byte, 0, len(prefix)+16), prefix...)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, uint64(at.UnixNano())), id)
	}
	return errors.Join(err,
		tx.Set(binary.BigEndian.AppendUint64([]byte("e"), id), nil, bytes.Clone(event)),
		tx.Set(key("a"+actorOf(event)), nil, nil), tx.Set(key("c"+actionOf(event)), nil, nil), tx.Set(key("t"), nil, nil))
}

func immudbCheckKeys(ctx context.Context, data *store.ImmuStore, want int) error {
	snapshot, err := data.SnapshotMustIncludeTxID(ctx, nil, data.LastCommittedTxID())
	if err != nil {
		return err
	}
	defer snapshot.Close()
	keys, err := snapshot.NewKeyReader(store.KeyReaderSpec{})
	if err != nil {
		return err
	}
	defer keys.Close()
	for count := int64(0); ; count++ {
		if _, _, err := keys.Read(ctx); errors.Is(err, store.ErrNoMoreEntries) {
			return checkCount("keys in the index", count, want)
		} else if err != nil {
			return err
		}
	}
}
