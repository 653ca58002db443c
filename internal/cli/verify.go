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
	"github.com/lethe/lethe/internal/cli/display"
)

func (a *app) verifyCommand() *cobra.Command {
	var archiveOnly bool
	var key, checkpoint string
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check that the log's history is as it was stored",
		Long: `Check the log's whole history, in the database and the archive, and change nothing.
Faults are listed, earliest first, and the exit code is 1.

A public key and a checkpoint that you kept elsewhere also expose a store that was
replaced or rolled back as a whole. With --archive-only and --public-key, neither
the database nor the master key is needed.`,
		Example: `  lethe verify
  lethe verify --public-key lethe.pub --checkpoint monday.checkpoint
  lethe verify --archive-only --archive /mnt/audit --public-key lethe.pub`,
		Args: noArguments,
	}
	flags := command.Flags()
	flags.BoolVar(&archiveOnly, "archive-only", false, "check the archive and not the database")
	flags.StringVar(&key, "public-key", "", "the `KEY` that the log must be signed with, or a file that holds it")
	flags.StringVar(&checkpoint, "checkpoint", "", "a `FILE` from lethe checkpoint, which the log must extend")
	command.RunE = a.action(func(ctx context.Context, _ []string) (err error) {
		options := lethe.VerifyOptions{Progress: a.messages.Progress("Verifying", display.Events)}
		if flags.Changed("public-key") {
			if options.PublicKey, err = readPublicKey(key); err != nil {
				return err
			}
		}
		if flags.Changed("checkpoint") {
			if options.Checkpoint, err = readCheckpoint(checkpoint); err != nil {
				return err
			}
		}
		verify := a.verifyLog
		if archiveOnly {
			verify = a.verifyArchive
		}
		report, err := verify(ctx, options)
		if err != nil {
			return err
		}
		return a.showReport(report, archiveOnly)
	})
	return command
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

func readCheckpoint(path string) ([]byte, error) {
	text, err := readLines(path)
	if err != nil {
		return nil, usagef("reading the checkpoint: %v", err)
	}
	// An empty one would be taken for none, and the check would pass.
	if text == "" {
		return nil, usagef("%s is empty: it must hold what `lethe checkpoint` prints", path)
	}
	return []byte(text), nil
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

func (a *app) verifyArchive(ctx context.Context, options lethe.VerifyOptions) (lethe.Report, error) {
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
	if err != nil {
		return lethe.Report{}, err
	}
	return lethe.VerifyArchive(ctx, files, options)
}

func (a *app) showReport(report lethe.Report, archiveOnly bool) error {
	if report.Faults == nil {
		report.Faults = []lethe.Fault{} // a list for scripts, never null
	}
	shown := show(a, report, func(report lethe.Report) error {
		for _, fault := range report.Faults {
			a.out.linef("FAULT  %v", &fault)
		}
		events, checkpoints := display.Count(report.Events, "event"), display.Count(report.Checkpoints, "checkpoint")
		segments := display.Count(report.Segments, "segment")
		if report.OK && archiveOnly {
			a.out.linef("OK: the archive holds %s in %s, and %s. The database was not checked.", events, segments, checkpoints)
		} else if report.OK {
			a.out.linef("OK: log %s holds %s (%s archived, in %s) and agrees with %s.",
				a.settings.Log, events, display.Number(report.Archived), segments, checkpoints)
		}
		if report.Expired > 0 {
			a.out.linef("Events up to %d have expired: their hashes were checked, and their records are gone.", report.Expired)
		}
		return nil
	})
	if !report.OK {
		return both(fmt.Errorf("verification failed, with %s", display.Count(len(report.Faults), "fault")), shown)
	}
	return shown
}
