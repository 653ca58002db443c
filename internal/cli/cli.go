// Package cli is the lethe command. To add a command, write a method of app that
// returns it, in a file of its own, and list it in root.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/cli/display"
	"github.com/lethe/lethe/internal/settings"
)

// app is what the commands share.
type app struct {
	program  Program
	stdin    io.Reader
	out      *output
	stderr   io.Writer
	messages *display.Messages
	settings settings.Settings
	yes      bool
	// parsed is set once the command line has been accepted.
	parsed bool
}

// Run runs one command line, and returns its exit code. When ctx ends, the
// command stops and closes its store.
func (p Program) Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	p.Store = account.With(forward.With(p.Store))
	a := &app{program: p, stdin: stdin, out: newOutput(stdout), stderr: stderr, messages: display.NewMessages(stderr, isTerminal(stderr))}
	root := a.root()
	root.SetOut(a.out)
	root.SetErr(stderr)

	command, args, err := separateQuery(root, args)
	if err == nil {
		root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
		command, err = root.ExecuteContextC(ctx)
	}
	if err != nil && !a.parsed {
		// Cobra indents its suggestions with a tab, which would be shown escaped.
		err = usagef("%s", strings.TrimSpace(strings.ReplaceAll(err.Error(), "\n\t", "\n  ")))
	}
	if flushed := a.out.Flush(); !errors.Is(err, flushed) {
		err = both(err, flushed)
	}
	return a.exit(ctx, command, err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "lethe",
		Short: Summary,
		Example: `  lethe serve --sample
  lethe import audit-logs/
  lethe search actor:bob
  lethe erase bob
  lethe retention set --keep 90d
  lethe prune
  lethe verify`,
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("lethe {{.Version}}\n")
	shared := root.PersistentFlags()
	a.addSettings(shared, func(s settings.Setting) bool { return len(s.Commands) == 0 })
	shared.String(settings.ConfigFlag, settings.DefaultFile, "the settings `FILE`")
	shared.Bool(settings.JSONFlag, false, "print JSON instead of tables")
	shared.BoolVarP(&a.yes, "yes", "y", false, "do not ask before destroying something")

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			a.addSettings(command.PersistentFlags(), func(s settings.Setting) bool { return slices.Contains(s.Commands, command.Name()) })
			root.AddCommand(command)
		}
	}
	section("Server", a.serveCommand(), a.consoleCommand(), a.accountCommand(), a.ownerCommand(), a.grantsCommand())
	section("Events", a.importCommand(), a.searchCommand(), a.exportCommand(), a.forwardCommand())
	section("People", a.eraseCommand(), a.subjectCommand(), a.holdCommand())
	section("Directory", a.directoryCommands()...)
	section("Retention", a.retentionCommand(), a.pruneCommand(), a.sweepCommand())
	section("Proof", a.verifyCommand(), a.checkpointCommand(), a.publicKeyCommand(), a.proveCommand(), a.readCommand(), a.reportCommand())
	section("Projections", a.rebuildCommand(), a.projectionCommand())
	section("Store", append([]*cobra.Command{a.doctorCommand(), a.logCommand()}, a.restoreCommands()...)...)
	root.AddCommand(a.versionCommand())
	a.program.adopt(root)
	return root
}

func (a *app) addSettings(flags *pflag.FlagSet, wanted func(settings.Setting) bool) {
	for _, s := range settings.All {
		if wanted(s) {
			if flags.String(s.Name, s.Shown(a.program.defaults()), s.Usage+" ($"+s.Variable+")"); s.IsSwitch {
				flags.Lookup(s.Name).NoOptDefVal = "true"
			}
		}
	}
}

// commandCaller is the actor of the events that a command causes. A user's name would be
// a personal value; their number is what the machine's own logs go by.
func commandCaller() lethe.Party {
	caller := lethe.Party{Type: "command"}
	if uid := os.Getuid(); uid >= 0 {
		caller.ID = "uid:" + strconv.Itoa(uid)
	}
	return caller
}

// action makes a command's RunE, which runs with the settings loaded.
func (a *app) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		a.parsed = true
		given := map[string]string{}
		command.Flags().Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
		if a.settings, err = settings.Load(given, a.program.defaults()); err != nil {
			return err
		}
		defer a.messages.EndProgress()
		return run(lethe.WithCaller(command.Context(), commandCaller()), args)
	}
}

// parent makes a command that only holds others. Cobra's own would answer a
// mistyped one with its help, and exit 0.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short}
	command.AddCommand(children...)
	command.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return fmt.Errorf("%s takes one of these commands: %s", name, strings.Join(names, ", "))
	}
	return command
}

const unlimited = -1

// arguments accepts from least to most arguments, and otherwise says what is
// wanted. Unlike cobra's checks it quotes none, for they may name a person.
func arguments(least, most int, wanted string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most != unlimited && len(args) > most {
			return fmt.Errorf("%s takes %s", command.Name(), wanted)
		}
		return nil
	}
}

var noArguments = arguments(0, 0, "no arguments")
