package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
)

// erasureData is the data of an erasure event, whose targets are the subjects.
type erasureData struct {
	LateUntil time.Time `json:"late_until,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// Request is the event that asked for an erasure that had to wait.
	Request int64 `json:"request,omitempty"`
	// Spared, in a request, are the subjects that its own lead to and that it leaves out.
	Spared []string `json:"spared,omitempty"`
}

// erasure is one call's wish to end some subjects.
type erasure struct {
	ownEvent[erasureData]
	who model.Who
	// exact is set if who is subject ids that stand for no others.
	exact bool
	// forced is set for an erasure that has been done before, which nothing may stop.
	forced bool
	// spared are those of the request that the erasure fulfils.
	spared  []string
	sharing sharing

	// notice is set once the keys are destroyed, and receipt in any case.
	notice  *segment.ErasureNotice
	receipt model.Receipt
}

// Erase erases a person.
func (l *Log) Erase(ctx context.Context, who model.Who, reason string) (model.Receipt, error) {
	return l.destroyKeys(ctx, &erasure{Action: model.ActionErased, Data: erasureData{Reason: reason}, who: who})
}

// AcknowledgeLoss gives up keys that are lost or damaged.
func (l *Log) AcknowledgeLoss(ctx context.Context, subjects []string, reason string) (model.Receipt, error) {
	return l.destroyKeys(ctx, &erasure{
		Action: model.ActionLossAcknowledged, Data: erasureData{Reason: reason},
		who: model.Who{Names: subjects}, exact: true,
	})
}

// destroyKeys is the one way in which a subject ends.
func (l *Log) destroyKeys(ctx context.Context, e *erasure) (model.Receipt, error) {
	if err := checkReason(e.Data.Reason); err != nil {
		return model.Receipt{}, err
	}
	if err := l.drain(ctx); err != nil {
		return model.Receipt{}, err
	}
	request := l.takeOnce(ctx)
	if !l.store.readOnly && !isInsideUpdate(ctx) {
		l.prepareErasure(ctx, e)
	}
	err := l.change(ctx, func(t *logTx) error {
		if err := t.erase(ctx, e); err != nil {
			return err
		}
		return t.remember(ctx, request, e.receipt)
	})
	if err != nil {
		return model.Receipt{}, err
	}
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	if e.notice != nil {
		e.receipt = l.finishReceipt(ctx, e.receipt, l.finishErasures(ctx))
	}
	return l.signReceipt(ctx, e.receipt), nil
}

// prepareErasure does, before the lock, what takes longer the more events a person has.
// What fails here fails again under the lock.
func (l *Log) prepareErasure(ctx context.Context, e *erasure) {
	if slices.ContainsFunc(l.store.projectors, func(p *projector) bool { return p.Teardown != nil }) {
		_ = l.catchUpAll(ctx, false)
	}
	var person model.Person
	v, err := l.read(ctx)
	if err == nil {
		person, err = v.personToErase(ctx, e)
	}
	if e.Data.Reason != "" && (err != nil || l.mayHoldDisplayName(ctx, person.Subjects, e.Data.Reason)) {
		e.reason = draft.ReasonDiscarded
	}
	if err == nil {
		_, _ = v.holdsOn(ctx, idsOf(person.Subjects), &e.sharing)
	}
}

// erase sets the receipt, which is an earlier one if all the subjects are erased already.
func (t *logTx) erase(ctx context.Context, e *erasure) error {
	if err := t.drainAll(ctx); err != nil {
		return err
	}
	person, err := t.personToErase(ctx, e)
	if err != nil {
		return err
	}
	if err := checkCertain(person); err != nil {
		return err
	}
	erased := slices.DeleteFunc(slices.Clone(person.Subjects), func(subject model.Subject) bool { return !isErased(subject) })
	subjects := slices.DeleteFunc(person.Subjects, isErased)
	if e.notice, err = t.confirmErased(ctx, idsOf(erased)); err != nil {
		return err
	}
	if len(subjects) > 0 {
		if holdsAlias(subjects, e.Data.Reason) {
			e.reason = draft.ReasonDiscarded
		}
		if err := t.eraseOrWait(ctx, e, subjects); err != nil {
			return err
		}
	}
	if e.notice != nil {
		e.receipt = t.receipt(e.notice)
	}
	if err := t.tx.InsertDoubts(ctx, t.number, person.Doubtful, e.receipt.Seq, t.now.UnixMicro()); err != nil {
		return err
	}
	doubts, err := t.q.Doubts(ctx, t.number)
	for _, doubt := range doubts {
		if doubt.Seq == e.receipt.Seq || doubt.Seq == e.Data.Request {
			e.receipt.Doubtful = append(e.receipt.Doubtful, doubt.Subject)
		}
	}
	return err
}

func (t *logTx) eraseOrWait(ctx context.Context, e *erasure, subjects []model.Subject) (err error) {
	notice := &segment.ErasureNotice{ErasedAt: t.now, LateUntil: t.now, Cause: segment.Causes[e.Action], Subjects: idsOf(subjects)}
	e.notice, e.Targets = nil, subjectParties(notice.Subjects)
	switch notice.Cause {
	case segment.CauseErasure:
		if waits, err := t.waitIfNeeded(ctx, e, notice.Subjects); waits || err != nil {
			return err
		}
		notice.LateUntil = t.now.Add(time.Duration(t.head.retention().LateWindow))
	case segment.CauseExpiry:
		notice.LateUntil = time.Time{}
	}
	for _, subject := range subjects {
		if notice.Cause == segment.CauseLoss && subject.State == model.SubjectLive {
			return model.Invalidf("the key of subject %s is not lost", subject.ID)
		}
	}
	e.Data.LateUntil = notice.LateUntil
	if notice.Seq, err = t.appendOwn(ctx, e.ownEvent); err != nil {
		return err
	}
	e.notice = notice
	return t.end(ctx, notice, subjects)
}

// maxEnded is the most subjects that one event ends, when nobody has named them.
const maxEnded = 5000

// endByID ends subjects that have not ended yet, whatever stands in the way.
func (t *logTx) endByID(ctx context.Context, action string, ids []string) error {
	for some := range slices.Chunk(ids, maxEnded) {
		subjects, err := t.subjectsByID(ctx, some)
		if subjects = slices.DeleteFunc(subjects, isErased); err == nil && len(subjects) > 0 {
			err = t.eraseOrWait(ctx, &erasure{Action: action, forced: true}, subjects)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isErased(subject model.Subject) bool { return subject.State == model.SubjectErased }
