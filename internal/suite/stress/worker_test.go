package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lethe/lethe"
)

const visitAction = "page.visited"

// longAgo makes every visit old enough to prune, and late for anyone who is erased.
var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

var errGivenUp = errors.New("given up")

type worker struct {
	replica
	facts  *facts
	random *rand.Rand
	number uint64
	// step counts its writes, and made its events.
	step, made int
}

// visit has the person's id as its outcome, which stays in the clear, so that a
// redacted visit still says whose it was.
func visit(id, person string) lethe.Event {
	return lethe.Event{
		ID: id, Action: visitAction, Time: longAgo, Outcome: outcomeOf(person),
		Actor: &lethe.Party{ID: "id-" + person, Name: nameOf(person), Email: "mail-" + person + "@example.org"},
	}
}

func outcomeOf(person string) string { return "of-" + person }
func nameOf(person string) string    { return "Guest " + person }

// person changes with the step, so that writers keep meeting the same new people at
// about the same time.
func (w *worker) person() string { return fmt.Sprintf("p%d", w.step+w.random.IntN(3)) }

func (w *worker) visits() []lethe.Event {
	events := make([]lethe.Event, 1+w.random.IntN(4))
	for i := range events {
		w.made++
		events[i] = visit(fmt.Sprintf("w%d-%d", w.number, w.made), w.person())
	}
	return events
}

func (w *worker) write(ctx context.Context) error {
	writes := []func(context.Context) error{w.append, w.append, w.appendShared, w.appendStream, w.update, w.appendTx}
	if w.random.IntN(20) == 0 {
		return w.erase(ctx)
	}
	return writes[w.random.IntN(len(writes))](ctx)
}

func (w *worker) append(ctx context.Context) error {
	events := w.visits()
	_, err := w.log.Append(ctx, events...)
	return w.facts.acknowledge("Append", events, err)
}

// appendShared appends an event that other writers may append too.
func (w *worker) appendShared(ctx context.Context) error {
	event := visit(fmt.Sprintf("shared-%d", w.step/4), fmt.Sprintf("p%d", w.step/4*4))
	_, err := w.log.Append(ctx, event)
	return w.facts.acknowledge("a repeated Append", []lethe.Event{event}, err)
}

func (w *worker) appendStream(ctx context.Context) error {
	stream, events := fmt.Sprintf("room/%d", w.random.IntN(2)), w.visits()
	var version int64
	for event, err := range w.log.ReadStream(ctx, stream, 0) {
		if err != nil {
			return fmt.Errorf("ReadStream: %w", err)
		}
		version = event.StreamVersion
	}
	appended, err := w.log.AppendStream(ctx, stream, version, events...)
	if conflict, ok := errors.AsType[*lethe.ConflictError](err); ok && conflict.Actual > version {
		return nil
	}
	if err == nil && appended.StreamVersion != version+int64(len(events)) {
		return fmt.Errorf("%d events took a stream from version %d to %d", len(events), version, appended.StreamVersion)
	}
	return w.facts.acknowledge("AppendStream", events, err)
}

func (w *worker) update(ctx context.Context) error {
	events, giveUp := w.visits(), w.random.IntN(3) == 0
	err := w.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		appended, err := tx.Append(ctx, events...)
		if err != nil {
			return err
		}
		var projected int64
		if err := tx.QueryRowContext(ctx, `SELECT max(seq) FROM visits`).Scan(&projected); err != nil {
			return err
		}
		if projected != appended.LastSeq {
			return fmt.Errorf("the projection is at event %d of %d", projected, appended.LastSeq)
		}
		if giveUp {
			return errGivenUp
		}
		return nil
	})
	if errors.Is(err, errGivenUp) {
		return nil
	}
	return w.facts.acknowledge("Update", events, err)
}

func (w *worker) appendTx(ctx context.Context) error {
	events, giveUp := w.visits(), w.random.IntN(3) == 0
	tx, err := w.store.DB().BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := w.log.AppendTx(ctx, tx, events...); err != nil || giveUp {
		return errors.Join(err, tx.Rollback())
	}
	return w.facts.acknowledge("AppendTx", events, tx.Commit())
}

// erase appends first, so that the person is known unless someone has erased them.
func (w *worker) erase(ctx context.Context) error {
	person := w.person()
	event := visit("before-erasing-"+person, person)
	_, err := w.log.Append(ctx, event)
	if err := w.facts.acknowledge("Append", []lethe.Event{event}, err); err != nil {
		return err
	}
	w.facts.beginErasure(person)
	_, err = w.log.Erase(ctx, lethe.Who{Names: []string{event.Actor.ID}}, "")
	if err != nil && !errors.Is(err, lethe.ErrUnknownPerson) {
		return fmt.Errorf("Erase: %w", err)
	}
	w.facts.endErasure(person)
	return nil
}

// keepUp takes each chore in turn, until done is closed.
func (w *worker) keepUp(ctx context.Context, done <-chan struct{}) error {
	chores := []func(context.Context) error{
		w.prune, w.search, w.rebuild, w.search,
		func(ctx context.Context) error { return checkHealth(ctx, w.log) },
	}
	for turn := w.random.IntN(len(chores)); ; turn++ {
		select {
		case <-done:
			return nil
		default:
		}
		if err := chores[turn%len(chores)](ctx); err != nil {
			return err
		}
	}
}

func (w *worker) prune(ctx context.Context) error {
	if _, err := w.log.Checkpoint(ctx); err != nil {
		return fmt.Errorf("Checkpoint: %w", err)
	}
	if _, err := w.log.Prune(ctx, lethe.PruneOptions{}); err != nil {
		return fmt.Errorf("Prune: %w", err)
	}
	return nil
}

func (w *worker) rebuild(ctx context.Context) error {
	if _, err := w.log.Rebuild(ctx, lethe.RebuildOptions{}); err != nil {
		return fmt.Errorf("Rebuild: %w", err)
	}
	return nil
}

func (w *worker) search(ctx context.Context) error {
	_, err := readAll(ctx, w.log, w.facts, w.random.IntN(2) == 0)
	return err
}
