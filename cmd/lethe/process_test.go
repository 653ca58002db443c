package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// store runs real processes on one store.
type store struct {
	t             *testing.T
	dir, database string
}

func eachStore(t *testing.T, run func(*testing.T, store)) {
	testdb.Each(t, func(t *testing.T, database string) { run(t, store{t, t.TempDir(), database}) })
}

// process is a command that has started.
type process struct {
	t       *testing.T
	command *exec.Cmd
	stdin   io.WriteCloser
	pipe    io.Closer
	stdout  *bufio.Reader
	stderr  bytes.Buffer
}

func (s store) start(args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	p := &process{t: s.t, command: exec.CommandContext(ctx, binary(s.t), args...)}
	p.command.Dir, p.command.Env, p.command.Stderr = s.dir, []string{"LETHE_DATABASE=" + s.database}, &p.stderr
	stdout, err := p.command.StdoutPipe()
	testkit.Check(s.t, err)
	p.pipe, p.stdout = stdout, bufio.NewReader(stdout)
	p.stdin, err = p.command.StdinPipe()
	testkit.Check(s.t, err)
	testkit.Check(s.t, p.command.Start())
	s.t.Cleanup(func() {
		cancel()
		_ = p.command.Wait() // only a failed test has not waited already
	})
	return p
}

func (s store) run(args ...string) string {
	s.t.Helper()
	return s.start(args...).wait(0)
}

// wait returns the rest of standard output. A killed process has the code -1.
func (p *process) wait(code int) string {
	p.t.Helper()
	rest, _ := io.ReadAll(p.stdout) // a test may have closed the pipe
	err := p.command.Wait()
	if p.command.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v: %v, want exit code %d\n%s", p.command.Args[1:], err, code, &p.stderr)
	}
	return string(rest)
}

func (p *process) line() string {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	testkit.Check(p.t, err)
	return line
}

// oldEvents have no ids, and come in pairs that are exactly alike.
func oldEvents(action string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `{"action":%q,"time":"2020-01-01T00:00:00Z","actor":{"id":"user-%d"},"data":{"n":%d}}`+"\n", action, i/2%20, i/2)
	}
	return text.String()
}

func (s store) write(name, content string) string {
	s.t.Helper()
	testkit.Check(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	return name
}

// wantHistory checks that the log verifies, and is numbered from 1 to count.
func (s store) wantHistory(count int64) {
	s.t.Helper()
	var seq int64
	for line := range strings.Lines(s.run("export")) {
		if seq++; gjson.Get(line, "seq").Int() != seq {
			s.t.Fatalf("line %d is %s", seq, line)
		}
	}
	if report := s.run("verify", "--json"); seq != count || gjson.Get(report, "events").Int() != count {
		s.t.Fatalf("exported %d events and verified %s, want %d", seq, report, count)
	}
}

const longImport = 24_000

// startImport returns an import that has stored some events and cannot finish,
// because its input stays open with the last ones missing.
func (s store) startImport() *process {
	s.t.Helper()
	s.run("log", "create")
	follower := s.start("search", "--follow", "--json")
	importer := s.start("import", "-")
	_, err := io.WriteString(importer.stdin, oldEvents("a", longImport-1001))
	testkit.Check(s.t, err)
	follower.line()
	testkit.Check(s.t, follower.command.Process.Kill())
	return importer
}

func TestSecondRunFinishesAKilledImport(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		importer := s.startImport()
		testkit.Check(t, importer.command.Process.Kill())
		importer.wait(-1)

		result := s.run("import", "--json", s.write("all.ndjson", oldEvents("a", longImport)))
		appended, duplicates := gjson.Get(result, "appended").Int(), gjson.Get(result, "duplicates").Int()
		if appended == 0 || duplicates == 0 || appended+duplicates != longImport {
			t.Errorf("the second run gave %s", result)
		}
		s.wantHistory(longImport)
	})
}

func TestSignalStillWritesTheCheckpoint(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		eachStore(t, func(t *testing.T, s store) {
			importer := s.startImport()
			testkit.Check(t, importer.command.Process.Signal(signal))
			if result := importer.wait(1); !strings.HasPrefix(result, "Appended ") || !strings.Contains(importer.stderr.String(), "lethe: interrupted") {
				t.Errorf("after %v: %s%s", signal, result, &importer.stderr)
			}
			if report := s.run("verify", "--json"); gjson.Get(report, "checkpoints").Int() == 0 {
				t.Errorf("after %v: %s", signal, report)
			}
		})
	}
}

func TestTwoImportsIntoAnEmptyStoreMakeOneHistory(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		const each = 6000
		a, b := s.write("a.ndjson", oldEvents("a", each)), s.write("b.ndjson", oldEvents("b", each))
		first, second := s.start("import", a), s.start("import", b)
		first.wait(0)
		second.wait(0)
		s.wantHistory(2 * each)
		if person := s.run("subject", "show", "user-3", "--json"); gjson.Get(person, "subjects.#").Int() != 1 {
			t.Errorf("one person became %s", person)
		}
	})
}

func TestTwoPrunesMakeOneSegment(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		const count = 5000
		s.run("import", s.write("a.ndjson", oldEvents("a", count)))
		s.run("retention", "set", "--keep", "90d")
		first, second := s.start("prune", "--json"), s.start("prune", "--json")
		if a, b := first.wait(0), second.wait(0); gjson.Get(a, "pruned").Int()+gjson.Get(b, "pruned").Int() != count {
			t.Errorf("the prunes gave %s and %s", a, b)
		}
		if report := s.run("verify", "--json"); gjson.Get(report, "segments").Int() != 1 {
			t.Errorf("verified %s", report)
		}
		s.wantHistory(count + 2) // with the policy's event and one prune event
	})
}

func TestFollowPrintsTheNewestAndThenWhatComes(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.run("import", s.write("a.ndjson", oldEvents("a", 4)))
		asJSON := s.start("search", "--follow", "--limit", "2", "-action:b", "--json")
		asTable := s.start("search", "--follow", "--limit", "2", "-action:b")
		if title := asTable.line(); !strings.HasPrefix(title, "SEQ") {
			t.Errorf("the table starts with %q", title)
		}
		want := func(seqs ...string) {
			for _, seq := range seqs {
				if line, row := asJSON.line(), asTable.line(); gjson.Get(line, "seq").Raw != seq || strings.Fields(row)[0] != seq {
					t.Fatalf("want event %s, got %s%s", seq, line, row)
				}
			}
		}
		want("3", "4")
		s.run("import", s.write("b.ndjson", oldEvents("b", 2)+oldEvents("c", 2)))
		want("7", "8")
		for _, follower := range []*process{asJSON, asTable} {
			testkit.Check(t, follower.command.Process.Signal(os.Interrupt))
			if rest := follower.wait(0) + follower.stderr.String(); rest != "" {
				t.Errorf("following ended with %q", rest)
			}
		}
	})
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.run("import", s.write("a.ndjson", oldEvents("a", 5000)))
		for _, args := range [][]string{{"search", "--limit", "0"}, {"search", "--limit", "0", "--json"}, {"export", "--format", "csv"}} {
			reader := s.start(args...)
			reader.line()
			testkit.Check(t, reader.pipe.Close())
			if reader.wait(0); reader.stderr.Len() != 0 {
				t.Errorf("%v said %q", args, &reader.stderr)
			}
		}
	})
}
