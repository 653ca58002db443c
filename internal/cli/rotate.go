package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/settings"
)

func (a *app) masterKeyCommand() *cobra.Command {
	var location string
	rotate := &cobra.Command{
		Use:   "rotate --to URL",
		Short: "Rewrap every key under a new master key, while the store is in use",
		Long: `Rewrap every key under a new master key. No record changes. Running servers follow if
they can reach the new key at the same URL. If it stops, keep both keys and run it again.

Destroying the old key afterwards is what takes erased people out of reach in older
backups. It also makes those backups useless, so make a new one first.

It asks. Without a terminal it needs --yes.`,
		Example: `  lethe master-key rotate --to /etc/lethe/2027.key
  lethe master-key rotate --to vault://vault.example.org:8200/transit/lethe`,
		Args: noArguments,
	}
	rotate.Flags().StringVar(&location, "to", "", "the new key's `URL`: a path, which is made if there is no such file, env:NAME or vault://…")
	rotate.RunE = a.action(func(ctx context.Context, _ []string) error { return a.rotateMasterKey(ctx, location) })
	return parent("master-key", "Change the master key", rotate)
}

func (a *app) rotateMasterKey(ctx context.Context, location string) error {
	if location == "" {
		return usagef("rotate takes --to and where the new key is, or is to be made")
	}
	rotation, err := rotationTo(location)
	if err == nil {
		err = a.settings.CheckNewKey(rotation.To)
	}
	if err != nil {
		return err
	}
	if err := a.canAsk("a rotation", "`lethe doctor`"); err != nil {
		return err
	}
	return a.withStore(ctx, changes, func(store *lethe.Store) error {
		if !a.yes {
			a.notef("Afterwards only the key at %s opens the store, and every process needs it.", rotation.Location)
			if err := a.confirm(ctx, "Rotate?", "nothing was rotated"); err != nil {
				return err
			}
		}
		rotated, err := store.RotateMasterKey(ctx, rotation)
		if err != nil {
			return err
		}
		return a.show(rotated, func(rotated lethe.Rotated) error {
			a.describeRotated(rotated, rotation.Location)
			return nil
		})
	})
}

func rotationTo(location string) (lethe.RotateOptions, error) {
	to, err := settings.MasterKeyAt(location)
	// Other processes have other working directories.
	if file, ok := to.(interface{ Path() string }); ok && err == nil {
		location, err = filepath.Abs(file.Path())
	}
	return lethe.RotateOptions{To: to, Location: location}, err
}

func (a *app) describeRotated(r lethe.Rotated, location string) {
	if r.From == r.To {
		a.out.linef("Nothing to do: the master key is %s already.", r.To)
		return
	}
	a.out.linef("Rotated from the key %s to the key %s: %s rewrapped in %s.", r.From, r.To, display.Count(r.Keys, "key"), display.Count(r.Logs, "log"))
	a.out.line("")
	a.out.linef("1. Give every process --master-key %s, and keep a copy of that key.", location)
	a.out.line(a.program.spell("2. Make a new backup with `lethe backup -o FILE`. Earlier ones need the old key."))
	a.out.line("3. Then the old key can be destroyed. Until it is, it opens erased people in those backups.")
}

func (a *app) signingKeyCommand() *cobra.Command {
	type result struct {
		PublicKey string `json:"public_key"`
	}
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Go on with a new signing key, and destroy the old one",
		Long: `Give the log a new signing key, by an event that both keys sign, and destroy the old one.
Earlier public keys still verify the whole log. Make a new backup afterwards: after a
recovery from an older one they no longer do.

It asks. Without a terminal it needs --yes.`,
		Args: noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if err := a.canAsk("a change of signing key", "`lethe public-key`"); err != nil {
				return err
			}
			return a.withLog(ctx, changes, func(log *lethe.Log) error {
				if !a.yes {
					if err := a.confirm(ctx, fmt.Sprintf("Replace the signing key of log %s, and destroy the old one?", log.Name()), "the key was not changed"); err != nil {
						return err
					}
				}
				publicKey, err := log.ChangeSigningKey(ctx)
				if err != nil {
					return err
				}
				return a.show(result{publicKey}, func(r result) error {
					a.out.line(r.PublicKey)
					a.notef("That is the new public key. Make a new backup with `lethe backup -o FILE`.")
					return nil
				})
			})
		}),
	}
	return parent("signing-key", "Change a log's signing key", rotate)
}
