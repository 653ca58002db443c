package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
)

// person returns the subjects that some names stand for, without counting events.
// If exact is set, the names are subject ids that each stand for that subject alone.
func (v *view) person(ctx context.Context, who model.Who, exact bool) (person model.Person, err error) {
	if len(who.Names) == 0 {
		return person, model.Invalidf("name a person by an id, a login, an address or a subject id")
	}
	all := group{members: map[string]*member{}}
	// typed gives the value of an alias whose key can no longer open it.
	typed := map[string]string{}
	for i, name := range who.Names {
		g, err := v.findEither(ctx, name, who.Source, exact)
		switch {
		case err != nil:
			return person, err
		case len(g.members) == 0 && len(who.Names) > 1:
			return person, fmt.Errorf("name %d of %d: %w", i+1, len(who.Names), model.ErrUnknownPerson)
		case len(g.members) == 0:
			return person, model.ErrUnknownPerson
		}
		person.Ambiguity, person.Doubtful = cmp.Or(person.Ambiguity, g.ambiguity), append(person.Doubtful, g.doubtful...)
		if maps.Copy(all.members, g.members); len(all.members) > maxGroup {
			return person, errGroupTooLarge
		}
		for _, alias := range aliasesTyped(name) {
			typed[seal.LookupHash(v.keys.alias, alias)] = alias.Value
		}
	}
	slices.Sort(person.Doubtful)
	person.Doubtful = slices.DeleteFunc(slices.Compact(person.Doubtful), func(id string) bool { return all.members[id] != nil })
	person.Subjects, err = v.describe(ctx, &all, typed)
	return person, err
}

// checkCertain refuses subjects that may be more than one person.
func checkCertain(person model.Person) error {
	if person.Ambiguity == "" {
		return nil
	}
	for i := range person.Subjects {
		person.Subjects[i].Aliases = nil
	}
	return &model.AmbiguousError{Ambiguity: person.Ambiguity, Subjects: person.Subjects}
}

// subjectsByID describes subjects, whether or not the log knows them.
func (v *view) subjectsByID(ctx context.Context, ids []string) ([]model.Subject, error) {
	all := &group{members: map[string]*member{}}
	for _, id := range ids {
		all.members[id] = &member{}
	}
	aliases, err := v.q.AliasesOf(ctx, v.aliasLog, ids)
	if err != nil {
		return nil, err
	}
	for _, alias := range aliases {
		all.members[alias.Subject].aliases = append(all.members[alias.Subject].aliases, alias)
	}
	return v.describe(ctx, all, nil)
}

func (v *view) describe(ctx context.Context, all *group, typed map[string]string) (described []model.Subject, err error) {
	subjects := all.subjects()
	keys, err := v.subjectKeys(ctx, subjects)
	if err != nil {
		return nil, err
	}
	for _, id := range subjects {
		subject := model.Subject{ID: id, State: model.SubjectLive, Reason: all.members[id].reason()}
		switch state := keys[id]; {
		case state.Erased:
			subject.State = model.SubjectErased
		case state.Err != nil:
			subject.State = model.SubjectDamaged
		case state.Key == nil:
			subject.State = model.SubjectLost
		}
		for _, row := range all.members[id].aliases {
			alias := model.Alias{Kind: row.Kind, Source: row.Source, Value: typed[row.Hash]}
			if subject.State == model.SubjectLive {
				// A row that points at the wrong subject must not get that one erased.
				if alias, err = v.openAlias(row, keys[id].Key); err != nil {
					return nil, err
				}
			}
			if alias.Value != "" && subject.State != model.SubjectErased {
				subject.Aliases = append(subject.Aliases, alias)
			}
		}
		slices.SortFunc(subject.Aliases, func(a, b model.Alias) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Value, b.Value)) })
		described = append(described, subject)
	}
	return described, nil
}

func (v *view) findEither(ctx context.Context, name string, source *string, exact bool) (*group, error) {
	if !exact {
		return v.find(ctx, name, source, nil)
	}
	if _, isDay := record.DayOf(name); isDay && record.IsDated(name) {
		return &group{members: map[string]*member{name: {}}}, nil // so that its loss can be acknowledged
	}
	g, err := v.findSubject(ctx, name, true)
	return cmp.Or(g, &group{}), err
}

func idsOf(subjects []model.Subject) []string {
	ids := make([]string, len(subjects))
	for i, subject := range subjects {
		ids[i] = subject.ID
	}
	return ids
}

// eachEventOf visits the events that name any of some subjects. It tells visit of
// the parties that are one of them, and gives it a damaged event with Seq alone.
func (l *Log) eachEventOf(ctx context.Context, subjects []model.Subject, visit func(event *model.StoredEvent, actor, targets []model.Party)) error {
	ids := make(map[string]bool, len(subjects))
	for _, subject := range subjects {
		ids[subject.ID] = true
	}
	isOther := func(party model.Party) bool { return !ids[party.Subject] }
	return l.newSearch(query.Person(slices.Collect(maps.Keys(ids))), model.Query{}, func(event model.StoredEvent, _ error) bool {
		var actor []model.Party
		if event.Actor != nil && !isOther(*event.Actor) {
			actor = append(actor, *event.Actor)
		}
		visit(&event, actor, slices.DeleteFunc(event.Targets, isOther))
		return true
	}).run(ctx)
}

// readPerson works a person out with no lock, and again if a rotation has replaced the
// aliases meanwhile.
func (l *Log) readPerson(ctx context.Context, who model.Who) (v *view, person model.Person, err error) {
	if err = l.drain(ctx); err == nil {
		v, err = l.read(ctx)
	}
	for err == nil {
		found, failure := v.person(ctx, who, false)
		era := v.aliasEra
		if v, err = l.read(ctx); err == nil && v.aliasEra == era {
			return v, found, failure
		}
	}
	return v, person, err
}

// Person reports what the log holds about someone. If their events cannot be
// counted, the subjects are returned with the error.
func (l *Log) Person(ctx context.Context, who model.Who) (model.Person, error) {
	v, person, err := l.readPerson(ctx, who)
	if err != nil {
		return model.Person{}, err
	}
	ids := idsOf(person.Subjects)
	if person.Holds, err = v.holdsOn(ctx, ids, &sharing{}); err != nil {
		return person, err
	}
	err = l.eachEventOf(ctx, person.Subjects, func(event *model.StoredEvent, actor, targets []model.Party) {
		countRoles(&person, event, int64(len(actor)), int64(min(len(targets), 1)))
		countShared(&person, event, ids)
	})
	slices.Sort(person.SharedWith)
	return person, err
}

func countRoles(person *model.Person, event *model.StoredEvent, asActor, asTarget int64) {
	mentioned := 1 - max(asActor, asTarget)
	person.Events++
	person.AsActor, person.AsTarget, person.Mentioned = person.AsActor+asActor, person.AsTarget+asTarget, person.Mentioned+mentioned
	if event.Archived {
		person.Archived++
		person.ArchivedAsActor += asActor
		person.ArchivedAsTarget += asTarget
		person.ArchivedMentioned += mentioned
	}
	when := event.When()
	if !when.IsZero() && (person.First.IsZero() || when.Before(person.First)) {
		person.First = when
	}
	if when.After(person.Last) {
		person.Last = when
	}
}

func countShared(person *model.Person, event *model.StoredEvent, theirs []string) {
	isTheirs, shared := func(id string) bool { return slices.Contains(theirs, id) }, int64(0)
	for _, owners := range event.Owners {
		if !slices.ContainsFunc(owners, isTheirs) {
			continue
		}
		for _, owner := range owners {
			if isTheirs(owner) {
				continue
			}
			if shared = 1; len(person.SharedWith) < maxListedSubjects && !slices.Contains(person.SharedWith, owner) {
				person.SharedWith = append(person.SharedWith, strings.Clone(owner))
			}
		}
	}
	person.Shared += shared
}
