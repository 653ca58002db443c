package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
	"github.com/lethe/lethe/masterkey"
)

// era is a log's own keys, and what follows from them. It never changes: a head with
// another id has another.
type era struct {
	eraID
	keys   logKeys
	signer *tree.Signer
	files  segment.Files
	// aliasLog is the number under which the log's aliases are.
	aliasLog sqlstore.LogNumber
}

// eraID includes the copy of the database, because after a restore the same numbers can
// be reached again with other keys.
type eraID struct {
	epoch, aliasEra int64
	copy            int32
}

// logKeys are a log's own keys. nextAlias is set while the aliases are hashed anew.
type logKeys struct {
	signing, head, alias, late, values, nextAlias *seal.Key
	// lateByGeneration has late, and the earlier ones that open windows may need.
	lateByGeneration map[int64]*seal.Key
}

func (k *logKeys) byPurpose() map[seal.Purpose]**seal.Key {
	return map[seal.Purpose]**seal.Key{
		seal.PurposeSigning: &k.signing, seal.PurposeHead: &k.head, seal.PurposeAlias: &k.alias,
		seal.PurposeLate: &k.late, seal.PurposeValues: &k.values,
	}
}

// generationOf reads a key's name: the epoch from which a signing key is used, or how
// often the aliases had been hashed anew. A log's first keys have none.
func generationOf(key sqlstore.Key) int64 {
	generation, _ := strconv.ParseInt(key.Subject, 10, 64)
	return generation
}

func (l *Log) slotOf(key sqlstore.Key) seal.Slot {
	return seal.Slot{LogID: l.id, Purpose: key.Purpose, Subject: key.Subject}
}

// addKey makes one of the log's own keys, of a later generation.
func (t *logTx) addKey(ctx context.Context, purpose seal.Purpose, generation int64) (key *seal.Key, err error) {
	key, row := seal.NewKey(), sqlstore.Key{Purpose: purpose, Subject: strconv.FormatInt(generation, 10)}
	if row.Wrapped, err = t.store.masters.wrap(ctx, t.slotOf(row), key[:]); err != nil {
		return nil, err
	}
	return key, t.tx.InsertKeys(ctx, t.number, []sqlstore.Key{row})
}

// eraOf returns the era of a head.
func (l *Log) eraOf(ctx context.Context, q sqlstore.Queries, id eraID) (*era, error) {
	known := l.current.Load()
	if known != nil && known.eraID == id {
		return known, nil
	}
	e := &era{eraID: id, aliasLog: l.number}
	if id.aliasEra/2%2 == 1 {
		e.aliasLog = -l.number
	}
	if err := l.loadKeys(ctx, q, e); err != nil {
		return nil, err
	}
	var err error
	if e.signer, err = l.signerOf(id.epoch, e.keys.signing); err != nil {
		return nil, err
	}
	e.files, err = segment.NewFiles(l.store.archive, e.signer.Verifier, func(epoch int64) ([]byte, error) {
		note, err := q.EpochNote(ctx, l.number, epoch)
		return []byte(note), err
	})
	if err == nil && !q.IsSnapshot() {
		l.current.CompareAndSwap(known, e)
	}
	return e, err
}

// withFiles returns an era that can also read what was archived in a later one.
func (e era) withFiles(later *era) *era {
	e.files = later.files
	return &e
}

func (l *Log) signerOf(epoch int64, seed *seal.Key) (*tree.Signer, error) {
	return tree.NewSigner(tree.Origin{StoreID: l.store.id, LogID: l.id, Epoch: epoch}, (*[seal.KeySize]byte)(seed))
}

func (l *Log) ownKeys(ctx context.Context, q sqlstore.Queries) ([]sqlstore.Key, error) {
	var purposes []string
	for purpose := range new(logKeys).byPurpose() {
		purposes = append(purposes, string(purpose))
	}
	return q.LogKeys(ctx, l.number, purposes)
}

// loadKeys takes, for each purpose, the newest key that is not newer than the era.
func (l *Log) loadKeys(ctx context.Context, q sqlstore.Queries, e *era) error {
	stored, err := l.ownKeys(ctx, q)
	if err != nil {
		return err
	}
	load := func(purpose seal.Purpose, limit int64) (*seal.Key, error) {
		var newest *sqlstore.Key
		for i, key := range stored {
			if key.Purpose == purpose && generationOf(key) <= limit && (newest == nil || generationOf(key) > generationOf(*newest)) {
				newest = &stored[i]
			}
		}
		isRenewed := purpose == seal.PurposeAlias || purpose == seal.PurposeLate
		if newest == nil || seal.Destroyed(newest.Wrapped) || isRenewed && generationOf(*newest) != limit {
			return nil, fmt.Errorf("%w: the %s key of log %q is missing", model.ErrKeyLost, purpose, l.name)
		}
		key, err := l.store.masters.unwrap(ctx, q, l.slotOf(*newest), newest.Wrapped)
		if errors.Is(err, masterkey.ErrUnwrap) {
			err = model.EventFault(0, "the %s key of log %q does not unwrap", purpose, l.name)
		}
		return key, err
	}
	for purpose, key := range e.keys.byPurpose() {
		limit := e.aliasEra / 2
		if purpose == seal.PurposeSigning {
			limit = e.epoch
		}
		if *key, err = load(purpose, limit); err != nil {
			return err
		}
	}
	e.keys.lateByGeneration = map[int64]*seal.Key{e.aliasEra / 2: e.keys.late}
	for _, key := range stored {
		if generation := generationOf(key); key.Purpose == seal.PurposeLate && generation < e.aliasEra/2 && !seal.Destroyed(key.Wrapped) {
			if e.keys.lateByGeneration[generation], err = load(seal.PurposeLate, generation); err != nil {
				return err
			}
		}
	}
	if e.aliasEra%2 == 1 {
		e.keys.nextAlias, err = load(seal.PurposeAlias, e.aliasEra/2+1)
	}
	return err
}
