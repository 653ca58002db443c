package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/sqlstore"
)

const maxReasonBytes = 4096

// erasureData is the data of an erasure event, whose targets are the subjects.
type erasureData struct {
	LateUntil time.Time `json:"late_until"`
	Reason    string    `json:"reason,omitempty"`
}

// Erase is the one way in which a person is erased.
func (l *Log) Erase(ctx context.Context, who model.Who, reason string) (model.Receipt, error) {
	if len(reason) > maxReasonBytes || !utf8.ValidString(reason) {
		return model.Receipt{}, model.Invalidf("a reason is text of at most 4,096 bytes")
	}
	namesPerson := reason != "" && !l.store.readOnly && l.mayHoldDisplayName(ctx, who, reason)
	var seq int64
	err := l.change(ctx, func(t *logTx) (err error) {
		seq, err = t.erase(ctx, who, reason, namesPerson)
		return err
	})
	if err != nil {
		return model.Receipt{}, err
	}
	// The person is erased. What follows should end in a receipt even if the
	// caller has stopped waiting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	unfinished := l.finishErasures(ctx)
	return l.receipt(ctx, seq, unfinished)
}

// mayHoldDisplayName reports whether a reason holds a word of any name that the
// person's events give them. Such a reason would outlive the erasure that it
// explains. If the events cannot be read, it errs on the side of the person.
func (l *Log) mayHoldDisplayName(ctx context.Context, who model.Who, reason string) bool {
	v, err := l.read(ctx)
	if err != nil {
		return true
	}
	person, err := v.person(ctx, who)
	if err != nil {
		return true
	}
	names := map[string]bool{}
	err = l.eachEventOf(ctx, person.Subjects, func(_ *model.StoredEvent, actor, targets []model.Party) {
		for _, party := range append(actor, targets...) {
			if !names[party.Name] && !draft.IsPlaceholder(party.Name) {
				names[strings.Clone(party.Name)] = true
			}
		}
	})
	reason = mention.Readable(reason)
	for name := range names {
		name = mention.Fold(name)
		for _, word := range append(mention.Words(name), name) {
			if utf8.RuneCountInString(word) > 1 && mention.HasName(reason, word) {
				return true
			}
		}
	}
	return err != nil
}

// erase returns the sequence number of the erasure event, which is an earlier one
// if all the subjects are erased already.
func (t *logTx) erase(ctx context.Context, who model.Who, reason string, namesPerson bool) (int64, error) {
	person, err := t.person(ctx, who)
	if err != nil {
		return 0, err
	}
	if person.Ambiguity != "" {
		for i := range person.Subjects {
			person.Subjects[i].Aliases = nil
		}
		return 0, &model.AmbiguousError{Ambiguity: person.Ambiguity, Subjects: person.Subjects}
	}
	until := t.now.Add(time.Duration(t.head.retention().LateWindow)).Truncate(time.Microsecond)
	event := ownEvent[erasureData]{Action: model.ActionErased, Data: erasureData{until, reason}, discardReason: namesPerson}
	var all, subjects []string
	lateHashes := map[string]bool{}
	readable := mention.Readable(reason)
	for _, subject := range person.Subjects {
		if all = append(all, subject.ID); subject.State == model.SubjectErased {
			continue
		}
		subjects, event.Targets = append(subjects, subject.ID), append(event.Targets, ownParty{"user", subject.ID})
		for _, alias := range subject.Aliases {
			lateHashes[seal.LateHash(t.keys.late, alias)] = true
			event.discardReason = event.discardReason || mention.HasName(readable, mention.Fold(alias.Value))
		}
	}
	if len(subjects) == 0 {
		return t.lastErasureOf(ctx, all)
	}

	seq, err := appendOwn(ctx, t, event)
	if err != nil {
		return 0, err
	}
	if err := t.flush(ctx); err != nil {
		return 0, err
	}
	erasure := sqlstore.Erasure{Seq: seq, ErasedAt: t.now.UnixMicro(), LateUntil: until.UnixMicro()}
	if err := t.tx.InsertErasure(ctx, t.number, erasure, subjects); err != nil {
		return 0, err
	}
	if err := t.tx.InsertLate(ctx, t.number, erasure, slices.Sorted(maps.Keys(lateHashes))); err != nil {
		return 0, err
	}
	t.next.Token = newToken()
	return seq, t.tx.DestroySubjects(ctx, t.number, subjects)
}

func (v *view) lastErasureOf(ctx context.Context, subjects []string) (seq int64, err error) {
	entries, err := v.q.LedgerOf(ctx, v.number, subjects)
	for _, entry := range entries {
		seq = max(seq, entry.Seq)
	}
	return seq, err
}
