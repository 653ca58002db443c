package durable_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lethe/lethe/internal/durable"
)

func wantEntries(t *testing.T, dir string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != want {
		t.Errorf("the directory holds %v, %v; want %d entries", entries, err, want)
	}
}

func TestCreateNeverReplaces(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "file")
	if err := durable.Create(path, strings.NewReader("first")); err != nil {
		t.Fatal(err)
	}
	if err := durable.Create(path, strings.NewReader("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Create gives %v", err)
	}
	if content, err := os.ReadFile(path); err != nil || string(content) != "first" {
		t.Errorf("the file holds %q, %v", content, err)
	}
	wantEntries(t, dir, 1)
	for name, want := range map[string]fs.FileMode{path: 0o600, dir: 0o700, filepath.Dir(dir): 0o700} {
		if info, err := os.Stat(name); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s is %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestFailedCreateLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	err := durable.Create(filepath.Join(dir, "file"), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(iotest.ErrTimeout)))
	if !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("Create gives %v", err)
	}
	wantEntries(t, dir, 0)
}

func TestFileInPlaceOfADirectoryIsNotAStoredFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, below := range []string{"a", "a/b"} {
		if err := durable.Create(filepath.Join(file, below), strings.NewReader("")); err == nil || errors.Is(err, fs.ErrExist) {
			t.Errorf("Create of %s below a file gives %v", below, err)
		}
	}
}

func TestADirWritesOverWhatACrashLeftAndLeavesNothingAfterAFailure(t *testing.T) {
	path := t.TempDir()
	root, err := os.OpenRoot(path)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	dir := durable.Dir{Root: root}
	expect := func(want string, failures ...error) {
		t.Helper()
		entries, err := os.ReadDir(path)
		got := ""
		for _, entry := range entries {
			info, _ := entry.Info()
			content, _ := root.ReadFile(entry.Name())
			got += fmt.Sprintf("%s %v %s;", entry.Name(), info.Mode(), content)
		}
		if err := errors.Join(append(failures, err)...); err != nil || got != want {
			t.Fatalf("the directory holds %q, want %q; error: %v", got, want, err)
		}
	}
	expect("a -rw------- one;", root.WriteFile(durable.TempPrefix+"a", []byte("half"), 0o644), dir.Write("a", strings.NewReader("one")))
	if err := dir.Write("a", iotest.ErrReader(fs.ErrClosed)); !errors.Is(err, fs.ErrClosed) {
		t.Fatalf("a failed write gave %v", err)
	}
	expect("b -rw------- one;", dir.Rename("a", "b"))
	expect("", dir.Remove("b"), dir.Remove("b"))
}
