package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/durable"
)

// Dir returns the archive in a directory, which the first Put makes. The file
// system must support hard links.
func Dir(path string) Archive { return directory(path) }

type directory string

func (d directory) String() string { return string(d) }

func (d directory) path(ctx context.Context, name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil || strings.Contains("/"+name, "/.") {
		return "", &fs.PathError{Op: "archive", Path: name, Err: fs.ErrInvalid}
	}
	return filepath.Join(string(d), local), ctx.Err()
}

func (d directory) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	return durable.Create(path, &exactReader{content, size})
}

// exactReader fails unless its content has the size that was stated.
type exactReader struct {
	content io.Reader
	left    int64
}

func (r *exactReader) Read(buffer []byte) (int, error) {
	count, err := r.content.Read(buffer)
	if r.left -= int64(count); r.left < 0 || r.left > 0 && err == io.EOF {
		return count, errors.New("the content does not have the size that was stated")
	}
	return count, err
}

func (d directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	return durable.Open(path)
}

// Delete leaves empty folders, because a Put may be about to use one.
func (d directory) Delete(ctx context.Context, name string) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		err = os.Remove(path)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		// A missing file may be from a process that died before this sync.
		err = durable.SyncDir(os.Open, filepath.Dir(path))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (d directory) List(ctx context.Context, folder string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		if _, err := d.walk(ctx, folder, yield); err != nil {
			yield(File{}, err)
		}
	}
}

// walk reports whether the caller wants more.
func (d directory) walk(ctx context.Context, folder string, yield func(File, error) bool) (bool, error) {
	path, err := d.path(ctx, strings.TrimSuffix(folder, "/"))
	if err != nil {
		return false, err
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(listedName(a), listedName(b)) })
	for _, entry := range entries {
		name := folder + listedName(entry)
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			// Unfinished files, and what file managers leave behind.
		case entry.IsDir():
			if more, err := d.walk(ctx, name, yield); !more {
				return false, err
			}
		default:
			info, err := entry.Info()
			if errors.Is(err, fs.ErrNotExist) {
				continue // deleted since the folder was read
			}
			if err != nil || !yield(File{Name: name, Modified: info.ModTime()}, nil) {
				return false, err
			}
		}
	}
	return true, nil
}

// listedName sorts a folder where the names below it belong.
func listedName(entry fs.DirEntry) string {
	if entry.IsDir() {
		return entry.Name() + "/"
	}
	return entry.Name()
}
