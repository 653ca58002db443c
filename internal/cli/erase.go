package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) eraseCommand() *cobra.Command {
	var reason, receiptFile string
	var dryRun bool
	command := &cobra.Command{
		Use:   "erase ALIAS|SUBJECT...",
		Short: "Forget a person for good",
		Long: `Destroy a person's keys and aliases. Their events stay and still verify, but their
values read [redacted] for ever, in the database and in the archive.

Under a hold only the request is recorded, and the erasure runs at the release.

It shows whom it would erase and asks. Without a terminal it needs --yes.`,
		Example: `  lethe erase ana@example.org --dry-run
  lethe erase u_17 --source billing-api --reason 'request 2291' --yes`,
	}
	who := takesPerson(command)
	command.Flags().StringVar(&reason, "reason", "", "`TEXT` to keep, sealed, with the erasure event")
	command.Flags().StringVar(&receiptFile, "receipt", "", "write the signed receipt to `FILE`, for lethe verify --receipt")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show whom it would erase, and change nothing")
	command.RunE = a.action(func(ctx context.Context, names []string) error {
		if err := a.canAsk("an erasure", "--dry-run"); err != nil && !dryRun {
			return err
		}
		return a.withLog(ctx, unlessDry(dryRun, searches), func(log *lethe.Log) error {
			if dryRun {
				return a.previewErasure(ctx, log, who(names))
			}
			return a.erase(ctx, log, who(names), reason, receiptFile)
		})
	})
	return command
}

func (a *app) erase(ctx context.Context, log *lethe.Log, who lethe.Who, reason, receiptFile string) (err error) {
	if !a.yes {
		if who, err = a.confirmErasure(ctx, log, who); err != nil {
			return err
		}
	}
	receipt, err := log.Erase(ctx, who, reason)
	if err != nil {
		return err
	}
	return both(a.show(receipt, a.describeReceipt), a.saveReceipt(receiptFile, receipt))
}

// erasable returns the person, or the refusal that an erasure would give.
func (a *app) erasable(ctx context.Context, log *lethe.Log, who lethe.Who) (foundPerson, error) {
	person, err := a.findForDestruction(ctx, log, who)
	if err == nil && person.Ambiguity != "" {
		err = &lethe.AmbiguousError{Ambiguity: person.Ambiguity, Subjects: person.Subjects}
	}
	return person, err
}

func (a *app) previewErasure(ctx context.Context, log *lethe.Log, who lethe.Who) error {
	person, err := a.erasable(ctx, log, who)
	if err != nil {
		return err
	}
	return a.show(person, func(person foundPerson) error {
		err := describePerson(a.out, person)
		subjects := display.Count(len(person.Subjects), "subject")
		if len(person.Holds) > 0 {
			a.out.linef("Would record the request, and erase %s from log %s once no hold is in the way. Nothing was changed.", subjects, a.settings.Log)
		} else {
			a.out.linef("Would erase %s from log %s. Nothing was changed.", subjects, a.settings.Log)
		}
		return err
	})
}

// confirmErasure returns the subjects that were shown and agreed to. An alias
// could lead to more of them by the time of the answer.
func (a *app) confirmErasure(ctx context.Context, log *lethe.Log, who lethe.Who) (lethe.Who, error) {
	person, err := a.erasable(ctx, log, who)
	if err != nil {
		return lethe.Who{}, err
	}
	if err := a.confirmAbout(ctx, person, "Erase this person from log "+a.settings.Log+"?", "nothing was erased"); err != nil {
		return lethe.Who{}, err
	}
	var shown lethe.Who
	for _, subject := range person.Subjects {
		shown.Names = append(shown.Names, subject.ID)
	}
	return shown, nil
}

// describeRequest shows the receipt of an erasure that has destroyed nothing yet.
func (a *app) describeRequest(receipt lethe.Receipt) {
	a.out.linef("Not erased yet: %s of log %s can still be read. The request is recorded, and runs by itself.", display.Count(len(receipt.Subjects), "subject"), receipt.Log)
	a.out.line("")
	a.out.linef("State        %s", receipt.State)
	a.out.linef("Waiting for  %s", receipt.Waiting)
	a.out.linef("Subjects     %s", strings.Join(receipt.Subjects, " "))
	a.out.linef("Request      event %d", receipt.Seq)
}

func (a *app) describeReceipt(receipt lethe.Receipt) error {
	if receipt.ErasedAt.IsZero() {
		a.describeRequest(receipt)
		return nil
	}
	a.out.linef("Erased %s from log %s.", display.Count(len(receipt.Subjects), "subject"), receipt.Log)
	a.out.line("")
	a.out.linef("State        %s", receipt.State)
	if receipt.Waiting != "" {
		a.out.linef("Waiting for  %s", receipt.Waiting)
	}
	a.out.linef("Subjects     %s", strings.Join(receipt.Subjects, " "))
	a.out.linef("Event        %d, at %s", receipt.Seq, display.Time(receipt.ErasedAt))
	if !receipt.LateUntil.IsZero() {
		a.out.linef("Late events  stored redacted until %s", display.Time(receipt.LateUntil))
	}
	if len(receipt.Doubtful) > 0 {
		a.out.linef("Left         %s, which may be someone else's", strings.Join(receipt.Doubtful, " "))
	}
	a.describeOutOfReach(receipt.OutOfReach)
	if receipt.State == lethe.ReceiptPending {
		a.notef("The person can no longer be read. To finish, run `lethe erase %s --yes`.", strings.Join(receipt.Subjects, " "))
	}
	return nil
}
