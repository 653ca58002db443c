package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/engine"
)

// access is what a command may do to a store.
type access int

const (
	// reads changes nothing.
	reads access = iota
	// changes writes to a log that exists.
	changes
	// creates makes the store and the log if there are none.
	creates
)

// unlessDry is the access of a command that has a dry run.
func unlessDry(dryRun bool) access {
	if dryRun {
		return reads
	}
	return changes
}

// withStore runs work on the open store. Closing it writes the checkpoints, so
// that happens however the work ends.
func (a *app) withStore(ctx context.Context, mode access, work func(*lethe.Store) error) error {
	files, archiveErr := a.settings.OpenArchive()
	masterKey, keyErr := a.settings.MasterKeySource()
	if err := cmp.Or(a.settings.CheckDatabase(), archiveErr, keyErr); err != nil {
		return err
	}
	store, err := lethe.Open(ctx, lethe.Options{
		Dir: a.settings.Data, Database: a.settings.Database, Archive: files, MasterKey: masterKey,
		MustExist: mode != creates, ReadOnly: mode == reads,
	})
	if err != nil {
		return err
	}
	err = work(store)
	if closed := store.Close(); closed != nil {
		return both(err, fmt.Errorf("closing the store: %w", closed))
	}
	return err
}

// withLog runs work on the log that the settings name.
func (a *app) withLog(ctx context.Context, mode access, work func(*lethe.Log) error) error {
	// A name that will be refused must not leave a new store behind.
	if err := engine.CheckLogName(a.settings.Log); err != nil {
		return err
	}
	return a.withStore(ctx, mode, func(store *lethe.Store) error {
		open := store.Log
		if mode == creates {
			open = store.CreateLog
		}
		log, err := open(ctx, a.settings.Log)
		if err != nil {
			return err
		}
		return work(log)
	})
}
