package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

// errStale means that work done outside the lock must be done again under it, as when an
// erasure has overtaken it.
var errStale = errors.New("an erased subject still has an alias")

// binding ties an alias to a subject. One that is not stored is a proposal, which
// the appends of this process share until the first of them commits it.
type binding struct {
	key   bindingKey
	owner seal.Owner
	// subject is set for a pointer: the binding of its subject's own alias.
	subject *binding
	// gone is set if the alias is the id of a subject that was erased.
	gone bool
	// late is set if the alias was erased.
	late   sqlstore.Late
	stored atomic.Bool
	// row and, for a new subject, wrapped are what a proposal would store.
	row     sqlstore.Alias
	wrapped []byte
}

// bind returns a binding for each key. For pointers, subjects has the binding of
// each one's subject.
func (v *view) bind(ctx context.Context, keys []bindingKey, subjects []*binding) ([]*binding, error) {
	bindings := make([]*binding, len(keys))
	fresh := map[bindingKey]*binding{}
	var missing []*binding
	for i, key := range keys {
		// Under the lock only the database can say which proposal has won.
		if b, ok := v.store.caches.bindings.Peek(key); ok && (!v.private || b.stored.Load()) {
			bindings[i] = b
		} else if fresh[key] == nil {
			// Without copies, the cache would keep whole events alive.
			key.alias.Source, key.alias.Value = strings.Clone(key.alias.Source), strings.Clone(key.alias.Value)
			fresh[key] = &binding{key: key, row: sqlstore.Alias{
				Subject: key.subject, Hash: seal.LookupHash(v.keys.alias, key.alias),
				Kind: key.alias.Kind, Source: key.alias.Source, Own: key.subject == "",
			}}
			if missing = append(missing, fresh[key]); subjects != nil {
				fresh[key].subject, fresh[key].owner = subjects[i], subjects[i].owner
			}
		}
	}
	if len(missing) == 0 {
		return bindings, nil
	}
	if err := v.loadBindings(ctx, missing); err != nil {
		return nil, err
	}
	for _, b := range missing {
		switch isStored := b.stored.Load(); {
		case isStored && !v.private:
			v.store.caches.bindings.Add(b.key, b)
		case !isStored && (!v.private || v.sharesProposals):
			if earlier, ok, _ := v.store.caches.bindings.PeekOrAdd(b.key, b); ok {
				fresh[b.key] = earlier
			}
		}
	}
	for i, key := range keys {
		if bindings[i] == nil {
			bindings[i] = fresh[key]
		}
	}
	return bindings, nil
}

// loadBindings fills in bindings that are all own, or all pointers.
func (v *view) loadBindings(ctx context.Context, bindings []*binding) error {
	if err := v.loadLate(ctx, bindings); err != nil {
		return err
	}
	if !bindings[0].row.Own {
		// A subject that is only proposed has none.
		return v.loadPointers(ctx, slices.DeleteFunc(slices.Clone(bindings), func(b *binding) bool { return !b.subject.stored.Load() }))
	}
	bindings, err := v.bindSubjectIDs(ctx, bindings)
	if err != nil || len(bindings) == 0 {
		return err
	}
	rows, err := v.storedAmong(ctx, bindings)
	if err != nil {
		return err
	}
	var subjects []string
	for _, row := range rows {
		subjects = append(subjects, row.Subject)
	}
	keys, err := v.subjectKeys(ctx, subjects)
	if err != nil {
		return err
	}
	for _, b := range bindings {
		row, found := rows[nameOf(b.row)]
		if !found {
			b.owner = seal.Owner{ID: v.store.newID(), Key: seal.NewKey()}
			if b.wrapped, err = v.store.masters.wrap(ctx, v.subjectSlot(b.owner.ID), b.owner.Key[:]); err != nil {
				return err
			}
			continue
		}
		state := keys[row.Subject]
		if err := keyProblem(row.Subject, state); err != nil {
			return err
		}
		if state.Erased {
			return errStale
		}
		if _, err := v.openAlias(row, state.Key); err != nil {
			return err
		}
		b.owner = seal.Owner{ID: row.Subject, Key: state.Key}
		b.stored.Store(true)
	}
	return nil
}

// storedAmong returns the rows of those own aliases that are stored. While each new
// name is a stranger's, it takes the next for one too: the lock asks in any case. That is not
// so after an erasure, when a stranger's event may be late and then proposes nothing.
func (v *view) storedAmong(ctx context.Context, bindings []*binding) (map[aliasName]sqlstore.Alias, error) {
	strangers := &v.store.caches.strangers
	if !v.private && v.scope.erasures.Count == 0 && strangers.Load() >= steadyAfter {
		return nil, nil
	}
	found, err := v.q.OwnAliases(ctx, v.aliasLog, hashesOf(bindings))
	rows := byName(bindings, found)
	if len(rows) > 0 {
		strangers.Store(0)
	} else if !v.private {
		strangers.Add(1)
	}
	return rows, err
}

// aliasName tells aliases apart without their values.
type aliasName struct {
	hash   string
	kind   model.AliasKind
	source string
}

func nameOf(row sqlstore.Alias) aliasName { return aliasName{row.Hash, row.Kind, row.Source} }

func hashesOf(bindings []*binding) []string {
	hashes := make([]string, len(bindings))
	for i, b := range bindings {
		hashes[i] = b.row.Hash
	}
	return hashes
}

// byName returns those of some rows that are the aliases of bindings. The same hash
// may also be an alias in another source.
func byName(bindings []*binding, rows []sqlstore.Alias) map[aliasName]sqlstore.Alias {
	if len(rows) == 0 {
		return nil
	}
	wanted, found := make(map[aliasName]bool, len(bindings)), make(map[aliasName]sqlstore.Alias, len(rows))
	for _, b := range bindings {
		wanted[nameOf(b.row)] = true
	}
	for _, row := range rows {
		if wanted[nameOf(row)] {
			found[nameOf(row)] = row
		}
	}
	return found
}

// pointerName is one subject's alias.
type pointerName struct {
	subject string
	aliasName
}

func (b *binding) pointerName() pointerName { return pointerName{b.owner.ID, nameOf(b.row)} }

// loadPointers finds out which of some pointers are stored.
func (v *view) loadPointers(ctx context.Context, bindings []*binding) error {
	if len(bindings) == 0 {
		return nil
	}
	subjects := make([]string, len(bindings))
	for i, b := range bindings {
		subjects[i] = b.owner.ID
	}
	rows, err := v.q.AliasesAmong(ctx, v.aliasLog, subjects, hashesOf(bindings))
	stored := make(map[pointerName]bool, len(rows))
	for _, row := range rows {
		stored[pointerName{row.Subject, nameOf(row)}] = true
	}
	for _, b := range bindings {
		if stored[b.pointerName()] {
			b.stored.Store(true)
		}
	}
	return err
}

// aliasRow returns the row that a proposal stores.
func (l *Log) aliasRow(b *binding) (row sqlstore.Alias, err error) {
	row = b.row
	row.Subject = b.owner.ID
	row.Sealed, err = l.aliasPlace(row, b.owner.Key).Seal(b.key.alias.Value)
	return row, err
}
