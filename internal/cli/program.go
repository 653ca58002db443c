package cli

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/settings"
)

// Summary says in a line what the commands are for.
const Summary = "An audit log that proves what it holds and can forget a person"

const ownName = "lethe"

// Program is what the commands run in: lethe itself, which is the zero value, or
// an application.
type Program struct {
	// Name is what users type before a command, such as "myapp lethe".
	Name string
	// Store and Log hold unless a setting says otherwise.
	Store lethe.Options
	Log   string
	// OnServe, if set, is called as the process becomes a server.
	OnServe func()
}

func (p Program) name() string { return cmp.Or(p.Name, ownName) }

func (p Program) defaults() settings.Settings {
	return settings.Settings{Data: p.Store.Dir, Database: p.Store.Database, Log: p.Log}
}

// commandStart finds lethe where it starts a line, a quoted command, or what follows a colon or a pipe.
var commandStart = regexp.MustCompile("(?m)(^ *|`|[:|] )" + ownName + " ")

// spell writes the commands in a text as this program's users type them. Plain
// lethe would lack the program's projections, and may open another store.
func (p Program) spell(text string) string {
	return commandStart.ReplaceAllStringFunc(text, func(start string) string {
		return strings.TrimSuffix(start, ownName+" ") + p.name() + " "
	})
}

// adopt puts the program's name in the help.
func (p Program) adopt(root *cobra.Command) {
	root.Use, _, _ = strings.Cut(p.name(), " ")
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: p.name()}
	// A shell completes a program as a whole, which is the application's to offer.
	root.CompletionOptions.DisableDefaultCmd = root.Use != p.name()
	p.spellExamples(root)
}

func (p Program) spellExamples(command *cobra.Command) {
	command.Example = p.spell(command.Example)
	for _, child := range command.Commands() {
		p.spellExamples(child)
	}
}

// Commands returns the tree of commands, to describe them. Run is what runs one.
func (p Program) Commands() *cobra.Command { return (&app{program: p}).root() }

// Completions lists the commands that may follow the arguments, for a shell.
func (p Program) Completions(args []string) (names []cobra.Completion) {
	command, _, _ := p.Commands().Find(args) // an unknown one is the root
	for _, child := range command.Commands() {
		names = append(names, cobra.CompletionWithDesc(child.Name(), child.Short))
	}
	return names
}
