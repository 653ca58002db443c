package directory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe"
)

// Policy is a log's rules for its directory.
type Policy struct {
	// EraseDisabledAfter deletes a user who has been disabled for so long, which is at least
	// a day. It counts from the disabling, also one from before it was set. Zero is never.
	EraseDisabledAfter lethe.Period `json:"erase_disabled_after"`
}

// Check refuses a policy that [Directory.SetPolicy] would.
func (p Policy) Check() error {
	if after := p.EraseDisabledAfter; after != 0 && (after < lethe.Day || after > 200*lethe.Year) {
		return invalid("erase_disabled_after is from 1d to 200y, or none; the unit m is minutes")
	}
	return nil
}

func (r reader) policy(ctx context.Context) (Policy, error) {
	after, err := r.first(ctx, nil, column[int64], `SELECT erase_disabled_after FROM lethe_directory_policies WHERE log = $1`)
	return Policy{lethe.Period(time.Duration(max(after, 0)) * time.Microsecond)}, err
}

// suspendPolicy makes the period negative, which deletes nobody. What a recovery gave up
// may have enabled users again, or ended the policy.
func suspendPolicy(t lethe.Tables, e lethe.StoredEvent) error {
	return t.Exec(`UPDATE lethe_directory_policies SET erase_disabled_after = -abs(erase_disabled_after) WHERE log = $1`, e.Log)
}

func (r reader) isPolicySuspended(ctx context.Context) (bool, error) {
	return r.first(ctx, nil, column[bool], `SELECT erase_disabled_after < 0 FROM lethe_directory_policies WHERE log = $1`)
}

// Policy returns the log's policy.
func (d *Directory) Policy(ctx context.Context) (Policy, error) {
	r, err := d.read(ctx)
	if err != nil {
		return Policy{}, err
	}
	return r.policy(ctx)
}

// SetPolicy replaces the log's policy. [Upkeep] applies it.
func (d *Directory) SetPolicy(ctx context.Context, policy Policy) error {
	if err := policy.Check(); err != nil {
		return err
	}
	return d.change(ctx, func(ctx context.Context, w writer) error {
		suspended, err := w.isPolicySuspended(ctx)
		if err != nil {
			return err
		}
		if current, err := w.policy(ctx); err != nil || current == policy && !suspended {
			return err
		}
		return w.append(ctx, policySet.New(policyData{int64(time.Duration(policy.EraseDisabledAfter) / time.Second)}))
	})
}

// overdue joins each policy to the users whom it deletes at the time $2.
const overdue = ` FROM lethe_directory_policies p JOIN lethe_directory_users u
	ON u.log = p.log AND u.state = 'disabled' AND u.disabled_at <= $2 - p.erase_disabled_after WHERE p.erase_disabled_after > 0 AND `

// Upkeep deletes the users who have been disabled for longer than their log's policy allows,
// and generates the accounts that a crash left due. It opens only the logs that have either.
// After a failure it goes on with the rest.
func Upkeep(ctx context.Context, store *lethe.Store) (deleted int, failures error) {
	if installed, err := isInstalled(ctx, store); !installed {
		return 0, err
	}
	now := store.Now().UnixMicro()
	names, failures := reader{db: store.DB()}.collect(ctx, column[string],
		`SELECT p.log`+overdue+`p.log <> $1 UNION SELECT log FROM lethe_directory_users WHERE account_due = 1`, now)
	for _, name := range names {
		log, err := store.Log(ctx, name)
		if err == nil {
			var count int
			count, err = Of(log).upkeep(ctx, now)
			deleted += count
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the directory of log %q: %w", name, err))
		}
	}
	return deleted, failures
}

func (d *Directory) upkeep(ctx context.Context, now int64) (deleted int, failures error) {
	r, err := d.read(ctx)
	if err != nil {
		return 0, err
	}
	_, failures = d.generateDue(ctx, r)
	ids, err := r.collect(ctx, column[string], `SELECT u.id`+overdue+`p.log = $1`, now)
	for i := 0; i < len(ids) && ctx.Err() == nil; i++ {
		err := d.deleteIf(ctx, ids[i], "disabled for longer than erase_disabled_after", func(ctx context.Context, r reader) (bool, error) {
			return r.first(ctx, nil, column[bool], `SELECT 1`+overdue+`p.log = $1 AND u.id = $3`, now, ids[i])
		})
		if err == nil {
			deleted++
		} else if !errors.Is(err, errOvertaken) {
			failures = errors.Join(failures, err)
		}
	}
	return deleted, errors.Join(failures, err, ctx.Err())
}
