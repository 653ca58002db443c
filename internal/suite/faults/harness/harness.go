// Package harness runs a seeded, mixed load on a store, keeps a model of what the store
// has acknowledged, and checks the promises against it. The caller supplies the fault.
//
//	run := harness.New(t, harness.Config{Seed: 1, Store: lethe.Options{Database: database}})
//	replica := run.MustOpen()
//	failures := run.Load(ctx, harness.Load{Workers: 3, During: restartTheDatabase}, replica)
//	err := run.Do(ctx, replica, harness.Ops...) // work resumes
//	_ = replica.Close()
//	run.MustHold("after a restart")
//
// A failure is an operation that returned an error, which a fault may cause. A broken
// promise is never allowed, and is what [Run.Check] reports.
//
// The seed fixes what each worker does, but not how the workers interleave.
package harness

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/masterkey"
)

// The logs of a run. Events expire in the second, so the model does not follow them.
const (
	MainLog     = "default"
	ExpiringLog = "expiring"
)

// Config describes a run.
type Config struct {
	Seed uint64
	// Store says where the parts of a new store go. Dir defaults to a temporary directory.
	// The master key is given by MasterKey, and found with Store.FindMasterKey.
	Store lethe.Options
	// MasterKey returns the location of the nth master key, from 0. The default is a file in Dir.
	MasterKey func(n int) string
	// WithoutProjection leaves out [Visits], so that the plain command can prune.
	WithoutProjection bool
}

// Run is one store and its model.
type Run struct {
	// Store is what a replica is opened with. It may be changed while none is being opened.
	Store lethe.Options

	t          testing.TB
	config     Config
	model      *model
	deliveries *deliveries
	// publicKey is that of the main log.
	publicKey string
	// workers counts those that have begun. Each has its own stream of the seed.
	workers atomic.Uint64
	// rotation is held by the one worker that rotates. key is the master key in use, and
	// rotating is set from the first attempt to go on to the next until one succeeds.
	rotation sync.Mutex
	key      atomic.Int64
	rotating atomic.Bool
}

// New makes a store with its logs, and closes it.
func New(t testing.TB, config Config) *Run {
	t.Helper()
	if config.Store.Dir == "" {
		config.Store.Dir = t.TempDir()
	}
	dir := config.Store.Dir
	config.Store.Database = cmp.Or(config.Store.Database, filepath.Join(dir, "lethe.db"))
	if config.MasterKey == nil {
		config.MasterKey = func(n int) string { return filepath.Join(dir, fmt.Sprintf("master-%d.key", n)) }
	}
	if config.Store.FindMasterKey == nil {
		config.Store.FindMasterKey = masterkey.Parse
	}
	if !config.WithoutProjection {
		config.Store.Projections = []lethe.Projection{Visits}
	}
	r := &Run{Store: config.Store, t: t, config: config, model: newModel(), deliveries: newDeliveries(filepath.Join(dir, "private"))}
	if err := r.create(); err != nil {
		t.Fatalf("making the store: %v", err)
	}
	return r
}

func (r *Run) create() (err error) {
	ctx := r.t.Context()
	store, err := r.openStore(ctx, r.Store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	for name, policy := range map[string]lethe.Retention{
		// However the clock jumps, an event that arrives after an erasure is late.
		MainLog:     {Keep: lethe.Day, LateWindow: 50 * 365 * lethe.Day},
		ExpiringLog: {Keep: lethe.Day, ArchiveKeep: 2 * lethe.Day, ContextKeep: lethe.Day},
	} {
		log, err := store.CreateLog(ctx, name)
		if err == nil {
			err = log.SetRetention(ctx, policy)
		}
		if err != nil {
			return err
		}
		if name == MainLog {
			r.publicKey = log.PublicKey()
		}
	}
	r.Store.MustExist = true
	_, err = store.OwnLog(ctx)
	return err
}

// MasterKey returns the location of the master key that was last known to open the store.
func (r *Run) MasterKey() string { return r.config.MasterKey(int(r.key.Load())) }

// MustOpen is [Run.Open] where no fault is expected.
func (r *Run) MustOpen() *Replica {
	r.t.Helper()
	replica, err := r.Open(r.t.Context())
	if err != nil {
		r.t.Fatalf("seed %d: opening the store: %v", r.config.Seed, err)
	}
	return replica
}

// MustHold ends the test unless [Run.Check] passes.
func (r *Run) MustHold(when string) {
	r.t.Helper()
	if err := r.Check(r.t.Context()); err != nil {
		r.t.Fatalf("seed %d, %s: %v", r.config.Seed, when, err)
	}
}
