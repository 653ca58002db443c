package serving

import (
	"bytes"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	_ "github.com/lethe/lethe/command" // so that a change to the command outdates cached results
	"github.com/lethe/lethe/internal/testkit"
)

// command is the built command, on the site's store and the real clock.
func (s *site) command(args ...string) *exec.Cmd {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), testkit.Program(s.t, "cmd/lethe"), args...)
	command.Dir, command.Env = s.dir, []string{"LETHE_DATA=" + s.dir, "LETHE_DATABASE=" + s.database}
	return command
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command.Args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func (s *site) run(args ...string) string {
	s.t.Helper()
	return output(s.t, s.command(args...))
}

// process is lethe serve. As a client it has no key.
type process struct {
	client
	command *exec.Cmd
	logged  *lines
	ended   chan struct{}
}

// launch does not wait until the server listens.
func (s *site) launch(flags ...string) *process {
	s.t.Helper()
	return launch(s.t, s.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...))
}

func launch(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, logged: &lines{}, ended: make(chan struct{})}
	command.Stderr = p.logged
	testkit.Check(t, command.Start())
	go func() {
		_ = command.Wait() // see exitCode
		close(p.ended)
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) listening() *process {
	p.t.Helper()
	p.client = newClient(p.t, p.await("listening").Get("url").Str)
	return p
}

func (s *site) start(flags ...string) *process {
	s.t.Helper()
	return s.launch(flags...).listening()
}

// await returns the first line of the server's log whose message starts with some words.
func (p *process) await(message string) (line gjson.Result) {
	p.t.Helper()
	eventually(p.t, "the server logs "+message, func() bool {
		ended := p.hasEnded()
		if line = gjson.Get(p.logged.String(), `..#(msg%"`+message+`*")`); !line.Exists() && ended {
			p.t.Fatalf("the server has ended:\n%s", p.logged)
		}
		return line.Exists()
	})
	return line
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) exitCode() int {
	p.t.Helper()
	eventually(p.t, "the server ends", p.hasEnded)
	return p.command.ProcessState.ExitCode()
}

func (p *process) stop() {
	p.t.Helper()
	testkit.Check(p.t, p.command.Process.Signal(syscall.SIGTERM))
	testkit.Equal(p.t, "the exit code after "+p.logged.String(), p.exitCode(), 0)
}

// admin makes a key for all logs with the command.
func (s *site) admin(p *process) client {
	s.t.Helper()
	c := p.client
	c.key = s.run("account", "create", "first", "--role", "admin", "--all-logs")
	return c
}
