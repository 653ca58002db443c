package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/evidence"
	"github.com/lethe/lethe/internal/tree"
)

func (a *app) verifyCommand() *cobra.Command {
	var archiveOnly bool
	var bundle, receipt string
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check that the log's history is as it was stored",
		Long: `Check the log's whole history, in the database and the archive, and change nothing.
Faults are listed, earliest first, and the exit code is 1.

A public key and a checkpoint that you kept elsewhere also expose a store that was
replaced or rolled back as a whole. With --archive-only and --public-key, neither
the database nor the master key is needed. A bundle or a receipt needs no store at all.`,
		Example: `  lethe verify
  lethe verify --public-key lethe.pub --checkpoint monday.checkpoint
  lethe verify --archive-only --archive /mnt/audit --public-key lethe.pub
  lethe verify --bundle audit.bundle --public-key lethe.pub --require-witness witness.pub
  lethe verify --receipt ana.receipt --public-key lethe.pub`,
		Args: noArguments,
	}
	flags := command.Flags()
	flags.BoolVar(&archiveOnly, "archive-only", false, "check the archive and not the database")
	flags.StringVar(&bundle, "bundle", "", "check the bundle in `FILE`, or - for standard input")
	flags.StringVar(&receipt, "receipt", "", "check the signed receipt of an erasure in `FILE`")
	command.MarkFlagsMutuallyExclusive("archive-only", "bundle", "receipt")
	trust := a.takesTrust(command, "Verifying")
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		options, err := trust()
		if err != nil {
			return err
		}
		var report lethe.Report
		switch {
		case flags.Changed("bundle"):
			report, err = a.verifyBundle(ctx, bundle, options)
		case flags.Changed("receipt"):
			report, err = verifyReceipt(receipt, options)
		case archiveOnly:
			report, err = a.verifyArchive(ctx, options)
		default:
			report, err = a.verifyLog(ctx, options)
		}
		if err != nil {
			return err
		}
		return a.showReport(report, archiveOnly)
	})
	return command
}

// takesTrust adds the flags for what someone knows of a log from elsewhere.
func (a *app) takesTrust(command *cobra.Command, doing string) func() (lethe.VerifyOptions, error) {
	flags := command.Flags()
	key := flags.String("public-key", "", "the `KEY` that the log must be signed with, or a file that holds it")
	checkpoint := flags.String("checkpoint", "", "a `FILE` from lethe checkpoint, which the log must extend")
	witnesses := flags.StringArray("require-witness", nil, "the `KEY` of a witness that must have cosigned, or a file that holds it; may be repeated")
	return func() (options lethe.VerifyOptions, err error) {
		options.Progress, options.AcceptOwnKey = a.messages.Progress(doing, display.Events), !flags.Changed("public-key")
		if flags.Changed("public-key") {
			options.PublicKey, err = readPublicKey(*key)
		}
		if err == nil && flags.Changed("checkpoint") {
			options.Checkpoint, err = readCheckpoint(*checkpoint)
		}
		options.Witnesses = make([]string, len(*witnesses))
		for i := 0; err == nil && i < len(*witnesses); i++ {
			options.Witnesses[i], err = readWitnessKey((*witnesses)[i])
		}
		return options, err
	}
}

func readWitnessKey(key string) (string, error) {
	if text, err := readLines(key); err == nil {
		key = text
	}
	witness, err := tree.NewWitness(key)
	if err != nil {
		return "", usagef("--require-witness takes a witness's verifier key, of the form NAME+HASH+KEY, or a file that holds that one line")
	}
	return witness.Key, nil
}

// readPublicKey quotes neither the argument nor the file, in case either is a
// secret key given by mistake.
func readPublicKey(key string) (string, error) {
	key = strings.TrimSpace(key)
	if _, err := note.NewVerifier(key); err == nil {
		return key, nil
	}
	text, err := readLines(key)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", usagef("--public-key is neither a key from `lethe public-key` nor a file that can be read (%v)", failed.Err)
	}
	key = strings.TrimSpace(text)
	if _, err := note.NewVerifier(key); err != nil {
		return "", usagef("the file for --public-key must hold the one line that `lethe public-key` prints")
	}
	return key, nil
}

// readCheckpoint also takes the one in a receipt.
func readCheckpoint(path string) ([]byte, error) {
	signed, err := readNote(path, "checkpoint")
	if err != nil {
		return nil, err
	}
	// An empty one would be taken for none, and the check would pass.
	if signed = evidence.CheckpointOf(signed); len(signed) == 0 {
		return nil, usagef("%s is empty: it must hold what `lethe checkpoint` prints", path)
	}
	return signed, nil
}

func (a *app) verifyLog(ctx context.Context, options lethe.VerifyOptions) (report lethe.Report, err error) {
	err = a.withLog(ctx, reads, func(log *lethe.Log) (err error) {
		report, err = log.Verify(ctx, options)
		return err
	})
	// Damage that keeps the log from opening is what verification looks for.
	if fault, ok := errors.AsType[*lethe.Fault](err); ok {
		return lethe.Report{Faults: []lethe.Fault{*fault}}, nil
	}
	if errors.Is(err, lethe.ErrBehindArchive) {
		return lethe.Report{Faults: []lethe.Fault{{Problem: err.Error()}}}, nil
	}
	return report, err
}

// archiveWithKey takes the key from the store if none was given.
func (a *app) archiveWithKey(ctx context.Context, options *lethe.VerifyOptions) (archive.Archive, error) {
	files, err := a.openArchive()
	if err == nil && options.PublicKey == "" {
		err = a.withLog(ctx, reads, func(log *lethe.Log) error {
			options.PublicKey = log.PublicKey()
			return nil
		})
		if err != nil {
			a.notef("Without --public-key, the key comes from the store.")
		}
	}
	return files, err
}

func (a *app) verifyArchive(ctx context.Context, options lethe.VerifyOptions) (lethe.Report, error) {
	files, err := a.archiveWithKey(ctx, &options)
	if err != nil {
		return lethe.Report{}, err
	}
	return lethe.VerifyArchive(ctx, files, options)
}

func (a *app) showReport(report lethe.Report, archiveOnly bool) error {
	if report.Faults == nil {
		report.Faults = []lethe.Fault{} // a list for scripts, never null
	}
	shown := a.show(report, func(report lethe.Report) error {
		for _, fault := range report.Faults {
			a.out.linef("FAULT  %v", &fault)
		}
		events, checkpoints := display.Count(report.Events, "event"), display.Count(report.Checkpoints, "checkpoint")
		segments := display.Count(report.Segments, "segment")
		switch {
		case !report.OK:
		case report.Bundle != nil:
			a.describeBundle(report)
		case report.Receipt != nil:
			a.describeProvedReceipt(report)
		case archiveOnly:
			a.out.linef("OK: the archive holds %s in %s, and %s. The database was not checked.", events, segments, checkpoints)
		default:
			a.out.linef("OK: log %s holds %s (%s archived, in %s) and agrees with %s.",
				a.settings.Log, events, display.Number(report.Archived), segments, checkpoints)
		}
		a.describeHistory(report)
		return nil
	})
	return both(failureOf(report), shown)
}

func failureOf(report lethe.Report) error {
	if report.OK {
		return nil
	}
	return fmt.Errorf("verification failed, with %s", display.Count(len(report.Faults), "fault"))
}

// describeHistory says who has seen the log, and what it no longer has.
func (a *app) describeHistory(report lethe.Report) {
	for _, cosigned := range report.Cosigned {
		a.out.linef("Witness %s cosigned the first %s at %s.", cosigned.Witness, display.Count(cosigned.Events, "event"), display.Time(cosigned.At))
		if later := report.Events - cosigned.Events; later > 0 && report.Bundle == nil {
			a.out.linef("Its cosignature does not cover the %s after those.", display.Count(later, "event"))
		}
	}
	if report.Expired > 0 {
		a.out.linef("Events up to %s have expired: their hashes were checked, and their records are gone.", display.Number(report.Expired))
	}
	for _, loss := range report.Losses {
		a.out.linef("A recovery gave up events %s to %s of epoch %d, and any after them that no checkpoint covered. Other events have those numbers now.",
			display.Number(loss.First), display.Number(loss.Last), loss.Epoch)
	}
	if len(report.LostKeys) > 0 {
		a.out.linef("The keys of %s were lost and given up, so their values cannot be read: %s",
			display.Count(len(report.LostKeys), "subject"), strings.Join(report.LostKeys, " "))
	}
}
