package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/command"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
)

// applicationVariable turns the test binary into an application's own lethe command, which
// a store with its projection needs for a prune or a rebuild.
const applicationVariable = "LETHE_FAULTS_APPLICATION"

func TestMain(m *testing.M) {
	if os.Getenv(applicationVariable) != "" {
		command.Main(command.Options{Store: lethe.Options{Projections: []lethe.Projection{harness.Visits}}})
	}
	m.Run()
}

var errKilled = errors.New("killed")

// killer runs programs, and kills about half of them.
type killer struct {
	binaries string
	mu       sync.Mutex
	random   *rand.Rand
	// took is how long each command last ran unharmed, and kills counts its deaths.
	took  map[string]time.Duration
	kills map[string]int
}

func (k *killer) total() (total int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, count := range k.kills {
		total += count
	}
	return total
}

// moment returns a time from a quarter of a span, since a program's start is of no interest, to its end.
func (k *killer) moment(span time.Duration) time.Duration {
	return span/4 + time.Duration(k.random.Float64()*float64(span*3/4))
}

func (k *killer) run(name string, process *exec.Cmd) (output []byte, err error) {
	var stdout, stderr bytes.Buffer
	process.Stdout, process.Stderr = &stdout, &stderr
	if err := process.Start(); err != nil {
		return nil, err
	}
	began := time.Now()
	k.mu.Lock()
	if took := k.took[name]; took > 0 && k.random.IntN(3) > 0 {
		defer time.AfterFunc(k.moment(took), func() { _ = process.Process.Kill() }).Stop()
	}
	k.mu.Unlock()
	err = process.Wait()
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case !process.ProcessState.Exited():
		k.kills[name]++
		return nil, errKilled
	case err != nil:
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	k.took[name] = time.Since(began)
	return stdout.Bytes(), nil
}

// commands is the client that runs the built programs.
type commands struct {
	*killer
	store *harness.Run
}

func (c commands) program(ctx context.Context, program string, args ...string) *exec.Cmd {
	process := exec.CommandContext(ctx, filepath.Join(c.binaries, program), args...)
	process.Dir = c.store.Store.Dir
	process.Env = []string{"LETHE_DATA=" + process.Dir, "LETHE_DATABASE=" + c.store.Store.Database, "LETHE_MASTER_KEY_URL=" + c.store.MasterKey()}
	return process
}

func (c commands) lethe(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	process := c.program(ctx, "lethe", append(args, "--yes", "--json")...)
	if (args[0] == "prune" || args[0] == "rebuild") && len(c.store.Store.Projections) > 0 {
		process.Path, process.Err = os.Executable()
		process.Env = append(process.Env, applicationVariable+"=1")
	}
	process.Stdin = bytes.NewReader(input)
	return c.run(args[0], process)
}

func ndjson(events []lethe.Event) []byte {
	var lines bytes.Buffer
	for _, e := range events {
		line := map[string]any{
			"id": e.ID, "action": e.Action, "time": e.Time, "outcome": e.Outcome,
			"actor": map[string]string{"id": e.Actor.ID, "name": e.Actor.Name, "email": e.Actor.Email},
		}
		if e.Context != nil {
			line["context"] = e.Context
		}
		_ = json.NewEncoder(&lines).Encode(line) // these types cannot fail
	}
	return lines.Bytes()
}

func (c commands) Append(ctx context.Context, log string, events ...lethe.Event) error {
	if _, err := c.lethe(ctx, ndjson(events), "import", "--log", log, "--format", "native", "-"); err != nil {
		return &lethe.UnknownCommitError{Err: err}
	}
	return nil
}

func (c commands) Erase(ctx context.Context, alias string) error {
	return erased(testkit.ErrOf(c.lethe(ctx, nil, "erase", alias)), lethe.ErrUnknownPerson.Error())
}

// erased tells by its words the error that there is nobody to erase.
func erased(err error, words string) error {
	if err != nil && strings.Contains(err.Error(), words) {
		return lethe.ErrUnknownPerson
	}
	return err
}

func (c commands) Prune(ctx context.Context, log string) error {
	return testkit.ErrOf(c.lethe(ctx, nil, "prune", "--log", log))
}

func (c commands) Rebuild(ctx context.Context) error {
	return testkit.ErrOf(c.lethe(ctx, nil, "rebuild"))
}

func (c commands) Rotate(ctx context.Context, location string) error {
	return testkit.ErrOf(c.lethe(ctx, nil, "master-key", "rotate", "--to", location))
}

func (c commands) Search(ctx context.Context, query lethe.Query) iter.Seq2[lethe.StoredEvent, error] {
	return func(yield func(lethe.StoredEvent, error) bool) {
		args := []string{"search", query.Text, "--limit", "0"}
		if query.OldestFirst {
			args = []string{"export", query.Text, "--format", "ndjson"}
		}
		output, err := c.lethe(ctx, nil, args...)
		if err != nil {
			yield(lethe.StoredEvent{}, err)
		}
		for line := range bytes.Lines(output) {
			var e struct {
				ID, Outcome string
				Seq         int64
				Actor       struct{ Name string }
			}
			err := json.Unmarshal(line, &e)
			if !yield(lethe.StoredEvent{Seq: e.Seq, ID: e.ID, Outcome: e.Outcome, Actor: &lethe.Party{Name: e.Actor.Name}}, err) {
				return
			}
		}
	}
}

func (c commands) Compact(ctx context.Context, mutation, dir string) error {
	file := filepath.Join(c.store.Store.Dir, mutation+".json")
	if err := os.WriteFile(file, fmt.Appendf(nil, `{"version":1,"mutation":%q,"page":{"after":"","limit":64}}`, mutation), 0o600); err != nil {
		return err
	}
	return testkit.ErrOf(c.run("lethe-gc", c.program(ctx, "lethe-gc", "--dir", dir, file)))
}
