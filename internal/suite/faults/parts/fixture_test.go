//go:build linux

package parts

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testkit"
)

// patience bounds whatever must not hang. It times nothing.
const patience = 2 * time.Minute

// says fails unless there is an error, and it has one of the texts.
func says(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err != nil && strings.Contains(err.Error(), text) {
			return
		}
	}
	t.Errorf("got %.600v, want an error that says one of %q", err, texts)
}

// shell runs the programs on one store.
type shell struct {
	t   *testing.T
	env []string
}

func newShell(t *testing.T, env ...string) shell {
	t.Helper()
	return shell{t, append(env, "HOME="+t.TempDir())}
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	path := testkit.Program(s.t, "cmd/"+program)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, path, args...)
	command.Env = s.env
	return command
}

// try runs a line whose words have no spaces. The error has what it printed.
func (s shell) try(line string) (string, error) {
	s.t.Helper()
	words := strings.Fields(line)
	return outputOf(s.t, s.command(words[0], words[1:]...))
}

func outputOf(t *testing.T, command *exec.Cmd) (string, error) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if err != nil {
		if err = fmt.Errorf("%w: %s%s", err, &stderr, &stdout); command.ProcessState.ExitCode() < 0 || strings.Contains(stderr.String(), "goroutine ") {
			t.Fatalf("%.200s crashed or hung: %.2000v", command.Args, err)
		}
	}
	return stdout.String(), err
}

func (s shell) run(line string) string {
	s.t.Helper()
	return testkit.Must(s.try(line))(s.t)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
