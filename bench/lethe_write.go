package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe"
)

const (
	logName   = "default"
	bulkBatch = 4096
)

func (t *trial) withLog(ctx context.Context, use func(*lethe.Log) error) error {
	return t.withStore(ctx, lethe.Options{}, func(_ *lethe.Store, log *lethe.Log) error { return use(log) })
}

func (t *trial) withStore(ctx context.Context, options lethe.Options, use func(*lethe.Store, *lethe.Log) error) (err error) {
	options.Dir, options.Database = t.Dir, t.Database
	store, err := lethe.Open(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	log, err := store.CreateLog(ctx, logName)
	if err != nil {
		return err
	}
	return use(store, log)
}

// checkStored opens the store again, so that it counts what was really kept.
func (t *trial) checkStored(ctx context.Context) error {
	return t.withLog(ctx, func(log *lethe.Log) error {
		info, err := log.Info(ctx)
		if err != nil {
			return err
		}
		return checkCount("events in the log", info.Events, t.Events)
	})
}

func bulkSide() side { return side{name: "Lethe Bulk", run: appendInBulk} }

func appendInBulk(ctx context.Context, t *trial) error {
	err := t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(t.Events, func() error { return appendFile(ctx, log, t.Input) })
	})
	if err != nil {
		return err
	}
	return t.checkStored(ctx)
}

func appendFile(ctx context.Context, log *lethe.Log, path string) error {
	return appendAll(ctx, log, bulkBatch, func(add func([]byte) error) error { return eachEvent(path, add) })
}

// appendAll sends the events that each gives in batches of a size, and waits until they are durable.
func appendAll(ctx context.Context, log *lethe.Log, size int, each func(add func(event []byte) error) error) error {
	bulk, batch := log.Bulk(), make([]lethe.Draft, 0, size)
	err := each(func(event []byte) error {
		draft, err := lethe.ParseEvent(event)
		if err != nil {
			return err
		}
		if batch = append(batch, draft); len(batch) == size {
			err, batch = bulk.Append(ctx, batch...), batch[:0]
		}
		return err
	})
	if err == nil && len(batch) > 0 {
		err = bulk.Append(ctx, batch...)
	}
	if err == nil {
		_, err = bulk.Wait(ctx)
	}
	return err
}

// appendFrom has each writer wait for one event to be durable before its next.
func appendFrom(writers int) side {
	return side{name: fmt.Sprintf("Lethe Append x%d", writers), run: func(ctx context.Context, t *trial) error {
		err := t.withLog(ctx, func(log *lethe.Log) error {
			return t.measureWriters(ctx, writers, func(ctx context.Context, _ int, event []byte) error {
				draft, err := lethe.ParseEvent(event)
				if err != nil {
					return err
				}
				_, err = log.AppendDrafts(ctx, draft)
				return err
			})
		})
		if err != nil {
			return err
		}
		return t.checkStored(ctx)
	}}
}

func importFile(ctx context.Context, t *trial) error {
	if t.Profile != "" {
		return errors.New("the command runs in another process, which -cpuprofile cannot see")
	}
	var appended int64
	var peak float64
	err := t.measure(t.Events, func() (err error) {
		appended, peak, err = t.runCommand(ctx, field("appended"), "import", t.Input)
		return err
	})
	if t.result.PeakMiB = peak; err != nil {
		return err
	}
	return errors.Join(checkCount("imported events", appended, t.Events), t.checkStored(ctx))
}
