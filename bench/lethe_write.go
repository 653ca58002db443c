package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/lethe/lethe"
)

const (
	logName   = "default"
	bulkBatch = 8192
)

func (t *trial) withLog(ctx context.Context, use func(*lethe.Log) error) error {
	return t.withStore(ctx, nil, func(_ *lethe.Store, log *lethe.Log) error { return use(log) })
}

func (t *trial) withStore(ctx context.Context, projections []lethe.Projection, use func(*lethe.Store, *lethe.Log) error) (err error) {
	store, err := lethe.Open(ctx, lethe.Options{Dir: t.Dir, Database: t.Database, Projections: projections})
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
	var durable progress
	err := t.withLog(ctx, func(log *lethe.Log) error {
		return t.measure(t.Events, func() error { return appendFile(ctx, log, t.Input, &durable) })
	})
	if err != nil {
		return err
	}
	t.result.LastOverFirst, t.result.LastOverFastest = durable.lastTenth()
	return t.checkStored(ctx)
}

func appendFile(ctx context.Context, log *lethe.Log, path string, durable *progress) error {
	durable.reached(0)
	bulk, sent := log.Bulk(), 0
	batch := make([]lethe.Draft, 0, bulkBatch)
	send := func() error {
		err := bulk.Append(ctx, batch...)
		durable.reached(max(sent-bulkBatch, 0)) // The last two batches may be under way.
		sent += len(batch)
		batch = batch[:0]
		return err
	}
	err := eachEvent(path, func(event []byte) error {
		draft, err := lethe.ParseEvent(event)
		if err != nil {
			return err
		}
		if batch = append(batch, draft); len(batch) == bulkBatch {
			return send()
		}
		return nil
	})
	if err == nil && len(batch) > 0 {
		err = send()
	}
	if err != nil {
		return err
	}
	_, err = bulk.Wait(ctx)
	durable.reached(sent)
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
	path, err := filepath.Abs(t.Command)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, path, "import", "--json", "--data", t.Dir, "--log", logName, t.Input)
	// No variable and no lethe.yaml may lead the command to a real store.
	command.Dir, command.Env = t.Dir, []string{"TMPDIR=" + os.TempDir()}
	command.Stderr = os.Stderr
	var output []byte
	err = t.measure(t.Events, func() (err error) {
		output, err = command.Output()
		return err
	})
	if err != nil {
		return err
	}
	t.result.PeakMiB = peakMiB(command.ProcessState.SysUsage().(*syscall.Rusage))

	var imported struct{ Appended int64 }
	if err := json.Unmarshal(output, &imported); err != nil {
		return err
	}
	return errors.Join(checkCount("imported events", imported.Appended, t.Events), t.checkStored(ctx))
}
