package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// InProject returns the absolute form of a path from the top of the repository.
func InProject(path string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(here, "../../..", path)
}

// builds has, for each package, the function that builds it once in this process.
var builds sync.Map

// Program builds a package such as "cmd/lethe" as users do, and returns the program's path.
// The tests of all packages share one directory, so a program is linked only when it has changed.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(InProject("bin/tested"), filepath.Base(pkg))
	once, _ := builds.LoadOrStore(pkg, sync.OnceValue(func() error { return build(pkg, path) }))
	Check(t, once.(func() error)())
	return path
}

func build(pkg, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	// Without the commit in it, a program stays the same until its code changes.
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./"+pkg)
	command.Dir, command.Env = InProject("."), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}
