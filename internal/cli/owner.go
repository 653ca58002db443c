package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/cli/owner"
)

const (
	credentialExpiry = "how long the key works, such as 90d; the default is until it is revoked"
	maxCodeFileBytes = 4096
)

func (a *app) ownerCommand() *cobra.Command {
	return parent("owner", "Hand over or recover the owner credential, through a private directory",
		a.ownerProvisionCommand(), a.ownerAcknowledgeCommand(), a.ownerChallengeCommand(), a.ownerClaimCommand())
}

// ownerCall is the flags of an owner command, and then what it works with.
type ownerCall struct {
	mutation, dir string
	expires       periodFlag
	*owner.Owner
	accounts *account.Accounts
}

func newOwnerCall(command *cobra.Command, expiry string) *ownerCall {
	c := &ownerCall{}
	command.Args = noArguments
	command.Flags().StringVar(&c.mutation, "mutation", "", "the `ID` of this hand-over, the same in every retry")
	command.Flags().StringVar(&c.dir, "dir", "", "the private `DIR` of the secret's file")
	if expiry != "" {
		command.Flags().Var(&c.expires, "expires", expiry)
	}
	return c
}

func (c *ownerCall) request() owner.Request {
	return owner.Request{Mutation: c.mutation, Dir: c.dir, Lifetime: time.Duration(c.expires.period)}
}

func (c *ownerCall) check() error {
	if c.mutation == "" || strings.TrimSpace(c.dir) == "" {
		return usagef("give both --mutation ID and --dir DIR")
	}
	if err := delivery.CheckMutation(c.mutation); err != nil {
		return usagef("%v", err)
	}
	return nil
}

func (a *app) ownerProvisionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "provision --mutation ID --dir DIR",
		Short: "Make the first admin key, and leave it in DIR/ID.ready.json",
		Long: `Make the store's owner credential, a key with the role admin for all logs, and leave it
in DIR/ID.ready.json. Run the same command again after any failure, or at every start:
it never makes a second key.`,
		Example: `  lethe owner provision --mutation install --dir /run/lethe-owner
  jq -r .secret /run/lethe-owner/install.ready.json
  lethe owner acknowledge --mutation install --dir /run/lethe-owner`,
	}
	c := newOwnerCall(command, credentialExpiry)
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		return a.deliver(ctx, c, creates, func() (delivery.Delivery, error) { return c.Provision(ctx, c.accounts, c.request()) })
	})
	return command
}

func (a *app) ownerAcknowledgeCommand() *cobra.Command {
	command := &cobra.Command{Use: "acknowledge --mutation ID --dir DIR", Short: "Say that a secret was received, and remove its file"}
	c := newOwnerCall(command, "")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		return a.deliver(ctx, c, changes, func() (delivery.Delivery, error) { return c.Acknowledge(ctx, c.mutation, c.dir) })
	})
	return command
}

func (a *app) ownerChallengeCommand() *cobra.Command {
	command := &cobra.Command{Use: "challenge --mutation ID --dir DIR", Short: "Make a short-lived code for one claim, and leave it in DIR/ID.ready.json"}
	c := newOwnerCall(command, "how long the code works, at most 1d; the default is 15m")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		request := c.request()
		if request.Lifetime = time.Duration(c.expires.or(lethe.Period(owner.DefaultCodeLifetime))); request.Lifetime == 0 || request.Lifetime > owner.MaxCodeLifetime {
			return usagef("a code must expire, and within 1d")
		}
		return a.deliver(ctx, c, changes, func() (delivery.Delivery, error) { return c.Challenge(ctx, request) })
	})
	return command
}

func (a *app) ownerClaimCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "claim --mutation ID --dir DIR [--code-file FILE]",
		Short: "Spend a code: revoke the owner's key, and leave a new one in DIR/ID.ready.json",
		Long: `Spend the code of a challenge to open a recovery. The owner's key stops working at once,
and a new one is left in DIR/ID.ready.json. The recovery stays open until that one is
acknowledged. The code comes from standard input or --code-file, alone or as the
challenge's whole file.`,
		Example: `  lethe owner challenge --mutation code-1 --dir /run/lethe-owner
  lethe owner claim --mutation recovery-1 --dir /run/lethe-owner < /run/lethe-owner/code-1.ready.json`,
	}
	c := newOwnerCall(command, credentialExpiry)
	codeFile := command.Flags().String("code-file", "-", "the `FILE` that holds the code")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := c.check(); err != nil {
			return err
		}
		code, err := a.readCode(*codeFile)
		if err != nil {
			return err
		}
		return a.deliver(ctx, c, changes, func() (delivery.Delivery, error) { return c.Claim(ctx, c.accounts, c.request(), code) })
	})
	return command
}

// readCode takes no code from the command line, which other users can read.
func (a *app) readCode(path string) (string, error) {
	source := a.stdin
	if _, isCode := owner.FindCode(path); isCode || path == "-" && isTerminal(source) {
		return "", usagef("give the code on standard input, or name the file that holds it with --code-file")
	} else if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("opening --code-file: %w", errors.Unwrap(err)) // the path may be a mistyped code
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(source, maxCodeFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("reading the code: %w", err)
	}
	code, ok := owner.FindCode(string(text))
	if !ok || len(text) > maxCodeFileBytes {
		return "", usagef("the input must be UTF-8 text of at most 4 KiB with one code, which starts with lethe_code_")
	}
	return code, nil
}

// deliver opens the store for a call, and shows the delivery that work returns.
func (a *app) deliver(ctx context.Context, c *ownerCall, mode access, work func() (delivery.Delivery, error)) error {
	if err := c.check(); err != nil {
		return err
	}
	return a.withAccounts(ctx, mode, func(store *lethe.Store, accounts *account.Accounts) error {
		log, err := store.OwnLog(ctx)
		if err != nil {
			return err
		}
		c.accounts = accounts
		if c.Owner, err = owner.New(store, log, nil); err != nil {
			return err
		}
		done, err := work()
		if err != nil {
			return withOwnerStep(err, a.program.spell)
		}
		return a.show(done, func(done delivery.Delivery) error { return a.describeDelivery(done, store.Now()) })
	})
}

func (a *app) describeDelivery(d delivery.Delivery, now time.Time) error {
	if d.State == delivery.Acknowledged {
		a.notef("The %s of mutation %s was acknowledged at %s, and its file is gone.", d.Kind, d.Mutation, display.Time(d.AcknowledgedAt))
		return nil
	}
	if !d.ExpiresAt.IsZero() && now.Before(d.ExpiresAt) {
		a.notef("The %s expires at %s.", d.Kind, display.Time(d.ExpiresAt))
	} else if !d.ExpiresAt.IsZero() {
		a.notef("The %s expired at %s. A new one needs a new mutation id.", d.Kind, display.Time(d.ExpiresAt))
	}
	a.notef("Copy the secret from this file, then run `lethe owner acknowledge` with the same --mutation and --dir:")
	a.out.line(d.File)
	return nil
}
