package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

// Restores, keys and the end of a log.
type (
	// RecoverOptions adjust a recovery.
	RecoverOptions = model.RecoverOptions
	// Recovery is what recovering did, or would do, to one log.
	Recovery = model.Recovery
	// Loss is a range of events that a recovery gave up.
	Loss = model.Loss
	// Rotated is the outcome of a change of master key.
	Rotated = model.Rotated
	// Destroyed is what is left to say of a log.
	Destroyed = model.Destroyed
)

// Recover brings a database that was restored from an older backup in line with the
// archive, and returns what it did to each log that needed it. It takes back the events
// that the archive holds, applies its erasures, holds, revocations and policy, gives up the
// other events and the keys made since the backup, and goes on in a new epoch.
//
// What it gives up cannot be taken back, so restore the newest backup first. If it fails,
// the log stays closed, and running it again finishes the job.
func (s *Store) Recover(ctx context.Context, options RecoverOptions) ([]Recovery, error) {
	return s.engine.Recover(ctx, options)
}

// ErrRotating refuses a backup, a restore or a rotation while another rotation is not
// finished. Wait for that one, or run it again.
var ErrRotating = engine.ErrRotating

// RotateOptions say which master key comes next.
type RotateOptions struct {
	// To is the new key. A file that does not exist is made.
	To masterkey.Source
	// Location tells the other processes that have the store open where To is; see
	// [Options.FindMasterKey]. One that cannot get it fails with [ErrWrongMasterKey].
	Location string
	// Progress counts logs.
	Progress Progress
}

// RotateMasterKey rewraps every key under a new master key while the store is in use, and
// touches no record. If it fails, keep both keys and run it again. Once it has succeeded,
// only the new key opens the store. Make a new backup before destroying the old key, which
// is the only one that opens earlier backups.
func (s *Store) RotateMasterKey(ctx context.Context, options RotateOptions) (Rotated, error) {
	if options.To == nil {
		return Rotated{}, model.Invalidf("a rotation needs the key to rotate to")
	}
	return s.engine.RotateMasterKey(ctx, options.To, options.Location, options.Progress)
}

// ChangeSigningKey goes on with a new signing key, in a new epoch whose first event both
// keys sign, and returns its public key. Earlier public keys still verify the whole log.
// Make a new backup afterwards: an older one cannot vouch for the new key.
func (l *Log) ChangeSigningKey(ctx context.Context) (string, error) {
	return l.engine.ChangeSigningKey(ctx)
}

// AfterExpiry says where a projection's new version starts in a log whose first events have
// expired. Until it is told, it has no rows of that log and has stalled there.
type AfterExpiry = engine.AfterExpiry

const (
	// FromOldSnapshot starts from the earlier version's rows in the newest snapshot, matched by
	// the names of tables and columns. New columns get their defaults.
	FromOldSnapshot = engine.FromOldSnapshot
	// FromRemaining starts from the events that remain, and gives up for good what came of the others.
	FromRemaining = engine.FromRemaining
)

// RebuildAfterExpiry is [Log.Rebuild] for a new version that has stalled because events have
// expired, which Rebuild refuses with [ErrExpired]. It refuses a projection that has not.
func (l *Log) RebuildAfterExpiry(ctx context.Context, start AfterExpiry, options RebuildOptions) (Rebuilt, error) {
	return l.engine.RebuildAfterExpiry(ctx, start, options)
}

// DestroyLog destroys a log's keys, events, projected rows, accounts and archived records,
// or fails with [ErrHeld]. Checkpoints and a signed notice stay, and the name is free again.
// If it fails part of the way, run it again.
func (s *Store) DestroyLog(ctx context.Context, name string) (Destroyed, error) {
	return s.engine.DestroyLog(ctx, name)
}
