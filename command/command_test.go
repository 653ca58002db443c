package command_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/command"
	"github.com/lethe/lethe/masterkey"
)

// run runs a line in an application whose own flags clash with Lethe's, and checks
// the exit code and that standard output and error hold what is wanted.
func run(t *testing.T, options *command.Options, line string, code int, wanted ...string) string {
	t.Helper()
	root := &cobra.Command{Use: "myapp", TraverseChildren: true}
	root.PersistentFlags().StringP("owner", "o", "", "")
	root.PersistentFlags().StringVar(&options.Log, "tenant", options.Log, "")
	root.AddCommand(command.New(options))
	var out strings.Builder
	root.SetIn(strings.NewReader(`{"action":"door.opened"}`))
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(strings.Fields(line))
	if got := command.ExitCode(root.ExecuteContext(t.Context())); got != code {
		t.Errorf("myapp %s exited %d, want %d:\n%s", line, got, code, &out)
	}
	for _, text := range wanted {
		if !strings.Contains(out.String(), text) {
			t.Errorf("myapp %s did not say %q:\n%s", line, text, &out)
		}
	}
	return out.String()
}

func TestCommandsUseTheApplicationsStoreAndCode(t *testing.T) {
	dir, elsewhere, heard := t.TempDir(), t.TempDir(), 0
	options := &command.Options{Log: "doors", Store: lethe.Options{
		Dir:       dir,
		Archive:   archive.Dir(filepath.Join(elsewhere, "archive")),
		MasterKey: masterkey.File(filepath.Join(elsewhere, "master.key")),
		Listeners: []lethe.Listener{{Action: "door.*", Notify: func(context.Context, lethe.StoredEvent) { heard++ }}},
	}}
	run(t, options, "lethe import -", 0, "Appended 1 event to log doors")
	if heard != 1 {
		t.Errorf("the listener heard %d events", heard)
	}
	for _, name := range []string{"archive", "master.key"} {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is in the default place: %v", name, err)
		}
	}
	run(t, options, "lethe export -action:door.closed -o -", 0, "door.opened")
	run(t, options, "lethe verify --archive-only", 0, "1 checkpoint")

	// A setting wins, and the options are read late enough for the application's flags.
	run(t, options, "lethe verify --archive "+t.TempDir(), 1, "Point --archive")
	run(t, options, "lethe log create --log gates", 0, "Log gates is ready")
	run(t, options, "--tenant windows lethe log create", 0, "Log windows is ready")
}

func TestMessagesNameTheApplication(t *testing.T) {
	options := &command.Options{Name: "audit", Store: lethe.Options{Dir: t.TempDir()}}
	run(t, options, "audit search", 1, "`myapp audit import PATH`")
	run(t, options, "audit prune now", 2, "See `myapp audit prune --help`.")
	run(t, options, "audit rebuild --help", 0, "  myapp audit rebuild [PROJECTION...]", "  myapp audit rebuild members")
	run(t, options, "help audit", 0, "  myapp audit [command]", "  doctor ")
	run(t, options, "__complete audit projection d", 0, "drop\t")
}

func TestHelpHidesTheApplicationsDatabase(t *testing.T) {
	options := &command.Options{Log: "doors", Store: lethe.Options{Database: "postgres://app:hunter2@db.invalid/app"}}
	if help := run(t, options, "lethe", 0, `(default "doors")`); strings.Contains(help, "hunter2") {
		t.Errorf("the help shows the password:\n%s", help)
	}
}

func TestRebuildSaysWhyItUsedNoSnapshot(t *testing.T) {
	now := time.Now()
	options := &command.Options{Store: lethe.Options{
		Dir: t.TempDir(),
		Now: func() time.Time { return now },
		Projections: []lethe.Projection{{
			Name: "doors", Log: "default", Schema: `CREATE TABLE doors (seq INTEGER)`,
			Handlers: []lethe.Handler{{Action: "door.*", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
				return tables.Exec(`INSERT INTO doors VALUES ($1)`, event.Seq)
			}}},
		}},
	}}
	run(t, options, "lethe import -", 0)
	run(t, options, "lethe retention set --keep 1d", 0)
	now = now.AddDate(0, 0, 7)
	run(t, options, "lethe doctor", 0, "Oldest live event  7d ago", "Fix: myapp lethe prune")
	run(t, options, "lethe prune", 0, "Pruned 1 event")
	run(t, options, "lethe rebuild", 0, "from the snapshot at event 1 ")
	options.Store.Projections[0].Version = 2
	run(t, options, "lethe rebuild", 0, "with no snapshot", "Note: the newest snapshot does not hold version 2")
}
