package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

const anyEra int64 = -1

// errOverlapped stops a rotation that has lost its lock, as with the lock's connection.
var errOverlapped = rotating(errors.New("another rotation has come between, so keep every key until that one is finished"))

// rehashAliases gives the log a new alias key. With the old one, the hashes in an old
// backup would still confirm a guess at someone who has since been erased.
//
// The new rows are built beside the old, while appends and erasures change both. One
// change of the head then puts them in use.
func (l *Log) rehashAliases(ctx context.Context, masterID string) error {
	building, era := false, anyEra
	// Each step is for the era that the last one left. In another, it would switch to rows
	// that are not built, or delete those that are being built.
	step := func(work func(t *logTx) error) error {
		return l.change(ctx, func(t *logTx) error {
			if era != anyEra && era != t.aliasEra {
				return errOverlapped
			}
			err := work(t)
			era = t.next.AliasEra
			return err
		})
	}
	err := step(func(t *logTx) error {
		if row, err := t.q.Store(ctx); row == nil || masterOf(row.NextCheck) != masterID {
			return cmp.Or(err, errOverlapped)
		}
		if building = t.keys.nextAlias != nil; building {
			return nil
		}
		keys, err := t.q.LogKeys(ctx, t.number, []string{string(seal.PurposeAlias)})
		building = !slices.ContainsFunc(keys, func(key sqlstore.Key) bool {
			id := masterOf(key.Wrapped)
			return id == masterID && generationOf(key) == t.aliasEra/2
		})
		if err != nil || !building {
			return err
		}
		t.next.AliasEra, t.next.NextSum, t.next.Token = t.aliasEra+1, 0, newToken()
		_, err = t.addKey(ctx, seal.PurposeAlias, t.aliasEra/2+1)
		return err
	})
	for after := ""; err == nil && building; {
		err = step(func(t *logTx) error {
			subjects, err := t.q.SubjectsAfter(ctx, t.number, t.aliasLog, after)
			if err != nil {
				return err
			}
			if building = len(subjects) > 0; !building {
				return t.useRehashed(ctx)
			}
			after = subjects[len(subjects)-1]
			return t.rehashPage(ctx, subjects)
		})
	}
	for more := true; err == nil && more; {
		err = step(func(t *logTx) (err error) {
			if more, err = t.tx.DeleteSomeAliases(ctx, -t.aliasLog); more || err != nil {
				return err
			}
			if err := t.retireKeys(ctx, seal.PurposeAlias, t.aliasEra/2); err != nil {
				return err
			}
			return t.retireLateKeys(ctx)
		})
	}
	return err
}

func (t *logTx) rehashPage(ctx context.Context, subjects []string) error {
	rows, err := t.q.AliasesOf(ctx, t.aliasLog, subjects)
	if err != nil {
		return err
	}
	built, err := t.q.AliasesOf(ctx, -t.aliasLog, subjects)
	if err != nil {
		return err
	}
	keys, err := t.subjectKeys(ctx, subjects)
	if err != nil {
		return err
	}
	isBuilt, tagger := map[string]bool{}, t.newTagger()
	for _, row := range built {
		isBuilt[string(row.Sealed)] = true
	}
	for _, row := range rows {
		if state := keys[row.Subject]; isBuilt[string(row.Sealed)] || state.Erased {
			continue
		} else if err := keyProblem(row.Subject, state); err != nil {
			return err
		}
		alias, err := t.openAlias(row, keys[row.Subject].Key)
		if err != nil {
			return err
		}
		t.rehash(row, alias, tagger)
	}
	return t.flushPeople(ctx)
}

func (t *logTx) useRehashed(ctx context.Context) error {
	t.next.AliasEra, t.next.AliasSum, t.next.NextSum, t.next.Token = t.aliasEra+1, t.head.NextSum, 0, newToken()
	_, err := t.addKey(ctx, seal.PurposeLate, t.next.AliasEra/2)
	return err
}
