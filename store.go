package lethe

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/masterkey"
)

// DefaultDir is where a store lives unless [Options] say otherwise.
const DefaultDir = "lethe-data"

// Options say where a store's three parts are. The zero value is an embedded
// store in [DefaultDir].
type Options struct {
	// Dir holds whichever parts are not placed elsewhere. It is made with mode
	// 0700 when a new store needs it.
	Dir string
	// Database is a postgres:// URL or the path of a SQLite file. The default is
	// Dir/lethe.db. It may be the application's own: Lethe's tables all start with
	// "lethe_", and a SQLite file is put in WAL mode.
	Database string
	// MaintenanceDatabase is the URL of the same PostgreSQL database for a role that
	// may delete events, so that Database's need not. A prune makes one connection with
	// it. See [Store.Grants].
	MaintenanceDatabase string
	// Archive defaults to the directory Dir/archive.
	Archive archive.Archive
	// MasterKey defaults to the file Dir/master.key, which is made only together
	// with a new store.
	MasterKey masterkey.Source
	// FindMasterKey gives a running store the key at the location that another process's
	// [Store.RotateMasterKey] named. The default is [masterkey.Parse].
	FindMasterKey func(location string) (masterkey.Source, error)
	// MustExist fails with [ErrNoStore] where a new store would be made.
	MustExist bool
	// ReadOnly changes nothing in the database or the archive. It implies MustExist.
	ReadOnly bool
	// Projections are applied in this order. Open makes the tables of a new one,
	// or of a new version, and fills them from the history before it returns.
	Projections []Projection
	// Listeners are told of the events that this Store commits.
	Listeners []Listener
	// Checks are what the application adds to [Log.Doctor].
	Checks []Check
	// Witnesses are asked to cosign each checkpoint. One that is down stops nothing.
	Witnesses []Witness
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
}

// Store is one database and one archive. It holds many logs, and is safe for
// concurrent use, also by several processes.
type Store struct {
	handle
	engine *engine.Store
	checks []Check
}

// handle keeps the embedded field unexported.
type handle = engine.Handle

// Open opens a store, making it or migrating it if needed.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{checks: options.Checks}
	if _, err := engine.Open(ctx, s.config(options)); err != nil {
		return nil, err
	}
	return s, nil
}

// OpenOwnLog opens an existing store and its [Store.OwnLog] for a short-lived program. It
// starts no timer, installs no projection, and finishes nothing that another process left
// undone. A program that opens no other log links no code that destroys keys.
func OpenOwnLog(ctx context.Context, options Options) (*Store, *Log, error) {
	s := &Store{checks: options.Checks}
	options.MustExist = true
	log, err := s.wrapLog(engine.OpenOwnLog(ctx, s.config(options)))
	if err != nil {
		return nil, nil, err
	}
	return s, log, nil
}

// config fills in the defaults, and has the engine bind itself to s.
func (s *Store) config(options Options) engine.Config {
	dir := cmp.Or(options.Dir, DefaultDir)
	config := engine.Config{
		Database:            cmp.Or(options.Database, filepath.Join(dir, "lethe.db")),
		MaintenanceDatabase: options.MaintenanceDatabase,
		Archive:             options.Archive,
		MasterKey:           options.MasterKey,
		MustExist:           options.MustExist || options.ReadOnly,
		ReadOnly:            options.ReadOnly,
		Now:                 options.Now,
		Projections:         options.Projections,
		Witnesses:           options.Witnesses,
		Lend:                func(tx *engine.Update) Transaction { return &Tx{tx} },
	}
	for _, listener := range options.Listeners {
		config.Listeners = append(config.Listeners, s.bind(listener))
	}
	if config.FindMasterKey = options.FindMasterKey; config.FindMasterKey == nil {
		config.FindMasterKey = masterkey.Parse
	}
	if config.Archive == nil {
		config.Archive = archive.Dir(filepath.Join(dir, "archive"))
	}
	if config.MasterKey == nil {
		config.MasterKey = masterkey.File(filepath.Join(dir, "master.key"))
	}
	config.Opened = func(store *engine.Store) { s.engine, s.handle = store, store.Handle() }
	return config
}

// Close waits for appends under way, and puts a checkpoint in the archive for
// each log that this Store made grow. An error means that a checkpoint is
// missing, never that an acknowledged event is.
func (s *Store) Close() error { return s.engine.Close() }

// Now reads the store's clock.
func (s *Store) Now() time.Time { return s.engine.Now() }
