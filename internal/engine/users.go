package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

// NewSubject makes a subject that is known by its own id.
func (u *Update) NewSubject(ctx context.Context) (id string, err error) {
	if err := u.ready(); err != nil {
		return "", err
	}
	t := u.t
	b := &binding{owner: seal.Owner{ID: t.store.newID(), Key: seal.NewKey()}}
	b.key.alias = model.Alias{Kind: model.AliasSelf, Value: b.owner.ID}
	b.row = sqlstore.Alias{Hash: seal.LookupHash(t.keys.alias, b.key.alias), Kind: model.AliasSelf, Own: true}
	if b.wrapped, err = t.store.masters.wrap(ctx, t.subjectSlot(b.owner.ID), b.owner.Key[:]); err != nil {
		return "", err
	}
	if u.broken = t.propose([]*binding{b}, t.newTagger()); u.broken == nil {
		u.broken = t.flushPeople(ctx)
	}
	return b.owner.ID, u.broken
}

// bindSubjectIDs binds the ids that are those of subjects, in whatever source, and
// returns the other bindings.
func (v *view) bindSubjectIDs(ctx context.Context, bindings []*binding) (others []*binding, err error) {
	subjectOf := map[*binding]string{}
	for _, b := range bindings {
		if id := query.Pseudonym(b.key.alias.Value); id != nil && b.key.alias.Kind == model.AliasID {
			subjectOf[b] = id[0]
		}
	}
	if len(subjectOf) == 0 {
		return bindings, nil
	}
	ids := slices.Collect(maps.Values(subjectOf))
	// Aliases are read first: they tell a lost key from none, and go with an erasure.
	aliases, err := v.q.AliasesOf(ctx, v.aliasLog, ids)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, alias := range aliases {
		known[alias.Subject] = true
	}
	keys, err := v.subjectKeys(ctx, ids)
	for _, b := range bindings {
		id := subjectOf[b]
		state := keys[id]
		if id == "" || err != nil || !known[id] && state.Key == nil && !state.Erased && state.Err == nil {
			others = append(others, b)
			continue
		}
		if err := keyProblem(id, state); err != nil {
			return nil, err
		}
		b.owner, b.gone = seal.Owner{ID: id, Key: state.Key}, state.Erased
		b.stored.Store(true)
	}
	return others, err
}

func (m *member) isUser() bool { return m.own().Kind == model.AliasSelf }

// widen adds to the group of one user the subjects that are certainly theirs, and notes
// those that may be.
func (v *view) widen(ctx context.Context, g *group, user string) error {
	all, err := v.reach(ctx, []string{user}, nil)
	if err != nil {
		return err
	}
	certain, err := v.certainlyTheirs(ctx, all, []string{user}, nil)
	if err == nil {
		*g, certain.members[user].direct = *certain, true
	}
	return err
}

// certainlyTheirs narrows all that a person's subjects lead to, apart from those in without.
func (v *view) certainlyTheirs(ctx context.Context, all *group, person []string, without map[string]bool) (*group, error) {
	barred, doubted := map[string]bool{}, map[string]bool{}
	maps.Copy(barred, without)
	maps.Copy(doubted, without)
	for _, subject := range person {
		barred[subject] = true
	}
	// Whatever also leads to another user may be that user's.
	otherUsers := slices.DeleteFunc(all.subjects(), func(id string) bool { return barred[id] || !all.members[id].isUser() })
	theirs, err := v.reach(ctx, otherUsers, barred)
	if err != nil {
		return nil, err
	}
	for _, subject := range append(theirs.subjects(), all.rivals()...) {
		doubted[subject] = !barred[subject]
	}
	certain := all
	if len(doubted) > 0 {
		if certain, err = v.reach(ctx, person, doubted); err != nil {
			return nil, err
		}
	}
	certain.doubtful = slices.DeleteFunc(all.subjects(), func(id string) bool { return certain.members[id] != nil || all.members[id].isUser() })
	return certain, nil
}
