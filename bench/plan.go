package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	chart   string
	// dir holds the input and the stores.
	dir string
}

type resultKey struct {
	side   string
	events int
}

// results holds one measurement a round.
type results map[resultKey][]measurement

func (p plan) input(events int) string { return filepath.Join(p.dir, fmt.Sprintf("%d.ndjson", events)) }

func (p plan) runRows(ctx context.Context, out io.Writer) (_ []verdict, err error) {
	for _, row := range p.rows {
		if row.lethe.postgres {
			if err := checkPostgres(ctx); err != nil {
				return nil, fmt.Errorf("row %s: %w", row.name, err)
			}
		}
		for _, side := range row.sides() {
			if err := writeEvents(p.input(row.eventsOf(side)), row.eventsOf(side)); err != nil && !errors.Is(err, fs.ErrExist) {
				return nil, err
			}
		}
	}

	all, kept := results{}, keptStores{}
	defer func() {
		for _, t := range kept {
			err = errors.Join(err, t.removeStore(ctx))
		}
	}()
	for round := range p.rounds {
		for _, row := range p.rows {
			for _, side := range row.sides() {
				key := resultKey{side.name, row.eventsOf(side)}
				if len(all[key]) > round {
					continue
				}
				got, err := p.runTrial(ctx, side, key.events, kept)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", side.name, err)
				}
				all[key] = append(all[key], got)
				fmt.Fprintf(os.Stderr, "run %d of %d: %s: %s/s\n", round+1, p.rounds, side.name, grouped(got.Rate))
			}
		}
	}
	return report(out, p, all)
}

// keptStores are those that sides only read, by name, database and number of events.
type keptStores map[string]trial

func (p plan) runTrial(ctx context.Context, side side, events int, kept keptStores) (got measurement, err error) {
	name := fmt.Sprintln(side.reads, side.postgres, events)
	t, prepared := kept[name]
	if !prepared {
		if t, err = p.newStore(ctx, side.postgres, events); err != nil {
			return got, err
		} else if side.reads != "" {
			kept[name] = t
		} else {
			defer func() { err = errors.Join(err, t.removeStore(ctx)) }()
		}
	}
	t.Side, t.Input = side.name, p.input(events)
	if !prepared && side.prepare != nil {
		preparation := t
		preparation.Prepare, preparation.Profile = true, ""
		if _, err := runChild(ctx, preparation); err != nil {
			return got, err
		}
	}
	if got, err = runChild(ctx, t); err != nil {
		return got, err
	}
	size, err := storeSize(ctx, t, "*")
	got.DiskPerEvent = float64(size) / float64(t.Events)
	return got, err
}

// newStore returns a trial with an empty place for its store.
func (p plan) newStore(ctx context.Context, postgres bool, events int) (t trial, err error) {
	t = trial{Events: events, Command: p.command, Profile: p.profile}
	if t.Dir, err = os.MkdirTemp(p.dir, "store-"); err == nil && postgres {
		t.databaseName, t.Database, err = createDatabase(ctx)
	}
	return t, err
}

func (t *trial) removeStore(ctx context.Context) error {
	err := os.RemoveAll(t.Dir)
	if t.Database != "" {
		err = errors.Join(err, dropDatabase(context.WithoutCancel(ctx), t.databaseName))
	}
	return err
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
	// Otherwise this trial's syncs would wait for what earlier ones left unwritten.
	syscall.Sync()
	child := exec.CommandContext(ctx, self, childArgument)
	child.Stdin, child.Stderr = bytes.NewReader(request), os.Stderr
	answer, err := child.Output()
	if err != nil {
		return got, err
	}
	err = json.Unmarshal(answer, &got)
	return got, err
}

// storeSize counts the tables on PostgreSQL, and the files whose names match a pattern.
func storeSize(ctx context.Context, t trial, pattern string) (size int64, err error) {
	if t.Database != "" {
		if size, err = tablesSize(ctx, t.Database); err != nil {
			return 0, err
		}
	}
	err = filepath.WalkDir(t.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		} else if matches, _ := filepath.Match(pattern, entry.Name()); !matches {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
