package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
)

func (a *app) checkpointCommand() *cobra.Command {
	type result struct {
		Checkpoint string `json:"checkpoint"`
	}
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed statement of the log's size and root hash",
		Long: `Sign the log's size and root hash, put the note in the archive and print it. Keep it
somewhere else, and lethe verify --checkpoint shows that no history up to it has changed.`,
		Example: "  lethe checkpoint > monday.checkpoint",
		Args:    noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withLog(ctx, changes, func(log *lethe.Log) error {
				signed, err := log.Checkpoint(ctx)
				if err != nil {
					return err
				}
				return a.show(result{string(signed)}, func(r result) error {
					_, err := io.WriteString(a.out, r.Checkpoint)
					return err
				})
			})
		}),
	}
}

func (a *app) publicKeyCommand() *cobra.Command {
	type result struct {
		PublicKey string `json:"public_key"`
	}
	return &cobra.Command{
		Use:     "public-key",
		Short:   "Print the key that verifies the log's signatures",
		Example: "  lethe public-key > lethe.pub",
		Args:    noArguments,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.withLog(ctx, reads, func(log *lethe.Log) error {
				return a.show(result{log.PublicKey()}, func(r result) error {
					a.out.line(r.PublicKey)
					return nil
				})
			})
		}),
	}
}
