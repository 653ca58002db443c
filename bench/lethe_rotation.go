package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/masterkey"
)

func rotationRows() []row {
	both := row{
		name: "rotate", work: "Rotation of the master key beside a writer, in keys a second", events: 100_000,
		lethe:   side{name: "Lethe RotateMasterKey", prepare: fillWithPeople, run: rotate},
		targets: []target{rotatesIn(100_000, 30*time.Second)},
	}
	return []row{both.on("SQLite", "", false), both.on("PostgreSQL", "-pg", true)}
}

func rotatesIn(keys float64, limit time.Duration) target {
	return func(lethe measurement, _ *measurement) (string, bool) {
		took := time.Duration(keys / lethe.Rate * float64(time.Second))
		return fmt.Sprintf("%s for %.0f keys, and the longest append took %.0f ms; the target is under %s",
			took.Round(100*time.Millisecond), keys, lethe.LongestAppendMs, limit), took < limit
	}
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
	return t.withStore(ctx, nil, func(store *lethe.Store, _ *lethe.Log) error {
		// The writer has a store of its own, and must find the new key as a replica does.
		return t.withLog(ctx, func(log *lethe.Log) error {
			var ended atomic.Bool
			var longest time.Duration
			written := make(chan error)
			go func() {
				var err error
				for i := t.Events; err == nil && !ended.Load(); i++ {
					start := time.Now()
					_, err = log.Append(ctx, newPersonsEvent(i))
					longest = max(longest, time.Since(start))
				}
				written <- err
			}()
			var rotated lethe.Rotated
			err := t.measure(t.Events, func() (err error) {
				rotated, err = store.RotateMasterKey(ctx, lethe.RotateOptions{To: masterkey.File(path), Location: path})
				return err
			})
			ended.Store(true)
			if err := errors.Join(err, <-written); err != nil {
				return err
			}
			t.result.LongestAppendMs = longest.Seconds() * 1000
			if report, err := log.Verify(ctx, lethe.VerifyOptions{}); err != nil || !report.OK {
				return errors.Join(errors.New("the log does not verify after the rotation"), err)
			}
			// Those of the writer's people who came before the new key are rewrapped too.
			return checkCount("rewrapped keys", min(rotated.Keys, int64(t.Events)), t.Events)
		})
	})
}
