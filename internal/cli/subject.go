package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) subjectCommand() *cobra.Command {
	return parent("subject", "See or export what is held about a person, or give up a lost key", a.subjectShowCommand(), a.subjectExportCommand(), a.acknowledgeLossCommand())
}

func (a *app) subjectShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show ALIAS|SUBJECT...",
		Short:   "Show a person's subjects, aliases and number of events",
		Example: "  lethe subject show ana@example.org",
	}
	who := takesPerson(command)
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		return a.withLog(ctx, searches, func(log *lethe.Log) error {
			person, err := findPerson(ctx, log, who(names))
			if err != nil && !person.Uncounted {
				return err
			}
			return both(err, a.show(person, func(person foundPerson) error { return describePerson(a.out, person) }))
		})
	})
	return command
}

func (a *app) acknowledgeLossCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:   "acknowledge-loss SUBJECT...",
		Short: "Give up keys that are lost or do not unwrap",
		Long: `Record in the log that these subjects' keys are gone for good. Their values stay
redacted and marked as lost; appends, verification and pruning work again.

A key that is found later is of no use, so first try to restore it from a backup.
It shows the subjects and asks. Without a terminal it needs --yes.`,
		Example: "  lethe subject acknowledge-loss 01JQ8ZK5V3T7W2M9XH4B6C0DEF --reason 'incident 88'",
		Args:    arguments(1, unlimited, "the subject ids that doctor lists"),
	}
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` to keep, sealed, with the event")
	command.RunE = a.action(func(ctx context.Context, subjects []string) error {
		if err := a.canAsk("acknowledging a loss", "`lethe subject show`"); err != nil {
			return err
		}
		return a.withLog(ctx, changes, func(log *lethe.Log) error {
			if err := a.confirmLoss(ctx, log, subjects); err != nil {
				return err
			}
			receipt, err := log.AcknowledgeLoss(ctx, subjects, reason)
			if err != nil {
				return err
			}
			return a.show(receipt, a.describeLoss)
		})
	})
	return command
}

func (a *app) confirmLoss(ctx context.Context, log *lethe.Log, subjects []string) error {
	if a.yes {
		return nil
	}
	person, err := a.findForDestruction(ctx, log, lethe.Who{Names: subjects})
	if err != nil {
		return err
	}
	person.Ambiguity = "" // they need not be one person
	return a.confirmAbout(ctx, person, "Give up these subjects' keys in log "+a.settings.Log+"?", "no loss was acknowledged")
}

func (a *app) describeLoss(receipt lethe.Receipt) error {
	subjects := strings.Join(receipt.Subjects, " ")
	a.out.linef("Acknowledged the loss of %s in log %s, as event %d: %s", display.Count(len(receipt.Subjects), "key"), receipt.Log, receipt.Seq, subjects)
	if receipt.State == lethe.ReceiptPending {
		a.notef("A step is still to do: %s. To finish, run `lethe doctor --repair`.", hidePasswords(receipt.Waiting))
	}
	return nil
}
