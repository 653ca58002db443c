package testdb

import (
	"bytes"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver
)

// SQLite returns the path of a database that does not exist yet, in a directory
// of its own.
func SQLite(t testing.TB) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "lethe.db")
}

func sqliteSource(path string) string {
	return "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=busy_timeout(30000)"
}

// dumpSQLite reads through a child process, because closing any descriptor of a
// file drops all of this process's POSIX locks on it, SQLite's included.
func dumpSQLite(t testing.TB, path string) []byte {
	t.Helper()
	var dump bytes.Buffer
	for _, name := range []string{path, path + "-wal", path + "-shm", path + "-journal"} {
		cat := exec.Command("cat", "--", name)
		cat.Stdout = &dump
		if err := cat.Run(); err != nil && (name == path || !missing(name)) {
			t.Fatalf("read %s: %v", name, err)
		}
	}
	return dump.Bytes()
}

func missing(name string) bool {
	_, err := os.Stat(name)
	return errors.Is(err, fs.ErrNotExist)
}
