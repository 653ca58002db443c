package engine

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/segment"
)

// ownEvent is one of Lethe's own events.
type ownEvent[Data any] struct {
	Action  string          `json:"action"`
	Time    time.Time       `json:"time"`
	Actor   json.RawMessage `json:"actor,omitempty"`
	Targets []ownParty      `json:"targets,omitempty"`
	Data    Data            `json:"data"`

	reason        draft.Reason
	prunesThrough int64
}

type ownParty struct {
	Type    string `json:"type"`
	Subject string `json:"subject,omitempty"`
	// ID, in place of Subject, makes the subject one of the event's people.
	ID string `json:"id,omitempty"`
}

func subjectParties(subjects []string) []ownParty {
	parties := make([]ownParty, len(subjects))
	for i, subject := range subjects {
		parties[i] = ownParty{Type: "user", Subject: subject}
	}
	return parties
}

func targetsOf(event *segment.Event) (subjects []string) {
	for _, target := range event.Facts.Targets {
		subjects = append(subjects, strings.Clone(target.Subject))
	}
	return subjects
}

// appendOwn appends one of Lethe's own events, and returns its sequence number. A
// projection that fails on it stalls, and does not stop it.
func (t *logTx) appendOwn[Data any](ctx context.Context, event ownEvent[Data]) (seq int64, err error) {
	// A prune may run as a role that cannot look a person up.
	if event.Time = t.now; event.prunesThrough == 0 {
		if event.Actor, err = draft.EncodeParty(callerOf(ctx)); err != nil {
			return 0, err
		}
	}
	text, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	d, err := draft.Own(text, event.reason)
	if err != nil {
		return 0, err
	}
	b := t.store.newBatch([]*draft.Draft{d})
	b.events[0].prunesThrough = event.prunesThrough
	if err := t.check(ctx, b); err != nil {
		return 0, err
	}
	if err := t.appendRegardless(b); err != nil {
		return 0, err
	}
	_, err = t.catchUpProjections(ctx)
	return t.next.tree.Size(), err
}
