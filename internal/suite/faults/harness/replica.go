package harness

import (
	"context"
	"errors"
	"iter"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/masterkey"
)

// Client is a way to work on the store: a [Replica], or another program.
type Client interface {
	// Append fails with a [*lethe.UnknownCommitError] unless it is sure to have stored nothing.
	Append(ctx context.Context, log string, events ...lethe.Event) error
	// Erase is for the main log. It fails with [lethe.ErrUnknownPerson] if the alias leads nowhere.
	Erase(ctx context.Context, alias string) error
	// Prune makes a checkpoint first.
	Prune(ctx context.Context, log string) error
	Rebuild(ctx context.Context) error
	Rotate(ctx context.Context, location string) error
	Search(ctx context.Context, query lethe.Query) iter.Seq2[lethe.StoredEvent, error]
	// Compact collects a page of the deliveries to dir, under a mutation id of its own.
	Compact(ctx context.Context, mutation, dir string) error
}

// Replica is the store, opened in this process. It shares no memory with any other.
type Replica struct {
	Store *lethe.Store
	// Log is the main log.
	Log  *lethe.Log
	find func(location string) (masterkey.Source, error)
}

// Open opens a replica, which is closed when the test ends if not before.
func (r *Run) Open(ctx context.Context) (*Replica, error) { return r.open(ctx, r.Store) }

func (r *Run) open(ctx context.Context, options lethe.Options) (*Replica, error) {
	store, err := r.openStore(ctx, options)
	if err != nil {
		return nil, err
	}
	log, err := store.Log(ctx, MainLog)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	r.t.Cleanup(func() { _ = store.Close() })
	return &Replica{store, log, options.FindMasterKey}, nil
}

// openStore tries both keys of a rotation whose outcome is not known, as an operator would.
func (r *Run) openStore(ctx context.Context, options lethe.Options) (store *lethe.Store, err error) {
	first := int(r.key.Load())
	for n := first; ; n++ {
		if options.MasterKey, err = options.FindMasterKey(r.config.MasterKey(n)); err != nil {
			return nil, err
		}
		store, err = lethe.Open(ctx, options)
		if n > first || !r.rotating.Load() || !errors.Is(err, lethe.ErrWrongMasterKey) {
			return store, err
		}
	}
}

func (r *Replica) Close() error { return r.Store.Close() }

func (r *Replica) Append(ctx context.Context, name string, events ...lethe.Event) error {
	log, err := r.Store.Log(ctx, name)
	if err == nil {
		_, err = log.Append(ctx, events...)
	}
	return err
}

func (r *Replica) Erase(ctx context.Context, alias string) error {
	_, err := r.Log.Erase(ctx, lethe.Who{Names: []string{alias}}, "")
	return err
}

func (r *Replica) Prune(ctx context.Context, name string) error {
	log, err := r.Store.Log(ctx, name)
	if err == nil {
		_, err = log.Checkpoint(ctx)
	}
	if err == nil {
		_, err = log.Prune(ctx, lethe.PruneOptions{})
	}
	return err
}

func (r *Replica) Rebuild(ctx context.Context) error {
	_, err := r.Log.Rebuild(ctx, lethe.RebuildOptions{})
	return err
}

func (r *Replica) Rotate(ctx context.Context, location string) error {
	to, err := r.find(location)
	if err == nil {
		_, err = r.Store.RotateMasterKey(ctx, lethe.RotateOptions{To: to, Location: location})
	}
	return err
}

func (r *Replica) Search(ctx context.Context, query lethe.Query) iter.Seq2[lethe.StoredEvent, error] {
	return r.Log.Search(ctx, query)
}
