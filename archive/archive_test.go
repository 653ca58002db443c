package archive_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/archive/archivetest"
)

func TestDir(t *testing.T) {
	archivetest.Run(t, func(t *testing.T) archive.Archive { return archive.Dir(filepath.Join(t.TempDir(), "archive")) })
}

func TestDirListsNoLeftovers(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"a/.tmp-123": {}, "a/.DS_Store": {}, "a/b": {}}); err != nil {
		t.Fatal(err)
	}
	var names []string
	for file, err := range archive.Dir(dir).List(t.Context(), "a/") {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, file.Name)
	}
	if !slices.Equal(names, []string{"a/b"}) {
		t.Errorf("the listing is %q", names)
	}
}

func TestReadingMakesNoDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "archive")
	if _, err := archive.Dir(dir).Get(t.Context(), "a/b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Get gives %v", err)
	}
	for file, err := range archive.Dir(dir).List(t.Context(), "a/") {
		t.Errorf("List yields %+v, %v", file, err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory was made: %v", err)
	}
}

func TestOpen(t *testing.T) {
	for location, path := range map[string]string{"data/archive": "data/archive", "file:///srv/archive": "/srv/archive"} {
		if got, err := archive.Open(location); err != nil || got != archive.Dir(path) {
			t.Errorf("Open(%q) = %v, %v", location, got, err)
		}
	}
	for _, location := range []string{"", " ", "file://", "tape://drive"} {
		if _, err := archive.Open(location); !errors.Is(err, archive.ErrUnknownBackEnd) {
			t.Errorf("Open(%q) gives %v", location, err)
		}
	}
}

func TestDirCanDelete(t *testing.T) {
	if _, ok := archive.Dir(t.TempDir()).(archive.Deleter); !ok {
		t.Error("a directory is no Deleter")
	}
}
