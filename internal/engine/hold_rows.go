package engine

import (
	"context"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
)

func holdRows(id string, seq int64, subjects []string) []sqlstore.Hold {
	rows := []sqlstore.Hold{{ID: id, Seq: seq}}
	if len(subjects) > 0 {
		rows = rows[:0]
	}
	for _, subject := range subjects {
		rows = append(rows, sqlstore.Hold{ID: id, Subject: subject, Seq: seq})
	}
	return rows
}

func (t *logTx) insertHold(ctx context.Context, rows []sqlstore.Hold) error {
	t.next.HoldSum += t.newTagger().holdSum(rows)
	return t.tx.InsertHolds(ctx, t.number, rows)
}

func (t *logTx) deleteHold(ctx context.Context, id string) error {
	rows, err := t.checkedHolds(ctx)
	if err != nil {
		return err
	}
	t.next.HoldSum -= t.newTagger().holdSum(slices.DeleteFunc(rows, func(row sqlstore.Hold) bool { return row.ID != id }))
	return t.tx.DeleteHold(ctx, t.number, id)
}

// checkedHolds comes before whatever a hold would forbid. Without it, a row that was taken
// out and put back would lift its hold and leave no trace.
func (t *logTx) checkedHolds(ctx context.Context) ([]sqlstore.Hold, error) {
	rows, err := t.q.Holds(ctx, t.number)
	if err == nil && t.newTagger().holdSum(rows) != t.next.HoldSum {
		return nil, model.EventFault(0, "the table of holds was changed outside Lethe; `lethe doctor --repair` puts it back")
	}
	return rows, err
}

// holdsOfHistory returns, by id, the rows of the holds that stand by the events that were not given up.
func (t *logTx) holdsOfHistory(ctx context.Context) (map[string][]sqlstore.Hold, error) {
	history := newStanding()
	err := t.eachNoticed(ctx, history.see)
	return history.holds, err
}

// mendHolds makes a changed table anew from the events, if that gives the head's sum.
func (t *logTx) mendHolds(ctx context.Context) (mended bool, err error) {
	stored, err := t.q.Holds(ctx, t.number)
	if err != nil || t.newTagger().holdSum(stored) == t.head.HoldSum {
		return false, err
	}
	history, err := t.holdsOfHistory(ctx)
	var rows []sqlstore.Hold
	for _, hold := range history {
		rows = append(rows, hold...)
	}
	if err != nil || t.newTagger().holdSum(rows) != t.head.HoldSum {
		return false, err
	}
	for _, row := range stored {
		if err := t.tx.DeleteHold(ctx, t.number, row.ID); err != nil {
			return false, err
		}
	}
	return true, t.tx.InsertHolds(ctx, t.number, rows)
}
