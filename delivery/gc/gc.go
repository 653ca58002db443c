// Package gc shrinks the acknowledgements of dead secrets to tombstones.
//
// An acknowledgement cannot simply be deleted, because it is what tells a late retry
// that its work is done. A tombstone still does. Link this package into a separate,
// short-lived program, so that the one that issues secrets cannot remove their evidence.
// A run starts no timer, and reads a bounded number of rows, each by its key.
package gc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/internal/ledger"
	"github.com/lethe/lethe/delivery/internal/private"
	"github.com/lethe/lethe/internal/appdb"
)

// The limits of a [Policy]'s periods.
const (
	MinPeriod = 30 * 24 * time.Hour
	MaxPeriod = 10 * 365 * 24 * time.Hour
)

// maxEntries is the most that a directory may hold.
const maxEntries = 64

// Policy says how long an acknowledgement stays after its secret is dead.
type Policy struct {
	// Replay runs from the acknowledgement, and Audit from each related event.
	Replay, Audit time.Duration
}

// Check refuses a period outside the limits.
func (p Policy) Check() error {
	if min(p.Replay, p.Audit) < MinPeriod || max(p.Replay, p.Audit) > MaxPeriod {
		return errors.New("the replay period and the audit period are each from 30 days to 10 years")
	}
	return nil
}

// Options describe a collector.
type Options[T delivery.Tx] struct {
	// Deliveries are the options that the secrets were issued with.
	Deliveries delivery.Options[T]
	Policy     Policy
	// End says when a secret stops working. It runs under the write lock. Unless it is
	// set, a secret ends only by expiring.
	End func(ctx context.Context, tx T, issued delivery.Delivery) (delivery.End, error)
	// Record appends the event of a collection, in its transaction.
	Record func(ctx context.Context, tx T, tombstone Tombstone) error
}

// Report says what a run did. It holds nothing sensitive.
type Report struct {
	Results []Result `json:"results"`
	// Next is the After of the following page, or empty if this was the last.
	Next string `json:"next,omitempty"`
}

// run is one command at work.
type run[T delivery.Tx] struct {
	Options[T]
	command    Command
	deliveries *delivery.Deliveries[T]
	ledger     *ledger.Ledger
	// parameters and directory are digests.
	parameters, directory string
	// scan lacks a kind and a mutation.
	scan  Evidence
	names []string
}

// Run carries out a command on the deliveries of a directory. Each collection is a
// transaction of its own. A delivery that fails does not stop those after it: the report
// has every result, and the error joins the failures.
func Run[T delivery.Tx](ctx context.Context, options Options[T], command Command, dir string) (report Report, err error) {
	r, err := newRun(options, command)
	if err != nil {
		return report, err
	}
	if dir, r.directory, err = r.ledger.Directory(dir); err != nil {
		return report, err
	}
	r.parameters = r.ledger.Digest("collection", string(command.canonical()), r.directory, r.Policy.Replay.String(), r.Policy.Audit.String())
	// The directory stays locked, so the one scan is still true at each commit.
	opened, err := private.Open(ctx, dir)
	if err != nil {
		return report, err
	}
	defer opened.Close()
	if r.names, err = opened.Names(maxEntries); err != nil {
		return report, err
	}
	r.scan = Evidence{Device: opened.Device, Inode: opened.Inode, ScannedAt: r.Deliveries.Now().UTC()}

	var mutations []string
	if err := r.update(ctx, func(ctx context.Context, tx T) (err error) {
		mutations, err = r.choose(ctx, tx)
		return err
	}); err != nil {
		return report, err
	}
	if command.Page != nil && len(mutations) > command.Page.Limit {
		mutations = mutations[:command.Page.Limit]
		report.Next = mutations[len(mutations)-1]
	}
	report.Results = make([]Result, len(mutations))
	failures := make([]error, len(mutations))
	for i, mutation := range mutations {
		failures[i] = r.update(ctx, func(ctx context.Context, tx T) (err error) {
			report.Results[i], err = r.collect(ctx, tx, mutation)
			return err
		})
		if failures[i] != nil {
			report.Results[i] = Result{Mutation: mutation, Outcome: Failed}
		}
	}
	return report, errors.Join(failures...)
}

func newRun[T delivery.Tx](options Options[T], command Command) (r *run[T], err error) {
	if err := errors.Join(command.check(), options.Policy.Check()); err != nil {
		return nil, err
	}
	if options.Record == nil {
		return nil, errors.New("gc: Record is not set")
	}
	if options.Deliveries.Now == nil {
		options.Deliveries.Now = time.Now
	}
	r = &run[T]{Options: options, command: command}
	if r.deliveries, err = delivery.New(options.Deliveries); err == nil {
		r.ledger, err = ledger.New(options.Deliveries.Tables, options.Deliveries.Key)
	}
	return r, err
}

// update does work under the write lock, unless the run's id has meant something else.
func (r *run[T]) update(ctx context.Context, work func(context.Context, T) error) error {
	return r.Deliveries.Update(ctx, func(ctx context.Context, tx T) error {
		if err := r.ledger.Lock(ctx, tx); err != nil {
			return err
		}
		// All the tombstones of one id have the same parameters, so one of them tells.
		var used bool
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+r.ledger.Sources+` WHERE mutation = $1)
			OR coalesce((SELECT own_parameters FROM `+r.ledger.Tombstones+` WHERE own_mutation = $1 ORDER BY own_mutation, mutation LIMIT 1), $2) <> $2`,
			r.command.Mutation, r.parameters).Scan(&used)
		if err != nil {
			return err
		} else if used {
			return fmt.Errorf("%w: give this command another id than %q", delivery.ErrConflict, r.command.Mutation)
		}
		return work(ctx, tx)
	})
}

// choose returns the command's mutations, and for a page one more if there is one.
func (r *run[T]) choose(ctx context.Context, tx T) (mutations []string, err error) {
	if r.command.One != nil {
		return []string{r.command.One.Mutation}, nil
	}
	query := `SELECT mutation FROM ` + r.ledger.Acknowledgements + ` WHERE mutation > $1 ORDER BY mutation LIMIT $2`
	err = appdb.EachRow(ctx, tx, query, []any{r.command.Page.After, r.command.Page.Limit + 1}, func(row *sql.Rows) error {
		mutations = append(mutations, "")
		return row.Scan(&mutations[len(mutations)-1])
	})
	return mutations, err
}
