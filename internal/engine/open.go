package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

// Config says where a store's parts are.
type Config struct {
	Database, MaintenanceDatabase string
	Archive                       archive.Archive
	MasterKey                     masterkey.Source
	MustExist, ReadOnly           bool
	Now                           func() time.Time
	Projections                   []model.Projection
	Listeners                     []model.Listener
	Witnesses                     []model.Witness
	// FindMasterKey opens the location that a rotation gave.
	FindMasterKey func(location string) (masterkey.Source, error)
	// Opened, if set, is given the store before any listener is called.
	Opened func(*Store)
	// Lend makes the transaction that a teardown is given.
	Lend func(*Update) model.Transaction
	// Ticks, if set, replaces the timer that makes checkpoints every minute.
	Ticks <-chan time.Time
}

// Open opens a store, and makes it if there is none and config allows.
func Open(ctx context.Context, config Config) (*Store, error) {
	projectors, err := newProjectors(config.Projections, config.Listeners)
	if err != nil {
		return nil, err
	}
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	ticking, stop := context.WithCancel(context.Background())
	s.stopTicking = stop
	for _, p := range projectors {
		s.code = append(s.code, p.Projection)
	}
	if s.readOnly {
		return s, nil
	}
	if err := s.install(ctx, projectors); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.running.Go(func() { s.tick(ticking, config.Ticks) })
	for _, w := range s.witnesses {
		s.running.Go(func() { w.run(ticking) })
	}
	return s, nil
}

// OpenOwnLog opens a store and its own log, with no timer and no upkeep. It is not an
// option of Open, and does not call [Store.Log], because the linker must be able to leave
// out the erasures that those two run.
func OpenOwnLog(ctx context.Context, config Config) (log *Log, err error) {
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s.stopTicking = func() {}
	row, err := s.db.Log(ctx, model.OwnLogName)
	if err == nil && row == nil {
		err = fmt.Errorf("%w: %q", model.ErrNoLog, model.OwnLogName)
	} else if err == nil {
		log, err = s.loadLog(ctx, s.db.Queries, row)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.logs[log.name] = log
	return log, nil
}

// connect opens a store, and starts nothing.
func connect(ctx context.Context, config Config) (*Store, error) {
	if config.MaintenanceDatabase != "" && (!sqlstore.IsPostgresURL(config.MaintenanceDatabase) || !sqlstore.IsPostgresURL(config.Database)) {
		return nil, model.Invalidf("the maintenance database is a postgres:// URL, and is only for a store on PostgreSQL")
	}
	witnesses, err := newWitnesses(config.Witnesses)
	if err != nil {
		return nil, err
	}
	db, err := sqlstore.Open(ctx, config.Database, sqlstore.Options{ReadOnly: config.ReadOnly, MustExist: config.MustExist})
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, archive: config.Archive, now: config.Now, readOnly: config.ReadOnly, caches: newCaches(), logs: map[string]*Log{}}
	s.transactions, s.maintenance, s.witnesses = make(chan struct{}, sqlstore.MaxTransactions), config.MaintenanceDatabase, witnesses
	s.listeners, s.lend, s.wake = slices.Clone(config.Listeners), config.Lend, make(chan struct{}, 1)
	if file, ok := config.MasterKey.(interface{ Path() string }); ok {
		s.masterPath = file.Path()
	}
	s.masters = &keyring{store: s, source: config.MasterKey, find: config.FindMasterKey, keys: map[string]masterkey.Key{}}
	if s.now == nil {
		s.now = time.Now
	}
	if err := db.SetUp(ctx, func() error { return s.identify(ctx, config) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	for range db.Committers() {
		s.committers = append(s.committers, &committer{store: s})
	}
	if config.Opened != nil {
		config.Opened(s)
	}
	return s, nil
}
