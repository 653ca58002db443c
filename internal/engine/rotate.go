package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

// RotateMasterKey rewraps every key under another master key, or goes on doing so.
func (s *Store) RotateMasterKey(ctx context.Context, to masterkey.Source, location string, progress model.Progress) (result model.Rotated, err error) {
	if err := s.checkLongWork(ctx); err != nil {
		return result, err
	}
	unlock, err := lockRotation(ctx, s.db, "changing the master key")
	if err != nil {
		return result, err
	}
	defer unlock()
	row, err := s.beginRotation(ctx, to, location)
	if err != nil {
		return result, err
	}
	result.From = masterOf(row.KeyCheck)
	if result.To = masterOf(newestCheck(row)); row.NextCheck == nil {
		return result, nil
	}
	// Callers' transactions may be about to commit events that only the old key opens.
	if err = s.db.AwaitEnqueuers(ctx); err == nil {
		err = s.eachLogOrFail(ctx, progress, func(l *Log) error {
			rewrapped, err := l.rotate(ctx, result.To)
			result.Keys, result.Logs = result.Keys+rewrapped, result.Logs+1
			return err
		})
	}
	if err != nil {
		return result, fmt.Errorf("the rotation is not finished, so keep both keys and run it again: %w", err)
	}
	return result, s.endRotation(ctx, row, result)
}

// lockRotation is for the deeds that write over every key.
func lockRotation(ctx context.Context, db *sqlstore.DB, deed string) (unlock func(), err error) {
	if err := (&Store{db: db}).checkOwner(ctx, deed); err != nil {
		return nil, err
	}
	if unlock, err = db.TryLock(ctx, "rotation"); errors.Is(err, sqlstore.ErrLocked) {
		return nil, rotating(errors.New("a rotation of the master key or a restore is under way"))
	}
	return unlock, err
}

func (s *Store) eachLogOrFail(ctx context.Context, progress model.Progress, work func(*Log) error) error {
	rows, err := s.db.Logs(ctx)
	for i := 0; err == nil && i < len(rows); i++ {
		progress.Report(int64(i), int64(len(rows)))
		var l *Log
		if l, err = s.Log(ctx, rows[i].Name); err == nil {
			err = work(l)
		}
		if err != nil {
			err = fmt.Errorf("log %q: %w", rows[i].Name, err)
		}
	}
	return err
}

// beginRotation returns the store's row, which names the next key unless that is in use.
func (s *Store) beginRotation(ctx context.Context, to masterkey.Source, location string) (*sqlstore.Store, error) {
	row, err := s.masters.refresh(ctx, s.db.Queries)
	if err != nil {
		return nil, err
	}
	isResumed := row.NextCheck != nil
	if !isResumed {
		if err := s.eachLogOrFail(ctx, nil, func(l *Log) error { return l.checkKeysWhole(ctx) }); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
	}
	key, err := to.Open(ctx, !isResumed)
	if err != nil {
		return nil, err
	}
	newest := masterOf(newestCheck(row))
	if isResumed && newest != key.ID() {
		return nil, rotating(fmt.Errorf("a rotation to the key %q is not finished; finish that one first", newest))
	}
	if s.masters.add(key); newest != key.ID() {
		if row.NextCheck, err = seal.Wrap(ctx, key, storeSlot(s.id), s.key); err != nil {
			return nil, err
		}
		// A key that cannot unwrap, as by a policy of its server, would lose every other.
		if check, err := seal.Unwrap(ctx, key, storeSlot(s.id), row.NextCheck); err != nil || *check != *s.key {
			return nil, fmt.Errorf("the new key does not unwrap what it wraps, so nothing was changed: %w", cmp.Or(err, masterkey.ErrUnwrap))
		}
	}
	if row.NextCheck != nil {
		err = s.write(ctx, func(tx *sqlstore.Tx) error {
			return cmp.Or(tx.LockLogs(ctx), tx.BeginRotation(ctx, row, s.signLocation(location)))
		})
	}
	if err == nil {
		_, err = s.masters.refresh(ctx, s.db.Queries)
	}
	return row, err
}

// checkKeysWhole refuses a log whose keys or aliases have a fault, which a rotation would
// make for good.
func (l *Log) checkKeysWhole(ctx context.Context) error {
	if _, _, err := l.readChecked(ctx); err != nil {
		return err
	}
	return l.inspect(ctx, func(v *view, notices []segment.ErasureNotice) error {
		survey, err := v.surveyKeys(ctx, notices)
		if err == nil {
			err = survey.problem("rotated")
		}
		if err != nil {
			return err
		}
		sum, err := v.sumAliases(ctx)
		if err == nil && sum != v.head.AliasSum {
			return model.EventFault(0, "aliases were removed or added outside Lethe")
		}
		return err
	})
}

func (s *Store) endRotation(ctx context.Context, row *sqlstore.Store, result model.Rotated) error {
	// A row that changes its length can leave a copy of itself where no erasure looks.
	var rewrite []string
	if len(row.NextCheck) != len(row.KeyCheck) {
		rewrite = append(rewrite, sqlstore.KeysTable)
	}
	if err := s.db.Scrub(ctx, rewrite); err != nil {
		return fmt.Errorf("the rotation is not finished, so keep both keys and run it again: %w", err)
	}
	own, err := s.OwnLog(ctx)
	if err != nil {
		return err
	}
	data, err := json.Marshal(map[string]string{"from": result.From, "to": result.To})
	if err != nil {
		return err
	}
	return own.Update(ctx, func(ctx context.Context, u *Update) error {
		return cmp.Or(u.t.tx.EndRotation(ctx, row), u.RecordActivity(ctx, model.Activity{Name: "master_key.rotated", Data: data}))
	})
}

// rotate takes the head lock for a page at a time.
func (l *Log) rotate(ctx context.Context, masterID string) (rewrapped int64, err error) {
	if err := l.drainOlder(ctx, masterID); err != nil {
		return 0, err
	}
	if err := l.rehashAliases(ctx, masterID); err != nil {
		return 0, err
	}
	for after, more := (sqlstore.Key{}), true; more && err == nil; {
		err = l.change(ctx, func(t *logTx) error {
			if after.Purpose == "" {
				// Whatever was wrapped before this is either stored, or is now prepared again.
				t.next.Token = newToken()
			}
			keys, err := t.q.KeysAfter(ctx, t.number, after)
			if more = len(keys) > 0; !more {
				return err
			}
			after = keys[len(keys)-1]
			keys = slices.DeleteFunc(keys, func(key sqlstore.Key) bool {
				id := masterOf(key.Wrapped)
				return id == masterID || seal.Destroyed(key.Wrapped)
			})
			rewrapped += int64(len(keys))
			return t.rewrap(ctx, keys)
		})
	}
	return rewrapped, err
}

func (t *logTx) rewrap(ctx context.Context, keys []sqlstore.Key) error {
	for i, key := range keys {
		secret, err := t.store.masters.unwrapBytes(ctx, t.q, t.slotOf(key), key.Wrapped)
		if errors.Is(err, masterkey.ErrUnwrap) {
			return model.EventFault(0, "the %s key %s does not unwrap", key.Purpose, key.Subject)
		} else if err != nil {
			return err
		}
		if keys[i].Wrapped, err = t.store.masters.wrap(ctx, t.slotOf(key), secret); err != nil {
			return err
		}
	}
	return t.tx.ReplaceKeys(ctx, t.number, keys)
}
