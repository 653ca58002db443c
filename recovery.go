package lethe

import (
	"context"

	"github.com/lethe/lethe/internal/model"
)

// Recovering after a restore.
type (
	// RecoverOptions adjust a recovery.
	RecoverOptions = model.RecoverOptions
	// Recovery is what recovering did, or would do, to one log.
	Recovery = model.Recovery
	// Loss is a range of events that a recovery gave up.
	Loss = model.Loss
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
