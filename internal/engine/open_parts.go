package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/masterkey"
)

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

func (s *Store) missingArchive() error {
	return fmt.Errorf("%w: it is empty or missing, and store %s already has one; every process must use that same archive", model.ErrWrongArchive, s.id)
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
