package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/masterkey"
)

func rotationRows() []row {
	both := row{
		name: "rotate", work: "Rotation of the master key beside a writer, in keys a second", events: 100_000,
		lethe:   side{name: "Lethe RotateMasterKey", prepare: fillWithPeople, run: rotate},
		targets: []target{under(30, "s for 100,000 keys", func(m measurement) float64 { return 100_000 / m.Rate })},
	}
	return onBoth(both)
}

func newPersonsEvent(number int) lethe.Event {
	return lethe.Event{Action: "user.signed_in", Actor: &lethe.Party{ID: fmt.Sprint("u_", number), Email: fmt.Sprintf("u%d@example.org", number)}}
}

// fillWithPeople gives each event a person, and so a key and two aliases, of its own.
func fillWithPeople(ctx context.Context, t *trial) error {
	return t.withLog(ctx, func(log *lethe.Log) (err error) {
		var batch []lethe.Event
		for i := 0; err == nil && i < t.Events; i++ {
			if batch = append(batch, newPersonsEvent(i)); len(batch) == bulkBatch || i == t.Events-1 {
				_, err = log.Append(ctx, batch...)
				batch = batch[:0]
			}
		}
		return err
	})
}

func rotate(ctx context.Context, t *trial) error {
	path := filepath.Join(t.Dir, "next.key")
	return t.withStore(ctx, lethe.Options{}, func(store *lethe.Store, _ *lethe.Log) error {
		// The writer has a store of its own, and must find the new key as a replica does.
		return t.withLog(ctx, func(log *lethe.Log) error {
			var rotated lethe.Rotated
			err := t.besideWriter(0, func(number int) error {
				_, err := log.Append(ctx, newPersonsEvent(t.Events+number))
				return err
			}, func() error {
				return t.measure(t.Events, func() (err error) {
					rotated, err = store.RotateMasterKey(ctx, lethe.RotateOptions{To: masterkey.File(path), Location: path})
					return err
				})
			})
			if err != nil {
				return err
			}
			if report, err := log.Verify(ctx, lethe.VerifyOptions{}); err != nil || !report.OK {
				return errors.Join(errors.New("the log does not verify after the rotation"), err)
			}
			// Those of the writer's people who came before the new key are rewrapped too.
			return checkCount("rewrapped keys", min(rotated.Keys, int64(t.Events)), t.Events)
		})
	})
}
