package engine

import (
	"context"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
)

// sought is a person of an event who is not among the known.
type sought struct {
	event   *pendingEvent
	subject *seal.Owner
	aliases []model.Alias
	digest  personDigest
	// own and pointers are the bindings of the aliases.
	own      *binding
	pointers []*binding
}

// identify gives each person of each event a subject, or none if the event is late.
func (v *view) identify(ctx context.Context, b *batch) error {
	events, people := b.events, 0
	for i := range events {
		people += len(events[i].draft.People)
	}
	var others []sought
	subjects, now := make([]seal.Owner, people), v.store.now().UnixMicro()
	for i := range events {
		event := &events[i]
		count := len(event.draft.People)
		event.prepared, subjects = prepared{subjects: subjects[:count:count]}, subjects[count:]
		for j, person := range event.draft.People {
			digest := v.scope.digest(person.Aliases)
			if owner, found := v.store.caches.known.find(digest); found {
				event.subjects[j], event.maybeErased = owner, event.maybeErased || v.scope.mayBeErased(owner.ID, true, now)
			} else {
				others = append(others, sought{event: event, subject: &event.subjects[j], aliases: person.Aliases, digest: digest})
			}
		}
	}
	if len(others) > 0 {
		if err := v.seek(ctx, others, now); err != nil {
			return err
		}
	}
	b.sought = others
	return nil
}

// seek identifies people by their bindings.
func (v *view) seek(ctx context.Context, people []sought, now int64) error {
	keys := make([]bindingKey, len(people))
	for i, person := range people {
		keys[i] = bindingKey{scope: v.scope, alias: person.aliases[0]}
	}
	own, err := v.bind(ctx, keys, nil)
	if err != nil {
		return err
	}
	keys = keys[:0]
	var subjects []*binding
	for i, person := range people {
		for _, alias := range person.aliases[1:] {
			keys, subjects = append(keys, bindingKey{v.scope, alias, own[i].owner.ID}), append(subjects, own[i])
		}
	}
	pointers, err := v.bind(ctx, keys, subjects)
	if err != nil {
		return err
	}
	for i := range people {
		person, count := &people[i], len(people[i].aliases)-1
		person.own, person.pointers, pointers = own[i], pointers[:count], pointers[count:]
		*person.subject = v.subjectFor(person.event, person.own, person.pointers, now)
	}
	return nil
}

// promote makes the people of a committed batch known, if their bindings have nothing
// more to say.
func (l *Log) promote(b *batch) {
	caches := l.store.caches
	isCurrent := func() bool {
		latest := l.latest.Load()
		return latest != nil && latest.scope == b.scope
	}
	isProposal := func(b *binding) bool { return !b.stored.Load() }
	for _, person := range b.sought {
		own := person.own
		if own.gone || own.late.Hash != "" || isProposal(own) || slices.ContainsFunc(person.pointers, isProposal) {
			continue
		}
		caches.known.add(person.digest, l.number, own.owner, isCurrent)
		caches.bindings.Remove(own.key)
		for _, pointer := range person.pointers {
			caches.bindings.Remove(pointer.key)
		}
	}
}

// mayBeErased reports a subject that could be someone who was erased. Once an
// erasure's hashes are gone, that is any subject made since.
func (s *scope) mayBeErased(subject string, isStored bool, now int64) bool {
	if s.erasures.Count == 0 || s.erasures.FirstUntil > now {
		return false
	}
	id, _ := ulid.Parse(subject)
	return !isStored || int64(id.Time()) >= s.erasures.FirstAt/1000
}

// subjectFor returns a person's subject, or the zero Owner if the event happened
// before that person was erased.
func (v *view) subjectFor(event *pendingEvent, own *binding, pointers []*binding, now int64) seal.Owner {
	isLate := own.gone
	event.maybeErased = event.maybeErased || isLate
	consider := func(b *binding) {
		// The hashes are kept past their window for an event that waits in the inbox.
		if b.late.LateUntil > now || b.late.Hash != "" && !event.draft.QueuedAt.IsZero() {
			event.maybeErased = true
			at := event.draft.Happened()
			isLate = isLate || !at.IsZero() && at.UnixMicro() <= b.late.ErasedAt
		}
	}
	consider(own)
	for _, pointer := range pointers {
		// An address that a live subject already has is that subject's, whoever else had it.
		if !pointer.stored.Load() {
			consider(pointer)
		}
	}
	if isLate {
		return seal.Owner{}
	}
	event.maybeErased = event.maybeErased || v.scope.mayBeErased(own.owner.ID, own.stored.Load(), now)
	if !own.stored.Load() {
		event.proposals = append(event.proposals, own)
	}
	for _, pointer := range pointers {
		if !pointer.stored.Load() {
			event.proposals = append(event.proposals, pointer)
		}
	}
	return own.owner
}
