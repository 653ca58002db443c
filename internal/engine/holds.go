package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/query"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
)

// holdData is the data of the events that place and release a hold. The targets of the
// first are the subjects.
type holdData struct {
	ID     string `json:"hold"`
	Reason string `json:"reason,omitempty"`
}

func holdIDOf(event *segment.Event) string {
	return strings.Clone(gjson.Get(event.Facts.Data, "hold").Str)
}

// PlaceHold holds a person, or with no names the log. A name that may be several people
// holds them all.
func (l *Log) PlaceHold(ctx context.Context, who model.Who, reason string) (hold model.Hold, err error) {
	if strings.TrimSpace(reason) == "" {
		return hold, model.Invalidf("a hold needs a reason")
	}
	if len(who.Names) == 0 && who.Source != nil {
		return hold, model.Invalidf("a source needs a name; a hold with neither is on the whole log")
	}
	if err := checkReason(reason); err != nil {
		return hold, err
	}
	request := l.takeOnce(ctx)
	err = l.change(ctx, func(t *logTx) error {
		if err := t.drainAll(ctx); err != nil {
			return err
		}
		var subjects []string
		if len(who.Names) > 0 {
			person, err := t.person(ctx, who, false)
			if err != nil {
				return err
			}
			live := slices.DeleteFunc(person.Subjects, func(s model.Subject) bool { return s.State == model.SubjectErased })
			if subjects = append(idsOf(live), person.Doubtful...); len(subjects) == 0 {
				return model.Invalidf("the person has been erased, so there is nothing to hold")
			}
		}
		if hold, err = t.placeHold(ctx, t.store.newID(), subjects, reason); err != nil {
			return err
		}
		return t.remember(ctx, request, hold)
	})
	return hold, err
}

func (t *logTx) placeHold(ctx context.Context, id string, subjects []string, reason string) (hold model.Hold, err error) {
	slices.Sort(subjects)
	hold = model.Hold{ID: id, PlacedAt: t.now, Subjects: subjects}
	// The reason is the person's too, and so goes when they are erased at last.
	event := ownEvent[holdData]{Action: model.ActionHoldPlaced, Data: holdData{id, reason}, reason: draft.ReasonOfAll}
	keys, err := t.subjectKeys(ctx, subjects)
	if err != nil {
		return hold, err
	}
	event.Targets = subjectParties(subjects)
	for i, subject := range subjects {
		if keys[subject].Key != nil {
			event.Targets[i] = ownParty{Type: "user", ID: subject}
		}
	}
	if hold.Seq, err = t.appendOwn(ctx, event); err != nil {
		return hold, err
	}
	return hold, t.insertHold(ctx, holdRows(id, hold.Seq, subjects))
}

// holds returns those that stand, with their events.
func (v *view) holds(ctx context.Context) (holds []model.Hold, events []*segment.Event, err error) {
	rows, err := v.q.Holds(ctx, v.number)
	for _, row := range slices.CompactFunc(rows, func(a, b sqlstore.Hold) bool { return a.ID == b.ID }) {
		if row.Seq > v.head.Size {
			break // placed since the head was read
		}
		event, err := v.ownEventAt(ctx, row.Seq)
		if err != nil {
			return nil, nil, err
		}
		if event.Facts.Action != model.ActionHoldPlaced || holdIDOf(event) != row.ID {
			return nil, nil, model.EventFault(row.Seq, "it is listed as placing hold %s, and does not", row.ID)
		}
		holds = append(holds, model.Hold{ID: row.ID, Seq: row.Seq, PlacedAt: event.Facts.Time.UTC(), Subjects: targetsOf(event)})
		events = append(events, event)
	}
	return holds, events, err
}

// Holds lists the holds that stand, oldest first.
func (l *Log) Holds(ctx context.Context) ([]model.HoldWithReason, error) {
	v, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	holds, events, err := v.holds(ctx)
	listed := make([]model.HoldWithReason, len(holds))
	for i := 0; err == nil && i < len(holds); i++ {
		listed[i].Hold = holds[i]
		listed[i].Reason, err = v.reasonOf(ctx, events[i])
	}
	return listed, err
}

func (v *view) reasonOf(ctx context.Context, event *segment.Event) (string, error) {
	keys, err := v.subjectKeys(ctx, event.AppendOwners(nil))
	if err != nil {
		return "", err
	}
	opened, err := event.Open(keys)
	if err != nil {
		return "", faultOf(event.Seq, err)
	}
	text, err := opened.JSON()
	return gjson.GetBytes(text, "data.reason").Str, faultOf(event.Seq, err)
}

// ReleaseHold releases a hold, and runs the erasures that waited.
func (l *Log) ReleaseHold(ctx context.Context, id string) (released model.Released, err error) {
	normal := query.Pseudonym(id)
	if normal == nil {
		return released, model.Invalidf("a hold's id is a ULID of 26 letters and digits")
	}
	request := l.takeOnce(ctx)
	err = l.change(ctx, func(t *logTx) error {
		holds, _, err := t.holds(ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(holds, func(hold model.Hold) bool { return hold.ID == normal[0] })
		if at < 0 {
			return model.ErrNoHold
		}
		released = model.Released{Hold: holds[at], Erasures: []model.Receipt{}}
		if err := t.releaseHold(ctx, released.ID); err != nil {
			return err
		}
		return t.remember(ctx, request, released)
	})
	if err != nil {
		return model.Released{}, err
	}
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	receipts, _ := l.runWaiting(ctx) // the hold is released, and a receipt says what still waits
	released.Erasures = append(released.Erasures, receipts...)
	return released, nil
}

func (t *logTx) releaseHold(ctx context.Context, id string) error {
	if _, err := t.appendOwn(ctx, ownEvent[holdData]{Action: model.ActionHoldReleased, Data: holdData{ID: id}}); err != nil {
		return err
	}
	return t.deleteHold(ctx, id)
}
