package main

import (
	"context"
	"errors"

	"github.com/lethe/lethe"
)

func projectedRow(targets ...target) row {
	return row{name: "projected", work: "32 writers with one projection", events: 100_000, targets: targets,
		lethe: side{name: "Lethe Append x32, projected", run: appendActivities(32)}}
}

func rebuildRow(targets ...target) row {
	return row{name: "rebuild", work: "Rebuild of one projection", events: 100_000, targets: targets,
		lethe: side{name: "Lethe Rebuild", prepare: fillActivities(false), run: rebuildActors}}
}

func sourcingRows() []row {
	long := projectedRow(flatMemory(projectedRow().lethe.on(postgres).withTenth()))
	long.name, long.work, long.events = "projected-memory", "The memory of "+long.work, 10*long.events
	return append([]row{projectedRow().on(sqlite), long.on(postgres)}, onBoth(
		row{name: "appendtx", work: "One writer with AppendTx and one projection", events: 10_000,
			lethe: side{name: "Lethe AppendTx", run: appendInTransactions}},
		row{name: "stream", work: "One actor's stream, in events a second", events: 100_000,
			lethe: side{name: "Lethe ReadStream", prepare: fillActivities(true), run: readStreams}},
	)...)
}

func streamOf(actor string) string { return "actor/" + actor }

func fillActivities(onStreams bool) step {
	return func(ctx context.Context, t *trial) error {
		return t.withActors(ctx, func(_ *lethe.Store, log *lethe.Log) error {
			var batch []lethe.Event
			left := t.Events
			return eachEvent(t.Input, func(line []byte) error {
				event, err := activityOf(line)
				if err != nil {
					return err
				}
				if onStreams {
					event.Stream = streamOf(actorOf(line))
				}
				batch = append(batch, event)
				if left--; left == 0 || len(batch) == bulkBatch {
					_, err = log.Append(ctx, batch...)
					batch = batch[:0]
				}
				return err
			})
		})
	}
}

func rebuildActors(ctx context.Context, t *trial) error {
	return t.withActors(ctx, func(_ *lethe.Store, log *lethe.Log) error {
		return t.measure(t.Events, func() error {
			rebuilt, err := log.Rebuild(ctx, lethe.RebuildOptions{})
			if err != nil {
				return err
			}
			return checkCount("replayed events", rebuilt.Events, t.Events)
		})
	})
}

func appendActivities(writers int) step {
	return func(ctx context.Context, t *trial) error {
		return t.withActors(ctx, func(_ *lethe.Store, log *lethe.Log) error {
			return t.measureWriters(ctx, writers, func(ctx context.Context, _ int, line []byte) error {
				event, err := activityOf(line)
				if err != nil {
					return err
				}
				_, err = log.Append(ctx, event)
				return err
			})
		})
	}
}

// appendInTransactions keeps the clock running until the inbox is empty.
func appendInTransactions(ctx context.Context, t *trial) error {
	return t.withActors(ctx, func(store *lethe.Store, log *lethe.Log) error {
		appendOne := func(line []byte) error {
			event, err := activityOf(line)
			if err != nil {
				return err
			}
			tx, err := store.DB().BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			if err := log.AppendTx(ctx, tx, event); err != nil {
				return errors.Join(err, tx.Rollback())
			}
			return tx.Commit()
		}
		return t.measure(t.Events, func() error {
			if err := eachEvent(t.Input, appendOne); err != nil {
				return err
			}
			return log.CatchUp(ctx)
		})
	})
}

// readStreams reads and decodes the stream of each busy actor in turn.
func readStreams(ctx context.Context, t *trial) error {
	eventsOf, err := eventsByActor(t.Input)
	if err != nil {
		return err
	}
	want := 0
	for actor := range busyActors {
		want += eventsOf[actorID(actor)]
	}
	return t.withActors(ctx, func(_ *lethe.Store, log *lethe.Log) error {
		return t.measure(want, func() error {
			var read int64
			for actor := range busyActors {
				for event, err := range log.ReadStream(ctx, streamOf(actorID(actor)), 0) {
					if err != nil {
						return err
					}
					if _, err := activityRecorded.Decode(event); err != nil {
						return err
					}
					read++
				}
			}
			return checkCount("events on the streams", read, want)
		})
	})
}
