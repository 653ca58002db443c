package engine

import (
	"context"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/parallel"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
)

// batch is the events of one append, on their way to the database.
type batch struct {
	events []pendingEvent
	// scope is what they were prepared under, or nil if they are not prepared.
	scope *scope
	// archiveChecked is the last archived event that they were compared with.
	archiveChecked int64
	// liveChecked is set when a look for several batches at once found nothing.
	liveChecked bool
	expected    Expectation
	// isOwn is set for Lethe's own events, which no projection may refuse.
	isOwn bool
}

type pendingEvent struct {
	draft *draft.Draft
	// isNew is set when the id was made for this append, and so matches nothing.
	isNew bool
	// prunesThrough is set for a prune event.
	prunesThrough int64
	prepared
}

// prepared is what is worked out before the lock, and is valid for one scope.
type prepared struct {
	subjects []seal.Owner
	// proposals are stored with the event, and only if the event is.
	proposals []*binding
	// maybeErased is set if one of its people may be someone who was erased. Only
	// then can it be the duplicate of an event that has erased values.
	maybeErased bool
	duplicate   bool
	// day also owns the values that dated marks.
	day   seal.Owner
	dated []bool
	// read is set if a projection or listener wants the event. It has a Seq once the
	// event has been appended.
	read *model.StoredEvent

	sealed   record.Sealed
	entry    index.Entry
	identity index.Identity
}

func (s *Store) newBatch(drafts []*draft.Draft) *batch {
	b := &batch{events: make([]pendingEvent, len(drafts)), expected: NoExpectation}
	for i, d := range drafts {
		if b.events[i].draft = d; !d.HasID() {
			b.events[i].draft, b.events[i].isNew = d.WithID(s.newID()), true
		}
	}
	return b
}

func (b *batch) ids() []string {
	ids := make([]string, len(b.events))
	for i := range b.events {
		ids[i] = b.events[i].draft.ID
	}
	return ids
}

var sealers = sync.Pool{New: func() any { return &record.Sealer{} }}

// prepare finds each person's subject, seals the events, and looks for their
// duplicates in the archive.
func (v *view) prepare(ctx context.Context, b *batch) error {
	b.scope, b.archiveChecked, b.liveChecked = nil, 0, false
	if err := v.identify(ctx, b.events); err != nil {
		return err
	}
	if err := v.date(ctx, b.events); err != nil {
		return err
	}
	err := parallel.Chunks(len(b.events), func(start, end int) (err error) {
		sealer := sealers.Get().(*record.Sealer)
		defer sealers.Put(sealer)
		sealer.LogID, sealer.LogKey = v.id, v.keys.values
		for i := start; i < end; i++ {
			event := &b.events[i]
			sealer.Day, sealer.Dated = event.day, event.dated
			if event.sealed, err = sealer.Seal(event.draft, event.subjects); err != nil {
				return err
			}
			event.entry, event.identity = index.NewEntry(&event.sealed.Facts, time.Time{}), index.NewIdentity(&event.sealed.Facts)
			if v.store.wants(event.sealed.Facts.Action) {
				read, err := sealer.Opened(&event.sealed).Decode()
				if event.read = &read; err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil {
		err = v.markArchivedDuplicates(ctx, b)
	}
	if err == nil {
		b.scope = v.scope
	}
	return err
}

// identify gives each person of each event a subject, or none if the event is late.
func (v *view) identify(ctx context.Context, events []pendingEvent) error {
	keys := make([]bindingKey, 0, len(events))
	for i := range events {
		for _, person := range events[i].draft.People {
			keys = append(keys, bindingKey{scope: v.scope, alias: person.Aliases[0]})
		}
	}
	own, err := v.bind(ctx, keys, nil)
	if err != nil {
		return err
	}
	pointers, err := v.bindPointers(ctx, events, own)
	if err != nil {
		return err
	}
	now := v.store.now().UnixMicro()
	subjects := make([]seal.Owner, len(own))
	for i := range events {
		event := &events[i]
		count := len(event.draft.People)
		event.prepared, subjects = prepared{subjects: subjects[:count:count]}, subjects[count:]
		for j, person := range event.draft.People {
			others := len(person.Aliases) - 1
			event.subjects[j] = v.subjectFor(event, own[0], pointers[:others], now)
			own, pointers = own[1:], pointers[others:]
		}
	}
	return nil
}

// bindPointers returns a binding for each further alias of each person, in order.
func (v *view) bindPointers(ctx context.Context, events []pendingEvent, own []*binding) ([]*binding, error) {
	pointers := make([]*binding, 0, len(own))
	var keys []bindingKey
	var subjects []*binding
	for i := range events {
		for _, person := range events[i].draft.People {
			for _, alias := range person.Aliases[1:] {
				usual := own[0].usual.Load()
				if usual == nil || usual.key.alias != alias {
					usual, keys, subjects = nil, append(keys, bindingKey{v.scope, alias, own[0].owner.ID}), append(subjects, own[0])
				}
				pointers = append(pointers, usual)
			}
			own = own[1:]
		}
	}
	others, err := v.bind(ctx, keys, subjects)
	if err != nil {
		return nil, err
	}
	for i := range pointers {
		if pointers[i] == nil {
			if pointers[i] = others[0]; !v.private && others[0].stored.Load() {
				subjects[0].usual.CompareAndSwap(nil, others[0])
			}
			others, subjects = others[1:], subjects[1:]
		}
	}
	return pointers, nil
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
	// Once an erasure's hashes are gone, any subject made since could be that person.
	if erasures := v.scope.erasures; erasures.Count > 0 && erasures.FirstUntil <= now {
		id, _ := ulid.Parse(own.owner.ID)
		event.maybeErased = event.maybeErased || !own.stored.Load() || int64(id.Time()) >= erasures.FirstAt/1000
	}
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
