package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// inspect gives work one snapshot of the database and the archive's erasure notices,
// which are no newer. It trusts no cache, and works on a log that refuses reads.
func (l *Log) inspect(ctx context.Context, work func(v *view, notices []segment.ErasureNotice) error) error {
	notices, err := l.current.Load().files.ErasureNotices(ctx)
	if err != nil {
		return err
	}
	return l.store.db.Snapshot(ctx, func(q sqlstore.Queries) error {
		v := l.isolated(q)
		if err := v.load(func() (head, error) { return l.readHead(ctx, q) }); err != nil {
			return err
		}
		return work(v, notices)
	})
}

// keySurvey lists the subjects whose keys are not as they should be.
type keySurvey struct {
	lost, damaged, resurrected []string
	// undone are the erasures of the resurrected that the archive vouches for.
	undone []segment.ErasureNotice
}

// surveyKeys tries every key. The notices tell of an erasure even if the ledger has
// been put back as it was before, and the event has been pruned.
func (v *view) surveyKeys(ctx context.Context, notices []segment.ErasureNotice) (*keySurvey, error) {
	noticed := map[string]bool{}
	for _, notice := range notices {
		for _, subject := range notice.Subjects {
			noticed[subject] = notice.Seq <= v.head.Size
		}
	}
	survey := &keySurvey{}
	err := v.eachSubjectPage(ctx, func(subjects []string) error {
		keys, err := v.subjectKeys(ctx, subjects)
		if err != nil {
			return err
		}
		var erased []string
		for _, subject := range subjects {
			switch state := keys[subject]; {
			case state.Erased:
				erased = append(erased, subject)
			case noticed[subject]:
				survey.resurrected = append(survey.resurrected, subject)
			case state.Err != nil:
				survey.damaged = append(survey.damaged, subject)
			case state.Key == nil:
				survey.lost = append(survey.lost, subject)
			}
		}
		back, err := v.resurrected(ctx, erased)
		survey.resurrected = append(survey.resurrected, back...)
		return err
	})
	slices.Sort(survey.resurrected)
	for _, notice := range notices {
		if slices.ContainsFunc(notice.Subjects, func(subject string) bool {
			_, back := slices.BinarySearch(survey.resurrected, subject)
			return back
		}) {
			survey.undone = append(survey.undone, notice)
		}
	}
	return survey, err
}

// problem returns why something must not be done to the log, or nil.
func (s *keySurvey) problem(done string) error {
	advice := "nothing is " + done + " until the doctor's findings are mended"
	switch {
	case len(s.lost) > 0:
		return fmt.Errorf("%w; %s", keyProblem(s.lost[0], record.KeyState{}), advice)
	case len(s.damaged) > 0:
		return model.EventFault(0, "the key of subject %s does not unwrap; %s", s.damaged[0], advice)
	case len(s.resurrected) > 0:
		return model.EventFault(0, "subject %s was erased, and its key is back; %s", s.resurrected[0], advice)
	}
	return nil
}

// repair mends what needs no decision, and says what it did. What it cannot mend is
// left for the findings.
func (l *Log) repair(ctx context.Context) (done []string, err error) {
	if l.store.readOnly {
		return nil, model.ErrReadOnly
	}
	if _, err := l.read(ctx); err != nil {
		return nil, err
	}
	// Only a signed notice is trusted to say whose keys must go.
	var survey *keySurvey
	var lost []lostLate
	var queued int64
	err = l.inspect(ctx, func(v *view, notices []segment.ErasureNotice) (err error) {
		if survey, err = v.surveyKeys(ctx, notices); err == nil {
			lost, err = v.findLostLate(ctx, notices)
		}
		if err == nil {
			queued, _, err = v.q.CountQueued(ctx, l.number)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range survey.undone {
		if err := l.change(ctx, func(t *logTx) error { return t.destroy(ctx, &notice, false) }); err != nil {
			return done, err
		}
		done = append(done, fmt.Sprintf("destroyed again the keys and aliases that event %d erased", notice.Seq))
	}
	if len(lost) > 0 {
		if err := l.change(ctx, func(t *logTx) error { return t.putBackLate(ctx, lost) }); err != nil {
			return done, err
		}
		done = append(done, fmt.Sprintf("put back the late hashes of erasures: %d", len(lost)))
	}
	var mended bool
	err = l.change(ctx, func(t *logTx) (err error) {
		if mended, err = t.mendHolds(ctx); err != nil {
			return err
		}
		return t.tx.RetryWaiting(ctx, t.number)
	})
	if err != nil {
		return done, err
	} else if mended {
		done = append(done, "made the table of holds anew from its events")
	}
	pending, err := l.store.db.PendingErasures(ctx, l.number)
	if err != nil {
		return done, err
	}
	if len(pending) > 0 && l.finishErasures(ctx) == nil {
		done = append(done, fmt.Sprintf("finished pending erasures: %d", len(pending)))
	}
	if queued > 0 && l.drain(ctx) == nil {
		done = append(done, "drained the inbox")
	}
	_ = l.catchUpAll(ctx, true)
	receipts, _ := l.runWaiting(ctx)
	if receipts = slices.DeleteFunc(receipts, func(r model.Receipt) bool { return r.ErasedAt.IsZero() }); len(receipts) > 0 {
		done = append(done, fmt.Sprintf("ran erasures that were waiting: %d", len(receipts)))
	}
	_ = l.sendNotices(ctx)
	return done, nil
}
