package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A plan is what one run of the program measures.
type plan struct {
	rows    []row
	rounds  int
	command string
	profile string
}

type resultKey struct {
	side   string
	events int
}

// results holds one measurement a round.
type results map[resultKey][]measurement

func (p plan) run(ctx context.Context) (_ results, err error) {
	dir, err := os.MkdirTemp("", "lethe-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	input := func(events int) string { return filepath.Join(dir, fmt.Sprintf("%d.ndjson", events)) }
	for _, row := range p.rows {
		if row.lethe.postgres {
			if err := checkPostgres(ctx); err != nil {
				return nil, fmt.Errorf("row %s: %w", row.name, err)
			}
		}
		for _, side := range row.sides() {
			if err := writeEvents(input(row.eventsOf(side)), row.eventsOf(side)); err != nil && !errors.Is(err, fs.ErrExist) {
				return nil, err
			}
		}
	}

	all := results{}
	for round := range p.rounds {
		for _, row := range p.rows {
			for _, side := range row.sides() {
				key := resultKey{side.name, row.eventsOf(side)}
				if len(all[key]) > round {
					continue
				}
				got, err := runTrial(ctx, side, trial{
					Side: side.name, Input: input(key.events), Events: key.events,
					Dir: filepath.Join(dir, "store"), Command: p.command, Profile: p.profile,
				})
				if err != nil {
					return nil, fmt.Errorf("%s: %w", side.name, err)
				}
				all[key] = append(all[key], got)
				fmt.Fprintf(os.Stderr, "run %d of %d: %s: %s/s\n", round+1, p.rounds, side.name, grouped(got.Rate))
			}
		}
	}
	return all, nil
}

// runTrial gives a side an empty place for its store, and removes it afterwards.
func runTrial(ctx context.Context, side side, t trial) (got measurement, err error) {
	if err := os.Mkdir(t.Dir, 0o700); err != nil {
		return got, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Dir)) }()
	if side.postgres {
		var name string
		if name, t.Database, err = createDatabase(ctx); err != nil {
			return got, err
		}
		defer func() { err = errors.Join(err, dropDatabase(context.WithoutCancel(ctx), name)) }()
	}
	if side.prepare != nil {
		preparation := t
		preparation.Prepare, preparation.Profile = true, ""
		if _, err := runChild(ctx, preparation); err != nil {
			return got, err
		}
	}
	// Otherwise this trial's syncs would wait for what earlier ones left unwritten.
	syscall.Sync()
	if got, err = runChild(ctx, t); err != nil {
		return got, err
	}
	size, err := storeSize(ctx, t)
	got.DiskPerEvent = float64(size) / float64(t.Events)
	return got, err
}

func runChild(ctx context.Context, t trial) (got measurement, err error) {
	self, err := os.Executable()
	if err != nil {
		return got, err
	}
	request, err := json.Marshal(t)
	if err != nil {
		return got, err
	}
	child := exec.CommandContext(ctx, self, childArgument)
	child.Stdin, child.Stderr = bytes.NewReader(request), os.Stderr
	answer, err := child.Output()
	if err != nil {
		return got, err
	}
	err = json.Unmarshal(answer, &got)
	return got, err
}

func storeSize(ctx context.Context, t trial) (size int64, err error) {
	if t.Database != "" {
		if size, err = tablesSize(ctx, t.Database); err != nil {
			return 0, err
		}
	}
	err = filepath.WalkDir(t.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
