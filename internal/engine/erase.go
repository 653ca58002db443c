package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lethe/lethe/internal/mention"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

const maxReasonBytes = 4096

// erasureData is the data of an erasure event, whose targets are the subjects.
type erasureData struct {
	LateUntil time.Time `json:"late_until"`
	Reason    string    `json:"reason,omitempty"`
}

// Erase erases a person.
func (l *Log) Erase(ctx context.Context, who model.Who, reason string) (model.Receipt, error) {
	return l.destroyKeys(ctx, model.ActionErased, who, reason)
}

// AcknowledgeLoss gives up keys that are lost or damaged.
func (l *Log) AcknowledgeLoss(ctx context.Context, subjects []string, reason string) (model.Receipt, error) {
	return l.destroyKeys(ctx, model.ActionLossAcknowledged, model.Who{Names: subjects}, reason)
}

// destroyKeys is the one way in which a subject ends.
func (l *Log) destroyKeys(ctx context.Context, action string, who model.Who, reason string) (model.Receipt, error) {
	if len(reason) > maxReasonBytes || !utf8.ValidString(reason) {
		return model.Receipt{}, model.Invalidf("a reason is text of at most 4,096 bytes")
	}
	if err := l.drain(ctx); err != nil {
		return model.Receipt{}, err
	}
	request := l.takeOnce(ctx)
	event := ownEvent[erasureData]{Action: action, Data: erasureData{Reason: reason}}
	event.discardReason = reason != "" && !l.store.readOnly && l.mayHoldDisplayName(ctx, who, reason)
	var notice *segment.ErasureNotice
	err := l.change(ctx, func(t *logTx) (err error) {
		if notice, err = t.erase(ctx, who, event); err != nil {
			return err
		}
		receipt := l.receipt(ctx, notice, nil)
		receipt.State = model.ReceiptPending
		return remember(ctx, t, request, receipt)
	})
	if err != nil {
		return model.Receipt{}, err
	}
	// The keys are gone. What follows should end in a receipt even if the caller has
	// stopped waiting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	return l.receipt(ctx, notice, l.finishErasures(ctx)), nil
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
			if !names[party.Name] && !model.IsPlaceholder(party.Name) {
				names[strings.Clone(party.Name)] = true
			}
		}
	})
	reason = mention.Readable(reason)
	for name := range names {
		name = mention.Name(name)
		for _, word := range append(mention.Words(name), name) {
			if utf8.RuneCountInString(word) > 1 && mention.HasName(reason, word) {
				return true
			}
		}
	}
	return err != nil
}

// erase returns the notice of the erasure, which is an earlier one if all the
// subjects are erased already.
func (t *logTx) erase(ctx context.Context, who model.Who, event ownEvent[erasureData]) (*segment.ErasureNotice, error) {
	if err := t.drainAll(ctx); err != nil {
		return nil, err
	}
	person, err := t.person(ctx, who)
	if err != nil {
		return nil, err
	}
	if person.Ambiguity != "" {
		for i := range person.Subjects {
			person.Subjects[i].Aliases = nil
		}
		return nil, &model.AmbiguousError{Ambiguity: person.Ambiguity, Subjects: person.Subjects}
	}
	notice := &segment.ErasureNotice{ErasedAt: t.now, LateUntil: t.now, Cause: segment.Causes[event.Action]}
	if notice.Cause == segment.CauseErasure {
		notice.LateUntil = t.now.Add(time.Duration(t.head.retention().LateWindow))
	}
	var erased []string
	lateHashes := map[string]bool{}
	reason := mention.Readable(event.Data.Reason)
	for _, subject := range person.Subjects {
		if subject.State == model.SubjectErased {
			erased = append(erased, subject.ID)
			continue
		}
		if notice.Cause == segment.CauseLoss && subject.State == model.SubjectLive {
			return nil, model.Invalidf("the key of subject %s is not lost", subject.ID)
		}
		notice.Subjects, event.Targets = append(notice.Subjects, subject.ID), append(event.Targets, ownParty{"user", subject.ID})
		for _, alias := range subject.Aliases {
			lateHashes[seal.LateHash(t.keys.late, alias)] = true
			event.discardReason = event.discardReason || mention.HasName(reason, mention.Name(alias.Value))
		}
	}
	if earlier, err := t.confirmErased(ctx, erased); err != nil || len(notice.Subjects) == 0 {
		return earlier, err
	}
	event.Data.LateUntil = notice.LateUntil
	if notice.Seq, err = appendOwn(ctx, t, event); err != nil {
		return nil, err
	}
	if notice.Cause == segment.CauseErasure {
		if err := t.tx.InsertLate(ctx, t.number, erasureRow(notice), slices.Sorted(maps.Keys(lateHashes))); err != nil {
			return nil, err
		}
	}
	return notice, t.destroy(ctx, notice, true)
}

func erasureRow(notice *segment.ErasureNotice) sqlstore.Erasure {
	return sqlstore.Erasure{Seq: notice.Seq, ErasedAt: notice.ErasedAt.UnixMicro(), LateUntil: notice.LateUntil.UnixMicro()}
}

// destroy redacts the projections, destroys the keys and aliases, and adds the
// subjects to the ledger. It can be done again, for keys that have come back.
func (t *logTx) destroy(ctx context.Context, notice *segment.ErasureNotice, firstTime bool) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	declarations, err := t.q.Declarations(ctx)
	if err != nil {
		return err
	}
	for _, declaration := range declarations {
		if declaration.Follows(t.name) {
			if err := t.tx.Redact(ctx, declaration, notice.Subjects); err != nil {
				return err
			}
		}
	}
	if firstTime {
		aliases, err := t.q.AliasesOf(ctx, t.number, notice.Subjects)
		if err != nil {
			return err
		}
		t.next.AliasSum -= t.newTagger().aliasSum(aliases...)
	}
	if err := t.tx.InsertErasure(ctx, t.number, erasureRow(notice), notice.Cause, notice.Subjects); err != nil {
		return err
	}
	if err := t.tx.DestroySubjects(ctx, t.number, notice.Subjects); err != nil {
		return err
	}
	t.next.Token = newToken()
	if notice.Cause == segment.CauseLoss {
		// Aliases may have been lost along with the keys.
		t.next.AliasSum, err = t.sumAliases(ctx)
	}
	return err
}

// confirmErased does not take the ledger's word for an erasure: it reads the event,
// and destroys again whatever has come back. It returns the latest notice.
func (t *logTx) confirmErased(ctx context.Context, subjects []string) (latest *segment.ErasureNotice, err error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	entries, err := t.q.LedgerOf(ctx, t.number, subjects)
	if err != nil {
		return nil, err
	}
	back, err := t.resurrected(ctx, subjects)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b sqlstore.LedgerEntry) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, entry := range entries {
		if latest == nil || latest.Seq != entry.Seq {
			if latest, err = t.erasureAt(ctx, entry.Seq); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(latest.Subjects, entry.Subject) {
			return nil, model.EventFault(entry.Seq, "the ledger says that it erased subject %s, and it did not", entry.Subject)
		}
		if slices.Contains(back, entry.Subject) {
			if err := t.destroy(ctx, latest, false); err != nil {
				return nil, err
			}
		}
	}
	return latest, nil
}
