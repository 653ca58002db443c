package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/settings"
)

// access is what a command may do to a store.
type access int

const (
	// reads changes nothing.
	reads access = iota
	// searches reads events. It writes only to take in those that wait in the inbox,
	// which a read-only store would miss.
	searches
	// changes writes to a log that exists.
	changes
	// creates makes the store and the log if there are none.
	creates
)

// unlessDry is the access of a command that has a dry run.
func unlessDry(dryRun bool, dry access) access {
	if dryRun {
		return dry
	}
	return changes
}

// createsUnlessOwn is the access of a command that also works on the store's own log,
// whose name no log can be created with.
func (a *app) createsUnlessOwn() access {
	if a.settings.Log == lethe.OwnLogName {
		return changes
	}
	return creates
}

// storeOptions are the program's, with the settings that were given in their place.
func (a *app) storeOptions() (lethe.Options, error) {
	options := withDirectory(a.program.Store)
	options.Dir, options.Database = a.settings.Data, a.settings.Database
	options.MaintenanceDatabase = cmp.Or(a.settings.MaintenanceDatabase, options.MaintenanceDatabase)
	if options.FindMasterKey == nil {
		options.FindMasterKey = settings.MasterKeyAt
	}
	var archiveErr, keyErr, witnessErr error
	if a.settings.Witnesses != "" {
		options.Witnesses, witnessErr = a.settings.OpenWitnesses()
	}
	options.Archive, archiveErr = a.openArchive()
	if a.settings.MasterKey != "" || options.MasterKey == nil {
		options.MasterKey, keyErr = a.settings.MasterKeySource()
	}
	if err := cmp.Or(a.settings.CheckDatabase(), archiveErr, keyErr, witnessErr); err != nil {
		return options, err
	}
	return options, cmp.Or(a.settings.CheckNewKey(options.MasterKey), a.settings.CheckVolumes(a.localParts()...))
}

// localParts are the database and the archive, where they are this machine's files.
func (a *app) localParts() []settings.Part {
	if a.settings.Archive == "" && a.program.Store.Archive != nil {
		return a.settings.LocalDatabase()
	}
	return append(a.settings.LocalDatabase(), a.settings.LocalArchive()...)
}

func (a *app) openArchive() (archive.Archive, error) {
	if a.settings.Archive == "" && a.program.Store.Archive != nil {
		return a.program.Store.Archive, nil
	}
	return a.settings.OpenArchive()
}

// withStore runs work on the open store. Closing it writes the checkpoints, so
// that happens however the work ends.
func (a *app) withStore(ctx context.Context, mode access, work func(*lethe.Store) error) error {
	options, err := a.storeOptions()
	if err != nil {
		return err
	}
	options.MustExist, options.ReadOnly = mode != creates, mode == reads || mode == searches
	if !options.ReadOnly {
		if err := settings.CheckOwner(a.localParts()...); err != nil {
			return err
		}
	}
	store, err := lethe.Open(ctx, options)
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
	if err := engine.CheckLogName(a.settings.Log); err != nil && (mode == creates || a.settings.Log != lethe.OwnLogName) {
		return err
	}
	queued := false
	err := a.withStore(ctx, mode, func(store *lethe.Store) error {
		open := store.Log
		if mode == creates {
			open = store.CreateLog
		}
		log, err := open(ctx, a.settings.Log)
		if err != nil {
			return err
		}
		if mode == searches {
			info, err := log.Info(ctx)
			if queued = info.Queued > 0; queued || err != nil {
				return err
			}
		}
		return work(log)
	})
	if err != nil || !queued {
		return err
	}
	err = a.withLog(ctx, changes, func(log *lethe.Log) error {
		queued = false
		return work(log)
	})
	if queued {
		return fmt.Errorf("events wait in the inbox, and the store cannot be opened to take them in: %w", err)
	}
	return err
}
