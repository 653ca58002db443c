package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

// waitIfNeeded runs the teardowns. If a hold is in the way, or a teardown is not at hand,
// it records the request in place of the erasure.
func (t *logTx) waitIfNeeded(ctx context.Context, e *erasure, subjects []string) (waits bool, err error) {
	if e.forced {
		_, err := t.tearDown(ctx, subjects, false)
		return false, err
	}
	held, err := t.checkedHeld(ctx)
	if err != nil {
		return false, err
	}
	holds, err := t.holdsInTheWay(ctx, held, subjects, &e.sharing, t.rows)
	if err != nil {
		return false, err
	}
	lacking, err := t.tearDown(ctx, subjects, len(holds) > 0)
	if err != nil || len(holds) == 0 && lacking == "" {
		return false, err
	}
	if e.receipt = t.waitingReceipt(subjects, model.ReceiptHeld, "the release of hold "+strings.Join(holds, ", ")); len(holds) == 0 {
		e.receipt = t.waitingReceipt(subjects, model.ReceiptPending, fmt.Sprintf("a process in which projection %q is current, to run its teardown", lacking))
	}
	rows, err := t.q.Waiting(ctx, t.number)
	if err != nil {
		return true, err
	}
	if rows = slices.DeleteFunc(rows, func(row sqlstore.Waiting) bool { return !slices.Contains(subjects, row.Subject) }); len(rows) == len(subjects) && rows[0].Seq == rows[len(rows)-1].Seq {
		e.receipt.Seq = rows[0].Seq // it has been asked for before
	} else {
		request := e.ownEvent
		request.Action = model.ActionErasureRequested
		reached, err := t.reach(ctx, subjects, nil)
		if err != nil {
			return true, err
		}
		request.Data.Spared = slices.DeleteFunc(reached.subjects(), func(id string) bool { return slices.Contains(subjects, id) })
		if e.receipt.Seq, err = t.appendOwn(ctx, request); err != nil {
			return true, err
		}
	}
	return true, t.tx.SaveWaiting(ctx, t.number, subjects, e.receipt.Seq, lacking == "")
}

// waitingReceipt is that of an erasure that has destroyed nothing yet.
func (l *Log) waitingReceipt(subjects []string, state model.ReceiptState, awaited string) model.Receipt {
	return model.Receipt{State: state, Log: l.name, Subjects: subjects, Waiting: awaited, OutOfReach: slices.Clone(outOfReach)}
}

// tearDown runs every teardown, or none if it returns a projection whose own is needed
// and cannot run here.
func (t *logTx) tearDown(ctx context.Context, subjects []string, held bool) (lacking string, err error) {
	followers, err := t.followers(ctx)
	if followers = slices.DeleteFunc(followers, func(f follower) bool { return !f.Teardown }); err != nil || len(followers) == 0 {
		return "", err
	}
	if _, err := t.catchUpProjections(ctx); err != nil {
		return "", err
	}
	var ready []*projector
	for _, f := range followers {
		c := t.cursorOf(f.Name)
		if c != nil {
			f.cursor = c.Cursor
		}
		// Only a projection that has had every event can say that it does not know them.
		needed := f.cursor.Seq < t.next.tree.Size()
		if c != nil && !needed {
			ready = append(ready, c.projector)
		} else if !needed {
			var known []string
			known, err = t.q.SubjectsWithRows(ctx, f.Declaration, subjects)
			needed = len(known) > 0
		}
		if needed || err != nil {
			return f.Name, err
		}
	}
	for _, p := range ready {
		if err := t.lend(ctx, func(ctx context.Context, u *Update) error {
			return p.Teardown(ctx, t.store.lend(u), slices.Clone(subjects), held)
		}); err != nil {
			return "", fmt.Errorf("the teardown of projection %q failed, so nothing was erased: %w", p.Name, err)
		}
	}
	return "", nil
}

// WaitingErasures lists the subjects whose erasure waits.
func (l *Log) WaitingErasures(ctx context.Context) (subjects []string, err error) {
	v, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := v.q.Waiting(ctx, l.number)
	for _, row := range rows {
		subjects = append(subjects, row.Subject)
	}
	return subjects, err
}

// runWaiting tries the erasures that wait, unless they are known to be held.
func (l *Log) runWaiting(ctx context.Context) (receipts []model.Receipt, failures error) {
	rows, err := l.store.db.Waiting(ctx, l.number)
	if err != nil {
		return nil, err
	}
	for rows = slices.DeleteFunc(rows, func(row sqlstore.Waiting) bool { return row.Held }); len(rows) > 0; {
		var subjects []string
		seq := rows[0].Seq
		for ; len(rows) > 0 && rows[0].Seq == seq; rows = rows[1:] {
			subjects = append(subjects, rows[0].Subject)
		}
		receipt, err := l.runRequest(ctx, seq, subjects)
		if err != nil {
			receipt = l.waitingReceipt(subjects, model.ReceiptPending, "another try, which any process that writes to the log makes")
			receipt.Seq, failures = seq, errors.Join(failures, err)
		}
		receipts = append(receipts, receipt)
	}
	return receipts, failures
}

// runRequest does not take the table's word for a request: it reads the event.
func (l *Log) runRequest(ctx context.Context, seq int64, subjects []string) (model.Receipt, error) {
	v, err := l.read(ctx)
	if err != nil {
		return model.Receipt{}, err
	}
	event, err := v.ownEventAt(ctx, seq)
	if err != nil {
		return model.Receipt{}, err
	}
	named := targetsOf(event)
	if event.Facts.Action != model.ActionErasureRequested || slices.ContainsFunc(subjects, func(id string) bool { return !slices.Contains(named, id) }) {
		return model.Receipt{}, model.EventFault(seq, "it is listed as the request for an erasure, and is not")
	}
	// The caller of the moment, if there is one, did not ask for this.
	ctx = context.WithValue(context.WithValue(ctx, callerKey{}, nil), onceKey{}, nil)
	e := &erasure{Action: model.ActionErased, Data: erasureData{Request: seq}, who: model.Who{Names: subjects}, exact: true}
	for _, spared := range gjson.Get(event.Facts.Data, "spared").Array() {
		e.spared = append(e.spared, spared.Str)
	}
	return l.destroyKeys(ctx, e)
}

// personToErase follows the person of a request that has waited, as a hold follows them,
// to the subjects that they have gained since. Those that may be someone else's are doubtful.
func (v *view) personToErase(ctx context.Context, e *erasure) (model.Person, error) {
	if e.Data.Request == 0 {
		return v.person(ctx, e.who, e.exact)
	}
	without := map[string]bool{}
	for _, subject := range e.spared {
		without[subject] = true
	}
	reached, err := v.reach(ctx, e.who.Names, without)
	if err != nil {
		return model.Person{}, err
	}
	certain, err := v.certainlyTheirs(ctx, reached, e.who.Names, without)
	if err != nil {
		return model.Person{}, err
	}
	person, err := v.person(ctx, model.Who{Names: certain.subjects()}, true)
	person.Doubtful = certain.doubtful
	return person, err
}

func (c *checkup) checkWaiting(ctx context.Context) error {
	rows, err := c.q.Waiting(ctx, c.number)
	if err != nil {
		return err
	}
	waiting := map[bool][]string{}
	for _, row := range rows {
		waiting[row.Held] = append(waiting[row.Held], row.Subject)
	}
	c.findSubjects(model.SeverityInfo, "erasure_held", c.command("hold list"), "subjects whose erasure waits for a hold", waiting[true])
	c.findSubjects(model.SeverityWarning, "erasure_waiting", "from the application that has the projections: "+c.command("doctor --repair"),
		"subjects who can still be read, because their erasure waits for a projection's teardown", waiting[false])
	doubts, err := c.q.Doubts(ctx, c.number)
	if err != nil {
		return err
	}
	var doubtful []string
	for _, doubt := range doubts {
		doubtful = append(doubtful, doubt.Subject)
	}
	c.findSubjects(model.SeverityWarning, "doubtful_subjects", "look with "+c.command("subject show SUBJECT")+", and erase those that were the user's",
		"subjects that shared an address with a deleted user, and were left because they may be someone else's", doubtful)
	unsent, err := c.q.Unsent(ctx, c.number)
	if len(unsent) > 0 {
		c.find(model.SeverityWarning, "notice_unsent", c.command("doctor --repair"), "holds, revocations and the like that a restore could undo, because the archive lacks their notice: %d", len(unsent))
	}
	return err
}
