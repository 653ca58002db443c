package engine

import (
	"context"
	"sync"
	"time"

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
	// sought are those of its people who were not known then.
	sought []sought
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
	b.scope, b.sought, b.archiveChecked, b.liveChecked = nil, nil, 0, false
	if err := v.identify(ctx, b); err != nil {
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
