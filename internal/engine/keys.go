package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

func (l *Log) subjectSlot(subject string) seal.Slot {
	return seal.Slot{LogID: l.id, Purpose: seal.PurposeSubject, Subject: subject}
}

// subjectKeys returns the state of some subjects' keys, and of the log's own.
func (v *view) subjectKeys(ctx context.Context, subjects []string) (record.Keys, error) {
	keys := record.Keys{record.LogOwner: {Key: v.keys.values}, record.ExpiredDay: {Erased: true}}
	var missing []string
	for _, subject := range subjects {
		if _, done := keys[subject]; !done {
			state, ok := v.store.caches.keys.Get(subjectKey{v.scope, subject})
			if keys[subject] = state; !ok {
				missing = append(missing, subject)
			}
		}
	}
	if len(missing) == 0 {
		return keys, nil
	}
	// Keys are read before the ledger. The other way round, an erasure in between
	// would look like a lost key.
	stored, err := v.q.SubjectKeys(ctx, v.number, missing)
	if err != nil {
		return nil, err
	}
	erased, err := v.q.LedgerOf(ctx, v.number, missing)
	if err != nil {
		return nil, err
	}
	for _, entry := range erased {
		keys[entry.Subject] = record.KeyState{Erased: true, GivenUp: entry.Cause == segment.CauseLoss}
	}
	for _, key := range stored {
		if !keys[key.Subject].Erased {
			if keys[key.Subject], err = v.unwrapSubjectKey(ctx, key); err != nil {
				return nil, err
			}
		}
	}
	for _, subject := range missing {
		// A fault is not cached, so that mending it takes effect at once.
		if state := keys[subject]; !v.private && (state.Erased || state.Key != nil) {
			v.store.caches.keys.Add(subjectKey{v.scope, strings.Clone(subject)}, state)
		}
	}
	return keys, nil
}

func (v *view) unwrapSubjectKey(ctx context.Context, stored sqlstore.Key) (record.KeyState, error) {
	if seal.Destroyed(stored.Wrapped) {
		return record.KeyState{}, nil
	}
	key, err := v.store.masters.unwrap(ctx, v.q, v.subjectSlot(stored.Subject), stored.Wrapped)
	if errors.Is(err, masterkey.ErrUnwrap) {
		return record.KeyState{Err: model.EventFault(0, "the key of subject %s does not unwrap", stored.Subject)}, nil
	}
	return record.KeyState{Key: key}, err
}

// keyProblem returns why a key is neither live nor erased, or nil.
func keyProblem(subject string, state record.KeyState) error {
	if state.Key == nil && !state.Erased && state.Err == nil {
		return fmt.Errorf("%w: subject %s has no key, and nobody erased it", model.ErrKeyLost, subject)
	}
	return state.Err
}

func (l *Log) aliasPlace(row sqlstore.Alias, key *seal.Key) seal.AliasPlace {
	return seal.AliasPlace{LogID: l.id, Subject: seal.Owner{ID: row.Subject, Key: key}, Kind: row.Kind, Source: row.Source, Own: row.Own}
}

// openAlias reads an alias's row, and checks that its hash is its own.
func (v *view) openAlias(row sqlstore.Alias, key *seal.Key) (model.Alias, error) {
	value, err := v.aliasPlace(row, key).Open(row.Sealed)
	alias := model.Alias{Kind: row.Kind, Source: row.Source, Value: value}
	if err != nil || seal.LookupHash(v.keys.alias, alias) != row.Hash {
		return model.Alias{}, model.EventFault(0, "an alias of subject %s was changed outside Lethe", row.Subject)
	}
	return alias, nil
}

// eachSubjectPage visits all subjects that have a key's row or an alias.
func (v *view) eachSubjectPage(ctx context.Context, visit func(subjects []string) error) error {
	for after := ""; ; {
		subjects, err := v.q.SubjectsAfter(ctx, v.number, v.aliasLog, after)
		if err != nil || len(subjects) == 0 {
			return err
		}
		if err := visit(subjects); err != nil {
			return err
		}
		after = subjects[len(subjects)-1]
	}
}

// sumAliases works out what [sqlstore.Head.AliasSum] should be.
func (v *view) sumAliases(ctx context.Context) (sum int64, err error) {
	tagger := v.newTagger()
	err = v.eachSubjectPage(ctx, func(subjects []string) error {
		aliases, err := v.q.AliasesOf(ctx, v.aliasLog, subjects)
		sum += tagger.aliasSum(aliases...)
		return err
	})
	return sum, err
}

// resurrected returns those of some erased subjects that have a key or an alias.
func (v *view) resurrected(ctx context.Context, erased []string) (back []string, err error) {
	if len(erased) == 0 {
		return nil, nil
	}
	keys, err := v.q.SubjectKeys(ctx, v.number, erased)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if !seal.Destroyed(key.Wrapped) {
			back = append(back, key.Subject)
		}
	}
	aliases, err := v.q.AliasesOf(ctx, v.aliasLog, erased)
	for _, alias := range aliases {
		back = append(back, alias.Subject)
	}
	slices.Sort(back)
	return slices.Compact(back), err
}
