package harness

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

var errGivenUp = errors.New("given up")

func (w *worker) newID() string {
	w.made++
	return fmt.Sprintf("w%d-%d", w.number, w.made)
}

// label changes with the step, so that workers keep meeting the same new people at about
// the same time.
func (w *worker) label(step int) string { return fmt.Sprintf("p%d-%d", w.round, step) }
func (w *worker) someone() string       { return w.label(w.step/2 + w.random.IntN(3)) }

func (w *worker) visits() []lethe.Event {
	events := make([]lethe.Event, 1+w.random.IntN(4))
	for i := range events {
		events[i] = Visit(w.newID(), w.someone())
	}
	return events
}

func (w *worker) store(ctx context.Context, events ...lethe.Event) error {
	return w.model.append(events, func() error { return w.client.Append(ctx, MainLog, events...) })
}

func (w *worker) append(ctx context.Context) error { return w.store(ctx, w.visits()...) }

// appendAgain appends an event that other workers may append too.
func (w *worker) appendAgain(ctx context.Context) error {
	label := w.label(w.step / 8 * 4)
	return w.storeAgain(ctx, Visit("shared-"+label, label))
}

func (w *worker) storeAgain(ctx context.Context, events ...lethe.Event) error {
	return w.model.appendAgain(events, func() error { return w.client.Append(ctx, MainLog, events...) })
}

func (w *worker) appendStream(ctx context.Context) error {
	stream, events := fmt.Sprintf("room/%d", w.random.IntN(2)), w.visits()
	for i := range events {
		events[i].Stream = stream
	}
	version, err := w.replica.Log.LoadStream(ctx, stream)
	if err != nil {
		return err
	}
	var appended lethe.Appended
	err = w.model.append(events, func() (err error) {
		appended, err = w.replica.Log.AppendStream(ctx, stream, version, events...)
		return err
	})
	if conflict, ok := errors.AsType[*lethe.ConflictError](err); ok && conflict.Actual > version {
		return nil
	}
	if err == nil && appended.StreamVersion != version+int64(len(events)) {
		return brokenf("%d events took a stream from version %d to %d", len(events), version, appended.StreamVersion)
	}
	return err
}

// appendOrGiveUp has a transaction end with errGivenUp now and then.
func (w *worker) appendOrGiveUp(transact func(events []lethe.Event, end error) error) error {
	events, end := w.visits(), []error{nil, nil, errGivenUp}[w.random.IntN(3)]
	if err := w.model.append(events, func() error { return transact(events, end) }); !errors.Is(err, errGivenUp) {
		return err
	}
	return nil
}

func (w *worker) update(ctx context.Context) error {
	return w.appendOrGiveUp(func(events []lethe.Event, end error) error {
		return w.replica.Log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
			appended, err := tx.Append(ctx, events...)
			projected := appended.LastSeq
			if err == nil && !w.config.WithoutProjection {
				err = tx.QueryRowContext(ctx, `SELECT max(seq) FROM visits`).Scan(&projected)
			}
			if err != nil {
				return err
			}
			if projected != appended.LastSeq {
				return brokenf("the projection is at event %d of %d", projected, appended.LastSeq)
			}
			return end
		})
	})
}

func (w *worker) appendTx(ctx context.Context) error {
	return w.appendOrGiveUp(func(events []lethe.Event, end error) error {
		// A transaction that its context ends is rolled back in the background.
		tx, err := w.replica.Store.DB().BeginTx(context.WithoutCancel(ctx), nil)
		if err != nil {
			return err
		}
		if err := errors.Join(w.replica.Log.AppendTx(ctx, tx, events...), end); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		if err := tx.Commit(); err != nil {
			return &lethe.UnknownCommitError{Err: err}
		}
		return nil
	})
}

// erase appends first, so that the person is known unless someone has erased them.
func (w *worker) erase(ctx context.Context) error {
	label := w.someone()
	if err := w.storeAgain(ctx, Visit("before-erasing-"+label, label)); err != nil {
		return err
	}
	return w.model.erase(person(label), func() error { return w.client.Erase(ctx, person(label).alias()) })
}

// hold takes a new person through a hold, an erasure that waits for it, and its release.
func (w *worker) hold(ctx context.Context) error {
	label, log := "held-"+w.newID(), w.replica.Log
	who := lethe.Who{Names: []string{person(label).alias()}}
	if err := w.store(ctx, Visit(w.newID(), label)); err != nil {
		return err
	}
	hold, err := log.PlaceHold(ctx, who, "a dispute")
	if err != nil {
		return err
	}
	w.model.with(func() { w.model.holds[hold.ID], w.model.erasures[person(label)] = true, unknown })
	if receipt, err := log.Erase(ctx, who, ""); err != nil {
		return err
	} else if receipt.State != "held" {
		return brokenf("an erasure under a hold is %s", receipt.State)
	}
	w.model.with(func() { delete(w.model.holds, hold.ID) })
	_, err = log.ReleaseHold(ctx, hold.ID)
	return err
}

func (w *worker) prune(ctx context.Context) error { return w.client.Prune(ctx, MainLog) }

func (w *worker) expire(ctx context.Context) error {
	events := []lethe.Event{Visit(w.newID(), "brief-"+w.newID()), Visit(w.newID(), "brief")}
	events[0].Context = []byte(`{"ip":"203.0.113.7"}`)
	if err := w.client.Append(ctx, ExpiringLog, events...); err != nil {
		return err
	}
	return w.client.Prune(ctx, ExpiringLog)
}

// rotate goes on with a rotation that has failed, or else begins the next.
func (w *worker) rotate(ctx context.Context) error {
	if !w.rotation.TryLock() {
		return nil
	}
	defer w.rotation.Unlock()
	w.rotating.Store(true)
	if err := w.client.Rotate(ctx, w.config.MasterKey(int(w.key.Load())+1)); err != nil {
		return err
	}
	w.key.Add(1)
	w.rotating.Store(false)
	return nil
}

func (w *worker) search(ctx context.Context) error {
	_, err := w.model.read(ctx, w.client, w.random.IntN(2) == 0)
	return err
}

// inspect must pass at any moment: work under way raises no false alarm.
func (w *worker) inspect(ctx context.Context) error {
	signed, err := w.replica.Log.Checkpoint(ctx)
	if err != nil {
		return err
	}
	w.model.with(func() { w.model.checkpoint = signed })
	if err := w.verify(ctx, w.replica.Log); err != nil {
		return err
	}
	return examine(ctx, w.replica.Log, false)
}
