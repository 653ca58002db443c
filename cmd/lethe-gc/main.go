// Command lethe-gc shrinks the acknowledgements of dead one-time secrets to tombstones.
// It carries out one command file and exits. docs/delivery.md has its rules.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/cli/owner"
)

// identity is the actor of every collection, whoever runs the program.
var identity = lethe.Party{Type: "system", ID: "lethe-gc"}

func main() {
	// Dying of a closed pipe would skip the checkpoint that closing a store writes.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr, time.Now))
}

// run returns the exit code: 0 for done, 1 for failed and 2 for wrong usage.
func run(ctx context.Context, args []string, stdout, stderr io.Writer, now func() time.Time) int {
	j, err := parse(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err != nil {
		display.NewMessages(stderr, false).Print("lethe-gc: " + err.Error() + "\nSee `lethe-gc --help`.\n")
		return 2
	}
	j.store.Now = now
	report, err := j.collect(ctx)
	if report.Results != nil {
		err = errors.Join(err, json.NewEncoder(stdout).Encode(report))
	}
	if err == nil && j.command.One != nil {
		if result := report.Results[0]; result.Outcome != gc.Collected && result.Outcome != gc.AlreadyCollected {
			err = fmt.Errorf("mutation %q was not collected: %s", result.Mutation, result.Outcome)
		}
	}
	if err != nil {
		display.NewMessages(stderr, false).Print("lethe-gc: " + err.Error() + "\n")
		return 1
	}
	return 0
}

func (j job) collect(ctx context.Context) (_ gc.Report, err error) {
	store, log, err := lethe.OpenOwnLog(ctx, j.store)
	if errors.Is(err, lethe.ErrNoLog) {
		return gc.Report{}, errors.New("this store has never issued a one-time secret")
	} else if err != nil {
		return gc.Report{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	credential, err := owner.New(store, log, nil)
	if err != nil {
		return gc.Report{}, err
	}
	options := gc.Options[*lethe.Tx]{Deliveries: credential.Options, Policy: j.policy, End: credential.End, Record: record}
	return gc.Run(lethe.WithCaller(ctx, identity), options, j.command, j.dir)
}

func record(ctx context.Context, tx *lethe.Tx, tombstone gc.Tombstone) error {
	data, err := json.Marshal(tombstone)
	if err != nil {
		return err
	}
	return tx.RecordActivity(ctx, lethe.Activity{Name: "delivery.collected", Data: data})
}
