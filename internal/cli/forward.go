package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/settings"
)

var oneDestination = arguments(1, 1, "one destination's name")

func (a *app) forwardCommand() *cobra.Command {
	table := a.tabulate("There are no destinations. Add one with `lethe forward create`.", func(d forward.Destination) []string {
		return []string{d.Name, string(d.Kind), d.Origin, peopleAs(d), string(d.State), display.Number(d.Lag), d.Advice()}
	}, "DESTINATION", "KIND", "ORIGIN", "PEOPLE", "STATE", "LAG", "PROBLEM")
	setPaused := func(verb, short string, paused bool) *cobra.Command {
		return &cobra.Command{
			Use: verb + " NAME", Short: short, Args: oneDestination,
			RunE: a.action(func(ctx context.Context, args []string) error {
				return a.changeDestination(ctx, args[0], forward.Change{Paused: &paused})
			}),
		}
	}
	return parent("forward", "Send the log to webhooks, Splunk or syslog", a.forwardCreateCommand(), &cobra.Command{
		Use: "list", Short: "List the destinations, with their lag", Args: noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.forwarding(ctx, reads, table, func(f *forward.Forwarder, log *lethe.Log) ([]forward.Destination, error) { return f.List(ctx, log) })
		}),
	}, &cobra.Command{
		Use: "show NAME", Short: "Show a destination, with its last failure", Args: oneDestination,
		RunE: a.action(func(ctx context.Context, args []string) error {
			return a.forwarding(ctx, reads, a.describeDestination, func(f *forward.Forwarder, log *lethe.Log) (forward.Destination, error) {
				return f.Get(ctx, log, args[0])
			})
		}),
	}, a.forwardTestCommand(), a.forwardChangeCommand(),
		setPaused("pause", "Stop sending to a destination, and keep its place", true),
		setPaused("resume", "Go on sending from where a destination stopped", false),
		&cobra.Command{
			Use: "delete NAME", Short: "Delete a destination, and destroy its secret", Args: oneDestination,
			RunE: a.action(func(ctx context.Context, args []string) error {
				return a.forwarding(ctx, changes, func(d forward.Destination) error {
					a.out.linef("Deleted destination %s. It had been sent the log up to event %d.", d.Name, d.Sent)
					return nil
				}, func(f *forward.Forwarder, log *lethe.Log) (forward.Destination, error) {
					return f.Delete(ctx, log, args[0])
				})
			}),
		})
}

// forwarding works on the log's destinations, and shows the result.
func (a *app) forwarding[Result any](ctx context.Context, mode access, forPeople func(Result) error, work func(*forward.Forwarder, *lethe.Log) (Result, error)) error {
	_, allow, err := a.reach()
	if err != nil {
		return err
	}
	return a.withLog(ctx, mode, func(log *lethe.Log) error {
		result, err := work(forward.New(log.Store(), forward.Options{Allow: allow}), log)
		if errors.Is(err, forward.ErrNoDestination) {
			return fmt.Errorf("%w; %s", err, a.program.spell("`lethe forward list` shows them"))
		} else if err != nil {
			return err
		}
		return a.show(result, forPeople)
	})
}

func (a *app) forwardTestCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "test NAME", Short: "Send a test event from this machine, and exit 1 if it is not taken", Args: oneDestination,
		RunE: a.action(func(ctx context.Context, args []string) error {
			var result forward.TestResult
			err := a.forwarding(ctx, changes, func(forward.TestResult) error {
				if result.OK {
					a.out.line("The receiver took the test event.")
				}
				return nil
			}, func(f *forward.Forwarder, log *lethe.Log) (_ forward.TestResult, err error) {
				result, err = f.Test(ctx, log, args[0])
				return result, err
			})
			switch {
			case err != nil || result.OK:
				return err
			case strings.Contains(result.Failure, "egress-allow"):
				return errors.New(result.Failure + "; this command sends the test itself, so give it the same --egress-allow as the server")
			}
			return errors.New(result.Failure)
		}),
	}
	a.addSettings(command.Flags(), func(s settings.Setting) bool { return s.Name == "egress-allow" })
	return command
}

func peopleAs(d forward.Destination) string {
	if d.Personal {
		return "personal values"
	}
	return "pseudonyms"
}

func (a *app) describeDestination(d forward.Destination) error {
	line := func(isShown bool, label, value string) {
		if isShown {
			a.out.linef("%-14s %s", label, value)
		}
	}
	line(true, "Destination", d.Name+" ("+d.ID+")")
	line(true, "Receiver", string(d.Kind)+" at "+d.Origin)
	line(d.Index != "", "Index", d.Index)
	line(d.CA != "", "Trusts", "its own CA")
	line(true, "People", peopleAs(d))
	line(len(d.Actions) > 0, "Actions", strings.Join(d.Actions, ", ")+", and erasures")
	line(true, "State", string(d.State))
	line(d.Advice() != "" && d.State != forward.Failing, "Problem", d.Advice())
	line(true, "Sent", "up to event "+strconv.FormatInt(d.Sent, 10))
	line(true, "Lag", display.Count(d.Lag, "event"))
	line(!d.WaitingSince.IsZero(), "Waiting since", display.Time(d.WaitingSince))
	line(d.Missed > 0, "Missed", display.Count(d.Missed, "event")+", which expired first")
	line(!d.DeliveredAt.IsZero(), "Last delivery", display.Time(d.DeliveredAt))
	line(d.LastFailure != "", "Last failure", display.Time(d.FailedAt)+": "+d.LastFailure)
	line(!d.RetryAt.IsZero() && d.State == forward.Failing, "Next attempt", display.Time(d.RetryAt))
	return nil
}
