package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// standing is what a history says should be in force at its end.
type standing struct {
	holds map[string][]sqlstore.Hold
	// waiting has each subject's latest request.
	waiting map[string]int64
	// noticed are the leaves of the events that need a notice.
	noticed map[int64]tree.Hash
}

func newStanding() standing {
	return standing{map[string][]sqlstore.Hold{}, map[string]int64{}, map[int64]tree.Hash{}}
}

func (s standing) see(event *segment.Event) {
	if model.IsNoticed(event.Facts.Action) {
		s.noticed[event.Seq] = event.Leaf
	}
	switch event.Facts.Action {
	case model.ActionHoldPlaced:
		s.holds[holdIDOf(event)] = holdRows(holdIDOf(event), event.Seq, targetsOf(event))
	case model.ActionHoldReleased:
		delete(s.holds, holdIDOf(event))
	case model.ActionErasureRequested:
		for _, subject := range targetsOf(event) {
			s.waiting[subject] = event.Seq
		}
	}
}

// checkStanding compares the tables of holds and of erasures that wait with the events.
// A missing row would lift a hold, or cancel an erasure.
func (c *verification) checkStanding(ctx context.Context) error {
	if c.unread {
		return nil
	}
	holds, err := c.q.Holds(ctx, c.number)
	if err != nil {
		return err
	}
	stored := map[string][]sqlstore.Hold{}
	for _, row := range holds {
		stored[row.ID] = append(stored[row.ID], row)
	}
	if !maps.EqualFunc(stored, c.standing.holds, slices.Equal) {
		c.audit.Fault(model.EventFault(0, "the table of holds does not match the events that placed and released them"))
	}
	rows, err := c.q.Waiting(ctx, c.number)
	if err != nil {
		return err
	}
	waiting := map[string]int64{}
	for _, row := range rows {
		waiting[row.Subject] = row.Seq
	}
	if len(holds) == 0 && slices.ContainsFunc(rows, func(row sqlstore.Waiting) bool { return row.Held }) {
		c.audit.Fault(model.EventFault(0, "an erasure is marked as waiting for a hold, and none stands"))
	}
	for _, notice := range c.erasures {
		for _, subject := range notice.Subjects {
			delete(c.standing.waiting, subject)
		}
	}
	if !maps.Equal(waiting, c.standing.waiting) {
		c.audit.Fault(model.EventFault(0, "the table of erasures that wait does not match the events that requested them"))
	}
	return c.checkEventNotices(ctx)
}

func (c *verification) checkEventNotices(ctx context.Context) error {
	unsent, err := c.q.Unsent(ctx, c.number)
	if err != nil {
		return err
	}
	for _, seq := range slices.Sorted(maps.Keys(c.standing.noticed)) {
		if slices.Contains(unsent, seq) {
			continue
		}
		if err := c.audit.CheckEventNotice(ctx, seq, c.standing.noticed[seq]); err != nil {
			return err
		}
	}
	return nil
}
