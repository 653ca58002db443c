package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func TestWhatAnotherLeftUnsyncedIsSyncedBeforeItIsReliedOn(t *testing.T) {
	d := newDisk(t)
	key, file := filepath.Join(d.dir, "keys", "new.key"), filepath.Join(d.dir, "archive", "a", "b", "file")
	testkit.Check(t, os.MkdirAll(filepath.Dir(key), 0o700))
	testkit.Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	testkit.Check(t, os.WriteFile(key, []byte(strings.Repeat("5a", 32)), 0o600))
	_, err := masterkey.File(key).Open(t.Context(), true)
	testkit.Check(t, err)
	testkit.Check(t, archive.Dir(filepath.Join(d.dir, "archive")).Put(t.Context(), "a/b/file", strings.NewReader("x"), 1))
	d.with(func() { d.cut(nothingUnsynced) })
	d.restart()
	for _, path := range []string{key, file} {
		if content, err := os.ReadFile(path); len(content) == 0 {
			t.Errorf("%s did not survive: %v", path, err)
		}
	}
}

// Whoever finds a checkpoint or a manifest in the archive does not write it again.
func TestAFileOfTheArchiveIsDurableOnceItHasBeenRead(t *testing.T) {
	d := newDisk(t)
	path := filepath.Join(d.dir, "a", "file")
	testkit.Check(t, os.Mkdir(filepath.Dir(path), 0o700))
	written := testkit.Must(os.Create(path))(t)
	testkit.Check(t, errors.Join(testkit.ErrOf(written.WriteString("x")), written.Sync(), written.Close()))
	testkit.Check(t, testkit.Must(archive.Dir(d.dir).Get(t.Context(), "a/file"))(t).Close())
	d.with(func() { d.cut(nothingUnsynced) })
	d.restart()
	if content, err := os.ReadFile(path); len(content) == 0 {
		t.Errorf("it did not survive: %v", err)
	}
}
