// Package engine keeps Lethe's promises, once, above the database, the archive
// and the master key. docs/architecture.md gives the order of its writes.
package engine

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

const (
	// closeTimeout bounds the wait for the database and the archive, for each log.
	closeTimeout = 30 * time.Second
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

// Store is an open store.
type Store struct {
	id string
	db *sqlstore.DB
	// maintenance, if set, is the URL of the role that deletes pruned events.
	maintenance string
	archive     archive.Archive
	masters     *keyring
	inboxKey    atomic.Pointer[inboxKey]
	// key seals the inbox, and masterPath is the master key's file, if it has one.
	key        *seal.Key
	masterPath string
	now        func() time.Time
	readOnly   bool
	caches     *caches
	// projectors do not change once Open has returned.
	projectors []*projector
	// code is every projection that the process has, which even a read-only store checks with.
	code      []model.Projection
	listeners []model.Listener
	witnesses []*witness
	lend      func(*Update) model.Transaction
	// wake tells the background work of the first AppendTx, or of a lagging projection.
	wake chan struct{}

	committers []*committer
	// stopTicking ends the work that is done every minute.
	stopTicking context.CancelFunc
	// transactions has a place for each that is not a committer's.
	transactions chan struct{}
	// running counts the store's goroutines and transactions.
	running sync.WaitGroup

	mu     sync.Mutex
	closed bool
	logs   map[string]*Log
	// applicationDB is opened when it is first asked for.
	applicationDB *sql.DB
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

// identify checks that the database, the master key and the archive belong
// together. A new store's steps are in an order that any of them may be the last.
func (s *Store) identify(ctx context.Context, config Config) error {
	row, err := s.db.Store(ctx)
	if err != nil {
		return err
	}
	archiveID, err := segment.StoreID(ctx, s.archive)
	if err != nil {
		return err
	}
	switch {
	case row == nil && archiveID != "":
		return fmt.Errorf("%w: it belongs to store %s, but the database is empty; restore that store's database, or give a new archive", model.ErrWrongArchive, archiveID)
	case row == nil && config.MustExist:
		return s.db.NoStore()
	case row == nil:
		row, err = s.create(ctx, config.MasterKey)
	default:
		err = s.openMasterKey(ctx, config.MasterKey, row)
	}
	if err != nil {
		return err
	}
	s.id = row.ID
	switch {
	case archiveID != "" && archiveID != s.id:
		return fmt.Errorf("%w: it belongs to store %s, and the database is store %s", model.ErrWrongArchive, archiveID, s.id)
	case archiveID == "" && row.ArchiveBound:
		return s.missingArchive()
	case row.ArchiveBound || s.readOnly:
		return nil
	}
	if err := s.CheckArchive(ctx); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlstore.Tx) error { return tx.BindArchive(ctx) })
}

// CheckArchive tries a write that changes nothing, once the store has been made.
func (s *Store) CheckArchive(ctx context.Context) error {
	if err := segment.MarkStore(ctx, s.archive, s.id); err != nil {
		return fmt.Errorf("the archive cannot be written: %w", err)
	}
	return nil
}

// DeriveKey derives a key from the store's own.
func (s *Store) DeriveKey(purpose string) [seal.KeySize]byte {
	key, _ := hkdf.Key(sha256.New, s.key[:], nil, "lethe secret v1/"+purpose, seal.KeySize) // fails only for a huge size
	return [seal.KeySize]byte(key)
}

// Now reads the store's clock.
func (s *Store) Now() time.Time { return s.now() }

// Grants returns the SQL that gives two PostgreSQL roles what they need.
func (s *Store) Grants(ctx context.Context, application, maintenance string) (string, error) {
	if application == "" || maintenance == "" || application == maintenance {
		return "", model.Invalidf("name two different roles")
	}
	return s.db.Grants(ctx, application, maintenance)
}

func (s *Store) missingArchive() error {
	return fmt.Errorf("%w: it is empty or missing, and store %s already has one; every process must use that same archive", model.ErrWrongArchive, s.id)
}

// DB returns connections for the application.
func (s *Store) DB() *sql.DB {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.applicationDB == nil {
		if s.applicationDB = s.db.NewPool(); s.closed {
			_ = s.applicationDB.Close()
		}
	}
	return s.applicationDB
}

func storeSlot(id string) seal.Slot { return seal.Slot{LogID: id, Purpose: seal.PurposeStore} }

func (s *Store) create(ctx context.Context, source masterkey.Source) (*sqlstore.Store, error) {
	master, err := source.Open(ctx, true)
	if err != nil {
		return nil, err
	}
	s.masters.add(master)
	s.masters.newest, s.key = master.ID(), seal.NewKey()
	row := &sqlstore.Store{ID: s.newID()}
	if row.KeyCheck, err = seal.Wrap(ctx, master, storeSlot(row.ID), s.key); err != nil {
		return nil, err
	}
	return row, s.db.Write(ctx, func(tx *sqlstore.Tx) error { return tx.CreateStore(ctx, *row) })
}

func (s *Store) openMasterKey(ctx context.Context, source masterkey.Source, row *sqlstore.Store) error {
	wanted := masterOf(row.KeyCheck)
	origin := "was made with"
	if row.NextCheck == nil && row.KeyLocation != "" {
		origin = "was rotated to"
	}
	master, err := source.Open(ctx, false)
	if errors.Is(err, masterkey.ErrMissing) {
		return fmt.Errorf("%w: %w; the store needs the key %q that it %s", model.ErrWrongMasterKey, err, wanted, origin)
	} else if err != nil {
		return err
	}
	s.key, err = seal.Unwrap(ctx, master, storeSlot(row.ID), row.KeyCheck)
	switch next := masterOf(row.NextCheck); {
	case err == nil:
		s.masters.add(master)
		_, err = s.masters.refresh(ctx, s.db.Queries)
		return err
	case !errors.Is(err, masterkey.ErrUnwrap):
		return err
	case wanted == master.ID():
		return model.EventFault(0, "the master key is the right one, but the store's own row is damaged")
	case next == master.ID():
		return fmt.Errorf("%w: the rotation to this key is not finished; run it again, with the old key %q", model.ErrWrongMasterKey, wanted)
	}
	return fmt.Errorf("%w: the store %s the key %q, and this is the key %q", model.ErrWrongMasterKey, origin, wanted, master.ID())
}

// newID returns a ULID with 80 random bits.
func (s *Store) newID() string {
	var id ulid.ULID
	_ = id.SetTime(uint64(min(max(s.now().UnixMilli(), 0), int64(ulid.MaxTime())))) // in range
	rand.Read(id[6:])
	return id.String()
}

func (s *Store) openLogs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.logs))
}
