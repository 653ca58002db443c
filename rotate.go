package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

// Rotated is the outcome of a change of master key.
type Rotated = model.Rotated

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
