package cli

import (
	"context"
	"crypto/sha256"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/transparency-dev/formats/proof"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/tree"
)

func (a *app) proveCommand() *cobra.Command {
	var oldSize int64
	command := &cobra.Command{
		Use:   "prove SEQ | --from SIZE",
		Short: "Prove that an event is in the log, or that the log only grew",
		Long: `Print an RFC 6962 proof with the signed checkpoint that it leads to: that event SEQ
is in the log, or with --from, that the log extends what it was at SIZE events.
A proof holds no personal value in the clear.`,
		Example: `  lethe prove 42 > 42.tlog-proof
  lethe prove --from 1000 --json`,
	}
	command.Flags().Int64Var(&oldSize, "from", 0, "prove consistency with the log at this `SIZE`")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		consistency := command.Flags().Changed("from")
		if consistency && len(args) == 0 {
			return a.proveConsistency(ctx, oldSize)
		}
		if consistency || len(args) != 1 {
			return usagef("prove takes either one event's sequence number or --from SIZE")
		}
		seq, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil || seq < 1 {
			return usagef("a sequence number is a whole number from 1, as in the SEQ column of `lethe search`")
		}
		return a.proveInclusion(ctx, seq)
	})
	return command
}

// proveInclusion prints c2sp.org/tlog-proof, with the record as the extra data.
func (a *app) proveInclusion(ctx context.Context, seq int64) error {
	return a.withLog(ctx, reads, func(log *lethe.Log) error {
		inclusion, err := log.ProveInclusion(ctx, seq)
		if err != nil {
			return err
		}
		return a.show(inclusion, func(p lethe.InclusionProof) error {
			file := proof.TLogProof{Index: uint64(p.Seq - 1), ExtraData: []byte(p.Record), Checkpoint: []byte(p.Checkpoint)}
			for _, hash := range p.Hashes {
				file.Hashes = append(file.Hashes, [sha256.Size]byte(hash))
			}
			_, err := a.out.Write(file.Marshal())
			return err
		})
	})
}

// proveConsistency prints the body of c2sp.org/tlog-witness's add-checkpoint.
func (a *app) proveConsistency(ctx context.Context, oldSize int64) error {
	return a.withLog(ctx, reads, func(log *lethe.Log) error {
		consistency, err := log.ProveConsistency(ctx, oldSize)
		if err != nil {
			return err
		}
		return a.show(consistency, func(p lethe.ConsistencyProof) error {
			_, err := a.out.Write(tree.AppendExtension(nil, p.OldSize, p.Hashes, []byte(p.Checkpoint)))
			return err
		})
	})
}
