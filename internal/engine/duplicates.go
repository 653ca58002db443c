package engine

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// markArchivedDuplicates compares a batch with the segments that it has not been
// compared with yet. An event without a time is matched among live events only.
func (v *view) markArchivedDuplicates(ctx context.Context, b *batch) error {
	if b.archiveChecked >= v.head.Pruned {
		return nil
	}
	var timed []*pendingEvent
	for i := range b.events {
		if event := &b.events[i]; !event.isNew && event.identity.Time != index.NoTime && event.identity.Time <= v.head.LatestTime {
			timed = append(timed, event)
		}
	}
	if len(timed) > 0 {
		prunes, err := v.prunes(ctx)
		if err != nil {
			return err
		}
		for _, prune := range prunes {
			if prune.Last > max(b.archiveChecked, v.head.Expired) {
				if err := v.markInSegment(ctx, prune.Anchor, timed); err != nil && !errors.Is(err, model.ErrExpired) {
					return err
				}
			}
		}
	}
	b.archiveChecked = v.head.Pruned
	return nil
}

func (v *view) markInSegment(ctx context.Context, anchor segment.Anchor, events []*pendingEvent) (err error) {
	var block *index.Block
	var suspects []*pendingEvent
	var numbers []int
	looked := map[index.Term]bool{}
	for _, event := range events {
		if event.duplicate || event.identity.Time < anchor.Earliest || event.identity.Time > anchor.Latest {
			continue
		}
		if block == nil {
			if block, err = v.segmentIndex(ctx, anchor); err != nil {
				return err
			}
		}
		suspects = append(suspects, event)
		if term := index.ID.Of(event.sealed.Facts.ID); !looked[term] {
			looked[term] = true
			if numbers, err = block.AppendTerm(numbers, term); err != nil {
				return err
			}
		}
	}
	slices.Sort(numbers)
	return v.markAmong(ctx, suspects, seqsFrom(anchor.First, slices.Compact(numbers)))
}

// markLiveDuplicates compares a batch with the events in the database.
func (v *view) markLiveDuplicates(ctx context.Context, b *batch) error {
	if b.liveChecked {
		return nil
	}
	suspects, probes := probesFor(v.head.LatestTime, b)
	if len(probes) == 0 {
		return nil
	}
	seqs, err := v.q.FindEvents(ctx, v.number, probes)
	if err != nil {
		return err
	}
	return v.markAmong(ctx, suspects, seqs)
}

// probesFor returns the events that could be duplicates in a log whose latest event
// has some time, and what finds the stored events that have their identities.
func probesFor(latestTime int64, batches ...*batch) (suspects []*pendingEvent, probes []sqlstore.Probe) {
	probed := map[sqlstore.Probe]bool{}
	for _, b := range batches {
		for i := range b.events {
			event := &b.events[i]
			if event.isNew || event.duplicate || event.identity.Time > latestTime {
				continue
			}
			probe := sqlstore.Probe{Time: event.identity.Time, ID: event.identity.ID, PartyFrom: event.identity.Party, PartyTo: event.identity.Party}
			if event.maybeErased {
				probe.PartyFrom, probe.PartyTo = 0, math.MaxInt32
			}
			if suspects = append(suspects, event); !probed[probe] {
				probed[probe], probes = true, append(probes, probe)
			}
		}
	}
	return suspects, probes
}

// markAmong marks the suspects that are duplicates of one of some stored events.
func (v *view) markAmong(ctx context.Context, suspects []*pendingEvent, seqs []int64) error {
	for len(seqs) > 0 && len(suspects) > 0 {
		page, err := v.open(ctx, seqs[:min(len(seqs), 4*maxPage)])
		if err != nil {
			return err
		}
		seqs = seqs[len(page):]
		whole, erased := contentsByIdentity{}, contentsByIdentity{}
		for _, stored := range page {
			if err := addCandidate(stored, whole, erased); err != nil {
				return err
			}
		}
		for _, event := range suspects {
			identity := event.identity
			identity.Party = 0
			if whole[identity] != nil || erased[identity] != nil {
				plain := event.draft.Plain()
				event.duplicate = whole[identity].Has(plain) || event.maybeErased && erased[identity].Has(plain)
			}
		}
		suspects = slices.DeleteFunc(suspects, func(event *pendingEvent) bool { return event.duplicate })
	}
	return nil
}

func addCandidate(stored storedEvent, whole, erased contentsByIdentity) error {
	if stored.err != nil {
		return stored.err
	}
	facts, err := stored.opened.Facts()
	if err != nil {
		return err
	}
	identity := index.NewIdentity(facts)
	identity.Party = 0
	switch {
	case !stored.opened.PersonErased && !stored.opened.KeyLost:
		return whole.at(identity).Add(stored.opened)
	case facts.ID.Sealed && identity.Time == index.NoTime:
		return nil // with no id and no time, nothing shows that it is the same event
	}
	return erased.at(identity).Add(stored.opened)
}

type contentsByIdentity map[index.Identity]*record.Contents

func (c contentsByIdentity) at(identity index.Identity) *record.Contents {
	contents := c[identity]
	if contents == nil {
		contents = &record.Contents{}
		c[identity] = contents
	}
	return contents
}

// unwritten holds the events that a transaction has accepted, which the database
// cannot be asked about yet.
type unwritten struct {
	// first is the first event of each identity. Nearly all have only one, and
	// their contents are never needed.
	first    map[index.Identity]*pendingEvent
	repeated contentsByIdentity
}

// add reports false for the duplicate of an event that was added before.
func (u *unwritten) add(event *pendingEvent) bool {
	switch {
	case event.isNew:
	case u.first[event.identity] == nil:
		u.first[event.identity] = event
	case u.has(event):
		return false
	default:
		u.repeated[event.identity].AddPlain(event.draft.Plain())
	}
	return true
}

// has reports whether add would refuse an event.
func (u *unwritten) has(event *pendingEvent) bool {
	first := u.first[event.identity]
	if first == nil {
		return false
	}
	if u.repeated[event.identity] == nil {
		u.repeated.at(event.identity).AddPlain(first.draft.Plain())
	}
	return u.repeated[event.identity].Has(event.draft.Plain())
}
