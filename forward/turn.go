package forward

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// turnPeriod is how long a sender goes on with a backlog before it reads the settings again.
const turnPeriod = 10 * time.Second

// alwaysSent are the actions that no filter holds back: erasures, and word of a gap.
var alwaysSent = []string{"lethe.erased", "lethe.erasure_requested", "lethe.recovered", "lethe.destination.missed"}

func (s Settings) takes(action string) bool {
	return len(s.Actions) == 0 || slices.Contains(alwaysSent, action) || slices.ContainsFunc(s.Actions, func(pattern string) bool {
		start, isPrefix := strings.CutSuffix(pattern, "*")
		return action == pattern || isPrefix && strings.HasPrefix(action, start)
	})
}

// turn is one sender's time with a destination.
type turn struct {
	*lease
	log      *lethe.Log
	receiver receiver
	// batch waits to be sent, and has so many bytes. read is the last event looked at.
	batch []lethe.StoredEvent
	bytes int
	read  int64
	// current is a size of the log up to which every erasure has reached the batch.
	current int64
}

func (l *lease) send(ctx context.Context, logName string) (err error) {
	if !l.isSound {
		return &failure{text: progressChanged}
	}
	t := &turn{lease: l, read: l.Sent}
	if t.log, err = l.store.Log(ctx, logName); err != nil {
		return err
	}
	// The whole backlog is searched first: what a recovery took back comes before its event.
	if found, err := t.has(ctx, "action:lethe.recovered", max(l.confirmed, l.Sent)); err != nil {
		return err
	} else if found {
		return t.stop(ctx, Restored)
	}
	w, err := l.unwrap(ctx, t.log)
	if err != nil {
		return cmp.Or(l.keep(ctx), err) // a change destroys the secret
	}
	if t.receiver, err = l.receiverOf(l.row, w); err != nil {
		return err
	}
	defer t.receiver.close()
	err = t.follow(ctx)
	if refused, ok := errors.AsType[*failure](err); ok && refused.isGone {
		return cmp.Or(t.stop(ctx, Gone), err)
	}
	return err
}

// has reports whether an event after some number matches a query. A damaged one does not: the
// sender stops there when it has sent those before.
func (t *turn) has(ctx context.Context, query string, after int64) (bool, error) {
	for event, err := range t.log.Search(ctx, lethe.Query{Text: query, After: after, Pseudonyms: true}) {
		if err == nil || event.Seq == 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// follow keeps nothing for a retry, which so reads what has been erased meanwhile as erased.
func (t *turn) follow(ctx context.Context) error {
	info, err := t.log.Info(ctx)
	if err != nil {
		return err
	}
	t.current = info.Events
	end := t.store.Now().Add(turnPeriod)
	for event, err := range t.log.Search(ctx, lethe.Query{After: t.Sent, OldestFirst: true, Pseudonyms: !t.Personal}) {
		if err != nil {
			return cmp.Or(t.flush(ctx), err)
		}
		if err := t.add(ctx, event); err != nil {
			return err
		}
		if t.store.Now().After(end) {
			break
		}
	}
	return t.flush(ctx)
}

func (t *turn) add(ctx context.Context, event lethe.StoredEvent) error {
	if event.Seq > t.read+1 {
		if err := t.passOver(ctx, event.Seq-1); err != nil {
			return err
		}
	}
	if t.takes(event.Action) {
		t.batch, t.bytes = append(t.batch, event), t.bytes+len(event.JSON)
	}
	if t.read = event.Seq; len(t.batch) == 0 || t.bytes >= t.receiver.batchBytes() {
		return t.flush(ctx)
	}
	return nil
}

func (t *turn) flush(ctx context.Context) error {
	if len(t.batch) > 0 {
		if err := t.deliver(ctx); err != nil {
			return err
		}
		t.batch, t.bytes, t.DeliveredAt = t.batch[:0], 0, t.store.Now()
	}
	if t.read > t.Sent {
		t.Sent, t.Failures, t.RetryAt = t.read, 0, time.Time{}
	}
	return nil
}

func (t *turn) deliver(ctx context.Context) error {
	if err := t.beforeDisclosure(ctx); err != nil {
		return err
	}
	if err := t.keep(ctx); err != nil {
		return err
	}
	<-t.workers
	defer func() { t.workers <- struct{}{} }()
	return t.receiver.send(ctx, t.batch)
}

// passOver moves past events that the search no longer has, because they have expired.
func (t *turn) passOver(ctx context.Context, last int64) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.note(ctx, "missed", noted{First: t.Sent + 1, Last: last}, func() { t.Missed, t.Sent, t.read = t.Missed+last-t.Sent, last, last })
}

func (t *turn) stop(ctx context.Context, state State) error {
	t.options.Logger.Warn("forwarding stopped", "log", t.log.Name(), "destination", t.ID, "state", string(state))
	return t.note(ctx, "stopped", noted{State: state}, func() { t.State = state })
}

// noted is the data of a sender's own events.
type noted struct {
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	State State `json:"state,omitempty"`
}

// note makes a change to the row together with its event, or makes neither.
func (t *turn) note(ctx context.Context, deed string, data noted, change func()) error {
	before := t.row
	change()
	err := t.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		if err := t.save(ctx, tx); err != nil {
			return err
		}
		return record(ctx, tx, deed, t.Destination, data)
	})
	if err != nil {
		t.row = before
	}
	return err
}
