// Package command gives an application the commands of lethe, running with its own
// projections and listeners. A rebuild and a prune need that code, so plain lethe
// refuses them on a store that has an application's projections.
//
// As a program of its own:
//
//	func main() { command.Main(command.Options{Store: app.StoreOptions()}) }
//
// Or as "myapp lethe", in a cobra tree:
//
//	root.AddCommand(command.New(&command.Options{Store: app.StoreOptions()}))
//	os.Exit(command.ExitCode(root.ExecuteContext(ctx)))
package command

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/cli"
)

// Options are the application's part in the commands.
type Options struct {
	// Store is what the application gives [lethe.Open]. A flag, a LETHE_ variable or
	// lethe.yaml wins over its Dir, Database, Archive and MasterKey, each by itself.
	// MustExist and ReadOnly are each command's own choice.
	Store lethe.Options
	// Log is the log that is meant unless a setting names one. The default is "default".
	Log string
	// Name is what users type. The default is the program's file name for [Main],
	// and "lethe" for [New].
	Name string
}

func (o *Options) program(name string) cli.Program {
	return cli.Program{Name: name, Store: o.Store, Log: o.Log}
}

// Bulk work makes much short-lived garbage over a small live heap. Collecting
// it seldom is faster, and the limit leaves room under 200 MiB for SQLite's
// memory, which is outside the Go heap.
const (
	gcPercent   = 400
	memoryLimit = 128 << 20
	// A server holds the keys of many logs, and requests under way.
	serverMemoryLimit = 768 << 20
)

// Main runs the process's command line, and exits. It handles signals, and tunes
// the garbage collector unless GOGC and GOMEMLIMIT do.
func Main(options Options) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	program := options.program(cmp.Or(options.Name, filepath.Base(os.Args[0])))
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
		program.OnServe = func() { debug.SetMemoryLimit(serverMemoryLimit) }
	}
	// Dying of a closed pipe would skip the checkpoint that closing a store writes.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	os.Exit(program.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// New returns the commands as one subcommand. It reads the options when it runs, so
// a PersistentPreRun hook may still fill them in. It stops, and closes its store,
// when the command's context ends.
//
// Every argument is Lethe's, so none collides with the application's flags. Those
// are parsed only before the subcommand's name, and only if the root has
// TraverseChildren. It reports its own errors; give the one returned to [ExitCode].
func New(options *Options) *cobra.Command {
	run := func(command *cobra.Command, args []string) error {
		program := options.program(command.CommandPath())
		ctx := cmp.Or(command.Context(), context.Background()) // "myapp help lethe" sets none
		if code := program.Run(ctx, args, command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()); code != 0 {
			return exitError(code)
		}
		return nil
	}
	mounted := &cobra.Command{
		Use:                cmp.Or(options.Name, "lethe"),
		Short:              cli.Summary,
		DisableFlagParsing: true,
		SilenceErrors:      true,
		SilenceUsage:       true,
		RunE:               run,
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return options.program(command.CommandPath()).Completions(args), cobra.ShellCompDirectiveDefault
		},
	}
	mounted.SetHelpFunc(func(command *cobra.Command, _ []string) {
		_ = run(command, []string{"--help"}) // it has reported a failure to write
	})
	return mounted
}

type exitError int

func (e exitError) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// ExitCode returns the exit code for what a cobra tree returned: 0 for nil, 2 for
// wrong usage of the commands from [New], and 1 for any other error.
func ExitCode(err error) int {
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	if err != nil {
		return 1
	}
	return 0
}
