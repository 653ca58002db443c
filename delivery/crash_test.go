package delivery

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

var errCrash = errors.New("crash")

// A hand-over is five steps of Issue and four of Acknowledge, each with a moment before
// it is stored and a moment after.
const (
	issueMoments = 2 * 5
	moments      = issueMoments + 2*4
)

// crashAt makes one moment of a hand-over call crash.
func (a *app) crashAt(moment int, crash func() error) {
	tick := func() error {
		if moment--; moment == -1 {
			return crash()
		}
		return nil
	}
	a.options.Update = func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
		err := Transactions(a.db)(ctx, func(ctx context.Context, tx *sql.Tx) error { return inTurn(work(ctx, tx), tick) })
		return inTurn(err, tick)
	}
	a.open = func(ctx context.Context, path string) (directory, error) {
		dir, err := openDirectory(ctx, path)
		if err != nil {
			return nil, err
		}
		return crashing{dir, tick}, nil
	}
}

func inTurn(err error, steps ...func() error) error {
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i]()
	}
	return err
}

type crashing struct {
	directory
	tick func() error
}

func (c crashing) Write(name string, content io.Reader) error {
	return inTurn(c.tick(), func() error { return c.directory.Write(name, content) }, c.tick)
}

func (c crashing) Rename(from, to string) error {
	return inTurn(c.tick(), func() error { return c.directory.Rename(from, to) }, c.tick)
}

func (c crashing) Remove(name string) error {
	if strings.HasPrefix(name, ".") {
		return c.directory.Remove(name)
	}
	return inTurn(c.tick(), func() error { return c.directory.Remove(name) }, c.tick)
}

func (a *app) handOver(mutation string) error {
	_, err := a.issue(mutation)
	if err == nil {
		_, err = a.acknowledge(mutation)
	}
	return err
}

// resume runs an install again, and checks that it goes on with the secret that the crash
// left in a file or in the database.
func (a *app) resume(mutation string) {
	a.t.Helper()
	var secret string
	testkit.Check(a.t, a.db.QueryRow(`SELECT coalesce(max(token), '') FROM tokens WHERE mutation = $1`, mutation).Scan(&secret))
	names := a.names()
	if len(names) > 1 || secret == "" && len(names) == 1 && names[0] != mutation+".pending.json" {
		a.t.Fatalf("the crash left %q, with the stored token %q", names, secret)
	} else if len(names) == 1 {
		secret = a.secretIn(names[0])
	}
	if a.allowRandomness(); secret != "" {
		a.forbidRandomness()
	}
	if d := a.done(a.issue(mutation)); d.State == Issued {
		a.expectFiles(filepath.Base(d.File))
		got := a.secretIn(mutation + ".ready.json")
		if secret != "" && got != secret {
			a.t.Fatalf("%s resumed with another secret", mutation)
		}
		secret = got
		a.expectOnce(mutation, secret, 0)
		a.done(a.acknowledge(mutation))
	}
	a.expectFiles()
	a.expectOnce(mutation, secret, 1)
}

func TestAFailureAtAnyStepResumesWithTheSameSecret(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		for moment := range moments + 1 {
			mutation := fmt.Sprint("m", moment)
			a.dir = filepath.Join(t.TempDir(), "private")
			failing := openApp(t, a.database, a.dir)
			failing.crashAt(moment, func() error { return errCrash })
			if err := failing.handOver(mutation); errors.Is(err, errCrash) != (moment < moments) {
				t.Fatalf("moment %d of %d gave %v", moment, moments, err)
			}
			testkit.Check(t, failing.db.Close())
			if moment >= issueMoments && moment%2 == 0 { // the recipient need not issue again
				a.done(a.acknowledge(mutation))
			}
			a.resume(mutation)
		}
	})
}

// TestProcess is the child of the tests that need real processes.
func TestProcess(t *testing.T) {
	if os.Getenv("DELIVERY_DIR") == "" {
		t.Skip("only other tests run this")
	}
	a := openApp(t, os.Getenv("DELIVERY_DATABASE"), os.Getenv("DELIVERY_DIR"))
	moment, err := strconv.Atoi(os.Getenv("DELIVERY_MOMENT"))
	testkit.Check(t, err)
	a.crashAt(moment, func() error {
		self, _ := os.FindProcess(os.Getpid())
		testkit.Check(t, self.Kill())
		select {}
	})
	testkit.Check(t, a.handOver(os.Getenv("DELIVERY_MUTATION")))
}

func (a *app) process(mutation string, moment int) *exec.Cmd {
	child := exec.CommandContext(a.t.Context(), os.Args[0], "-test.run=^TestProcess$")
	child.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "DELIVERY_DATABASE="+a.database, "DELIVERY_DIR="+a.dir,
		"DELIVERY_MUTATION="+mutation, "DELIVERY_MOMENT="+strconv.Itoa(moment))
	return child
}

func TestAProcessKilledAtAnyStepResumesWithTheSameSecret(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		for moment := range moments {
			mutation := fmt.Sprint("m", moment)
			a.dir = filepath.Join(t.TempDir(), "private")
			child := a.process(mutation, moment)
			if output, err := child.CombinedOutput(); child.ProcessState.ExitCode() != -1 {
				t.Fatalf("moment %d was not killed: %v\n%s", moment, err, output)
			}
			a.resume(mutation)
		}
	})
}

func TestProcessesAtOnceMakeOneSecret(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if output, err := a.process("m", -1).CombinedOutput(); err != nil {
					t.Errorf("%v\n%s", err, output)
				}
			})
		}
		group.Wait()
		a.expectFiles()
		a.resume("m")
	})
}

func TestOfTwoDirectoriesAtOnceOneGetsTheSecret(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		// The other call comes between this one's pending file and its transaction.
		late := openApp(t, a.database, filepath.Join(t.TempDir(), "late"))
		late.crashAt(5, func() error {
			_, err := a.issue("m")
			return err
		})
		late.fails(ErrConflict)(late.issue("m"))
		late.expectFiles()
		a.expectOnce("m", a.secretIn("m.ready.json"), 0)
	})
}

func TestAHalfWrittenFileIsRemoved(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		testkit.Check(t, os.Mkdir(a.dir, 0o700))
		for _, call := range []func(string) (Delivery, error){a.issue, a.acknowledge} {
			testkit.Check(t, os.WriteFile(filepath.Join(a.dir, ".tmp-m.pending.json"), []byte(`{"secr`), 0o600))
			a.done(call("m"))
		}
		a.expectFiles()
	})
}
