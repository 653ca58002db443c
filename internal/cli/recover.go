package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/settings"
)

func (a *app) recoverCommand() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "recover",
		Short: "Bring a restored database in line with the archive",
		Long: `After the database has been put back from an older copy, take back the events that the
archive holds, apply its erasures, holds, revocations and policy, and give up the other
events and the keys made since. Every log that needs it is recovered. Restore the newest
copy first: one that has events which were given up can no longer be used.

It shows what it would give up and asks. Without a terminal it needs --yes.`,
		Args: noArguments,
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show what it would give up, and change nothing")
	a.addSettings(command.Flags(), func(s settings.Setting) bool { return s.Name == "maintenance-database" })
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := a.canAsk("a recovery", "--dry-run"); err != nil && !dryRun {
			return err
		}
		if dryRun || !a.yes {
			planned, err := a.recover(ctx, reads)
			if planned == nil {
				return err
			} else if dryRun || len(planned) == 0 {
				return both(err, a.showRecoveries(planned, err, func() { describePlanned(a.out.linef, planned); a.out.line("Nothing was changed.") }))
			}
			describePlanned(a.notef, planned)
			if err := a.confirm(ctx, "Recover?", "nothing was recovered"); err != nil {
				return err
			}
		}
		done, err := a.recover(ctx, changes)
		if done == nil {
			return err
		}
		return both(err, a.showRecoveries(done, err, func() { a.describeRecovered(done) }))
	})
	return command
}

// recover is a dry run if it only reads.
func (a *app) recover(ctx context.Context, mode access) (done []lethe.Recovery, err error) {
	opened := false
	work := func(store *lethe.Store) (err error) {
		opened = true
		done, err = store.Recover(ctx, lethe.RecoverOptions{DryRun: mode == reads})
		return err
	}
	if err = a.withStore(ctx, mode, work); opened || !errors.Is(err, lethe.ErrBehindArchive) {
		return done, err
	}
	// A new version of a projection cannot be installed until the logs serve again.
	options, _ := a.storeOptions()
	options.Projections, options.MustExist = nil, true
	store, err := lethe.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	err = both(work(store), store.Close())
	return done, err
}

func (a *app) showRecoveries(recoveries []lethe.Recovery, failed error, describe func()) error {
	return a.show(map[string][]lethe.Recovery{"recoveries": recoveries}, func(map[string][]lethe.Recovery) error {
		if len(recoveries) > 0 {
			describe()
		} else if failed == nil {
			a.out.line("Nothing to recover: every log is in line with the archive.")
		}
		return nil
	})
}

func lostEvents(loss lethe.Loss) string {
	switch {
	case loss.Last == 0:
		return "none that a checkpoint had stated"
	case loss.First == loss.Last:
		return fmt.Sprintf("event %d of epoch %d", loss.First, loss.Epoch)
	}
	return fmt.Sprintf("events %d to %d of epoch %d", loss.First, loss.Last, loss.Epoch)
}

func describePlanned(linef printer, recoveries []lethe.Recovery) {
	for _, r := range recoveries {
		switch {
		case r.Gone:
			linef("Log %s is newer than the database, which has no keys for it. It would be given up.", r.Log)
		case r.Destroyed:
			linef("Log %s has been destroyed since, and would be destroyed again.", r.Log)
		default:
			linef("Log %s would take back %s from the archive, and give up %s.", r.Log, display.Count(r.Adopted, "event"), lostEvents(r.Loss))
		}
	}
}

func (a *app) describeRecovered(recoveries []lethe.Recovery) {
	for _, r := range recoveries {
		switch {
		case r.Gone:
			a.out.linef("Gave up log %s, which was newer than the database. Its files stay in the archive.", r.Log)
		case r.Destroyed:
			a.out.linef("Destroyed log %s again.", r.Log)
		default:
			a.out.linef("Recovered log %s.", r.Log)
			a.out.linef("  Taken back    %s", display.Count(r.Adopted, "event"))
			a.out.linef("  Lost          %s", lostEvents(r.Loss))
			a.out.linef("  Keys lost     %s", display.Count(r.LostKeys, "subject"))
			a.out.linef("  Erased again  %s", display.Count(r.Erased, "subject"))
			a.out.linef("  Held again    %s", display.Count(r.Holds, "hold"))
			a.out.linef("  Public key    %s", r.PublicKey)
		}
		for _, hold := range r.WidenedHolds {
			a.notef("Hold %s was on a person whose key is lost, and now holds all of log %s. Once their events are back, hold them anew and release it.", hold, r.Log)
		}
		if r.Unvouched {
			a.notef("The database lacked the newest signing key of log %s, so no earlier public key leads to this one. Give it to whoever verifies.", r.Log)
		}
	}
	if len(recoveries) > 0 {
		a.notef("Check with `lethe verify`, and make a new backup with `lethe backup -o FILE`.")
	}
}
