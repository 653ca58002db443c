package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// reader types what a page says, in a directory that has the sample.
type reader struct {
	*testing.T
	dir string
	env []string
}

func newReader(t *testing.T, database string) *reader {
	r := &reader{t, t.TempDir(), []string{"PATH=" + filepath.Dir(binary(t)) + ":" + os.Getenv("PATH"), "LETHE_LISTEN=127.0.0.1:0"}}
	if testdb.IsPostgres(database) {
		r.env = append(r.env, "LETHE_DATABASE="+database)
	}
	testkit.Check(t, os.CopyFS(filepath.Join(r.dir, "examples/sample"), os.DirFS(projectRoot+"/examples/sample")))
	return r
}

func (r *reader) shell(script string) *exec.Cmd {
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = r.dir, r.env
	return command
}

// run returns the standard output of a script, which must succeed.
func (r *reader) run(script string) string {
	r.Helper()
	var stderr strings.Builder
	command := r.shell(script)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		r.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return string(output)
}

// serve starts a server that runs until the test ends, and returns its URL.
func (r *reader) serve(line string) string {
	server := r.shell("exec " + line)
	stderr, err := server.StderrPipe()
	testkit.Check(r.T, err)
	testkit.Check(r.T, server.Start())
	r.Cleanup(func() {
		testkit.Check(r.T, server.Process.Signal(syscall.SIGTERM))
		testkit.Check(r.T, server.Wait())
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if url := gjson.Get(lines.Text(), "url"); url.Exists() {
			return url.String()
		}
	}
	r.Fatal("the server did not start")
	return ""
}

func TestGettingStarted(t *testing.T) {
	const usual = "http://127.0.0.1:7410"
	transcripts := blocks(readPage(t, "docs/getting-started.md"), "console")
	if len(transcripts) < 5 {
		t.Fatalf("the page has only %d transcripts", len(transcripts))
	}
	testdb.Each(t, func(t *testing.T, database string) {
		r, url := newReader(t, database), "no server has started"
		for _, transcript := range transcripts {
			script := strings.Join(matches(`(?m)^\$ (.*\n)`, transcript), "")
			if strings.HasPrefix(script, "lethe serve") {
				url = r.serve(script)
				continue
			}
			want := strings.TrimSpace(regexp.MustCompile(`(?m)^\$ .*\n`).ReplaceAllString(transcript, ""))
			got := strings.TrimSpace(r.run(strings.ReplaceAll(script, usual, url)))
			if !regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$").MatchString(got) {
				t.Errorf("%sprinted\n%s\nand the page says\n%s", script, got, want)
			}
		}
	})
}

// Each row is the examples of a page that need nothing but a store and the files that it shows.
var examples = []struct {
	page, before string
	// holding picks the blocks, by some of their text.
	holding []string
	want    string
}{
	{"README.md", "", []string{"lethe import"}, "OK: log default"},
	{"docs/erasure.md", "lethe import people.ndjson", []string{"lethe erase"}, "Erased 1 subject"},
	{"docs/retention.md", "lethe import examples/sample", []string{"lethe prune"}, "Pruned 20 events"},
	{"docs/evidence.md", "lethe import people.ndjson; ln -s lethe-data/archive audit", []string{"lethe public-key", "--format bundle", "--receipt", "lethe report", "--archive-only"}, "complete"},
	{"docs/operations.md", "lethe import examples/sample", []string{"lethe backup -o"}, "Restored"},
	{"docs/server.md", "", []string{"lethe account revoke"}, "yearly-audit"},
	{"docs/directory.md", "", []string{"lethe user create", "--role scim"}, "complete"},
	{"docs/import-rules.md", "cp first.json orders.json; cp first.yaml shop.yaml", []string{"--rules shop.yaml"}, "Appended 1 event"},
}

func TestThePagesExamples(t *testing.T) {
	const invited = `{"id":"%d","action":"member.invited","actor":{"email":"ana@example.org"},"targets":[{"email":"ben@example.org"}]}` + "\n"
	var people strings.Builder
	for id := range 2000 {
		fmt.Fprintf(&people, invited, id)
	}
	for _, example := range examples {
		t.Run(filepath.Base(example.page), func(t *testing.T) {
			t.Parallel()
			page, r := readPage(t, example.page), newReader(t, "")
			testkit.Check(t, os.WriteFile(filepath.Join(r.dir, "people.ndjson"), []byte(people.String()), 0o600))
			for _, language := range []string{"json", "yaml"} {
				if files := blocks(page, language); len(files) > 0 {
					testkit.Check(t, os.WriteFile(filepath.Join(r.dir, "first."+language), []byte(files[0]), 0o600))
				}
			}
			// A reader at a terminal is asked, and says yes.
			script, shell := `lethe() { command lethe "$@" --yes; }`+"\n"+example.before+"\n", blocks(page, "sh")
			for _, text := range example.holding {
				i := slices.IndexFunc(shell, func(block string) bool { return strings.Contains(block, text) })
				if i < 0 {
					t.Fatalf("no example holds %q", text)
				}
				script += strings.ReplaceAll(shell[i], "/mnt/", "")
			}
			if output := r.run(script); !strings.Contains(output, example.want) {
				t.Errorf("%s\ndid not print %q:\n%s", script, example.want, output)
			}
		})
	}
}

// runGo builds a program with the project's modules, and runs it in an empty directory.
func runGo(t *testing.T, source string) string {
	r := newReader(t, "")
	file := filepath.Join(r.dir, "main.go")
	testkit.Check(t, os.WriteFile(file, []byte(source), 0o600))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(r.dir, "program"), file)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return r.run("./program")
}

func TestTheLibrarysFirstProgram(t *testing.T) {
	t.Parallel()
	page, source := readPage(t, "docs/library.md"), readPage(t, "examples/quickstart/main.go")
	if !strings.Contains(source, blocks(page, "go")[0]) {
		t.Error("the page's program is not that of examples/quickstart")
	}
	if got, want := runGo(t, source), blocks(page, "text")[0]; got != want {
		t.Errorf("it printed\n%sand the page says\n%s", got, want)
	}
}

func TestTheReadmesGo(t *testing.T) {
	t.Parallel()
	const program = `package main
		import ("context"; "fmt"; "github.com/lethe/lethe")
		func main() { ctx := context.Background(); %s; fmt.Print(receipt.State, " ", err) }`
	if got := runGo(t, fmt.Sprintf(program, blocks(readPage(t, "README.md"), "go")[0])); got != "complete <nil>" {
		t.Errorf("the erasure ended as %q", got)
	}
}
