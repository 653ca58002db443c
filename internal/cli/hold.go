package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) holdCommand() *cobra.Command {
	return parent("hold", "Keep a person or the log from erasure and expiry", a.holdPlaceCommand(), a.holdListCommand(), a.holdReleaseCommand())
}

func (a *app) holdPlaceCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:   "place [ALIAS|SUBJECT...] --reason TEXT",
		Short: "Place a legal hold on a person, or without a name on the log",
		Long: `Until the hold is released, the events that it covers do not expire, the log cannot
be destroyed, and an erasure waits. So does that of anyone who shares a sealed value
with the person. A name that may be several people holds them all.`,
		Example: `  lethe hold place ana@example.org --reason 'case 2026-114'
  lethe hold place --reason 'tax audit'`,
	}
	who := takesPerson(command)
	command.Args = cobra.ArbitraryArgs
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` to keep, sealed, with the hold; it is required")
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		if strings.TrimSpace(reason) == "" {
			return usagef("a hold needs a reason: give --reason TEXT")
		}
		return a.withLog(ctx, changes, func(log *lethe.Log) error {
			hold, err := log.PlaceHold(ctx, who(names), reason)
			if err != nil {
				return err
			}
			return a.show(hold, func(hold lethe.Hold) error {
				a.out.linef("Placed hold %s on %s, as event %d.", hold.ID, a.covered(hold), hold.Seq)
				return nil
			})
		})
	})
	return command
}

func (a *app) covered(hold lethe.Hold) string {
	if len(hold.Subjects) == 0 {
		return "all of log " + a.settings.Log
	}
	return fmt.Sprintf("%s of log %s (%s)", display.Count(len(hold.Subjects), "subject"), a.settings.Log, strings.Join(hold.Subjects, " "))
}

func (a *app) holdListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the holds that stand, oldest first",
		Args:  noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withLog(ctx, reads, func(log *lethe.Log) error {
				holds, err := log.Holds(ctx)
				if err != nil {
					return err
				}
				return a.show(holds, a.describeHolds)
			})
		}),
	}
}

func (a *app) describeHolds(holds []lethe.HoldWithReason) error {
	if len(holds) == 0 {
		a.notef("No hold stands in log %s.", a.settings.Log)
	}
	for i, hold := range holds {
		if i > 0 {
			a.out.line("")
		}
		for _, line := range a.holdLines(hold) {
			a.out.line(line)
		}
	}
	return nil
}

func (a *app) holdLines(hold lethe.HoldWithReason) []string {
	return []string{
		"Hold    " + hold.ID,
		"On      " + a.covered(hold.Hold),
		fmt.Sprintf("Placed  %s, as event %d", display.Time(hold.PlacedAt), hold.Seq),
		"Reason  " + hold.Reason,
	}
}

func (a *app) holdReleaseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "release ID",
		Short: "Release a hold, and run the erasures that waited for it",
		Long: `Release a hold. Erasures that waited for nothing else run at once, and what is past
its period expires at the next prune. Neither can be undone.

It shows the hold and asks. Without a terminal it needs --yes.`,
		Args: arguments(1, 1, "the id of a hold"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if err := a.canAsk("releasing a hold", "`lethe hold list`"); err != nil {
				return err
			}
			return a.withLog(ctx, changes, func(log *lethe.Log) error {
				if err := a.confirmRelease(ctx, log, args[0]); err != nil {
					return err
				}
				released, err := log.ReleaseHold(ctx, args[0])
				if err != nil {
					return err
				}
				return a.show(released, a.describeRelease)
			})
		}),
	}
}

func (a *app) confirmRelease(ctx context.Context, log *lethe.Log, id string) error {
	if a.yes {
		return nil
	}
	holds, err := log.Holds(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(holds, func(hold lethe.HoldWithReason) bool { return strings.EqualFold(hold.ID, id) })
	if at < 0 {
		return lethe.ErrNoHold
	}
	waiting, err := log.WaitingErasures(ctx)
	if err != nil {
		return err
	}
	lines := append(a.holdLines(holds[at]), "", "No erasure is waiting.")
	if len(waiting) > 0 {
		lines[len(lines)-1] = "Erased at once, unless another hold is in the way: " + strings.Join(waiting, " ")
	}
	return a.confirm(ctx, escapeLines(lines)+"Release this hold? What is then erased or expires cannot be brought back.", "the hold stands")
}

func (a *app) describeRelease(released lethe.Released) error {
	a.out.linef("Released hold %s on %s.", released.ID, a.covered(released.Hold))
	for _, receipt := range released.Erasures {
		a.out.line("")
		if err := a.describeReceipt(receipt); err != nil {
			return err
		}
	}
	return nil
}
