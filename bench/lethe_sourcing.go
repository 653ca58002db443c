package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

func sourcingRows() []row {
	rebuild := row{name: "rebuild", work: "Rebuild of one projection", events: 100_000,
		lethe: side{name: "Lethe Rebuild", prepare: fillActivities(false), run: rebuildActors}}
	writers := row{name: "projected", work: "32 writers with one projection", events: 100_000,
		lethe: side{name: "Lethe Append x32, projected", run: appendActivities(32)}}
	rows := []row{
		rebuild.on("SQLite", "", false), rebuild.beside(plainInsert(1), timesPeer(10)), rebuild.atTenTimes(),
		writers.on("SQLite", "", false), writers.beside(plainInsert(32), timesPeer(1)), writers.atTenTimes(),
	}
	for _, both := range []row{
		{name: "appendtx", work: "One writer with AppendTx and one projection", events: 10_000,
			lethe: side{name: "Lethe AppendTx", run: appendInTransactions}},
		{name: "stream", work: "One actor's stream, in events a second", events: 100_000,
			lethe: side{name: "Lethe ReadStream", prepare: fillActivities(true), run: readStreams}},
		{name: "doctor", work: "Doctor, in subjects a second", events: 100_000,
			lethe: side{name: "Lethe Doctor", prepare: fillActivities(false), run: doctor}},
	} {
		rows = append(rows, both.on("SQLite", "", false), both.on("PostgreSQL", "-pg", true))
	}
	return rows
}

// beside is the row on PostgreSQL, with a peer.
func (r row) beside(peer side, goal target) row {
	r = r.on("PostgreSQL", "-pg", true)
	r.peers, r.targets = []side{peer}, []target{goal}
	return r
}

// atTenTimes is the row on PostgreSQL with ten times the events, beside itself.
func (r row) atTenTimes() row {
	r = r.on("PostgreSQL", "-memory-pg", true)
	smaller := r.lethe
	smaller.tenth = true
	r.events, r.peers, r.targets = 10*r.events, []side{smaller}, []target{flatMemory(1.25)}
	r.work += ", for its memory"
	return r
}

func streamOf(actor string) string { return "actor/" + actor }

func fillActivities(onStreams bool) func(context.Context, *trial) error {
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

func appendActivities(writers int) func(context.Context, *trial) error {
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

// doctor is counted in subjects, because it tries each one's key.
func doctor(ctx context.Context, t *trial) error {
	eventsOf, err := eventsByActor(t.Input)
	if err != nil {
		return err
	}
	return t.withActors(ctx, func(_ *lethe.Store, log *lethe.Log) error {
		return t.measure(len(eventsOf), func() error {
			health, err := log.Doctor(ctx, lethe.DoctorOptions{})
			if err != nil {
				return err
			}
			if !health.OK {
				return fmt.Errorf("the log is not healthy: %v", health.Findings)
			}
			return checkCount("events that doctor saw", health.Events, t.Events)
		})
	})
}
