// Package private opens directories and files that only this process's user can read.
package private

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/lethe/lethe/internal/durable"
)

// ErrUnsafe refuses what someone else could read or replace.
var ErrUnsafe = errors.New("not private")

// Dir is an open directory, locked against every other Dir on it. It stays the same
// directory whatever becomes of its path.
type Dir struct {
	durable.Dir
	Device, Inode uint64
	handle        *os.File
}

// Open checks a directory and waits for its lock, which ends with the process.
func Open(ctx context.Context, path string) (*Dir, error) {
	seen, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if err := check(seen, path, fs.ModeDir|0o700); err != nil {
		return nil, err
	}
	d := &Dir{}
	d.Device, d.Inode = identity(seen)
	if d.Root, err = os.OpenRoot(path); err != nil {
		return nil, err
	}
	if d.handle, err = openSeen(d.Root.OpenFile, ".", seen); err == nil {
		err = lock(ctx, d.handle)
	}
	if err == nil {
		// Nothing may be built on a name that a power cut could still take back.
		err = d.Sync()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close releases the lock.
func (d *Dir) Close() {
	_ = d.handle.Close() // nothing was written through either
	_ = d.Root.Close()
}

// Names lists the directory, or fails as soon as it has more entries than limit.
func (d *Dir) Names(limit int) ([]string, error) {
	names, err := d.handle.Readdirnames(limit + 1)
	if len(names) > limit {
		return nil, fmt.Errorf("%s has more than %d entries: move out what is not a delivery, and acknowledge what is", d.Root.Name(), limit)
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}

// Read returns a file of the directory.
func (d *Dir) Read(name string, limit int64) ([]byte, error) {
	return read(d.Root.Lstat, d.Root.OpenFile, name, limit)
}

// ReadFile returns a file of mode 0600 that is this user's own, and at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	return read(os.Lstat, os.OpenFile, path, limit)
}

type opener func(name string, flag int, perm fs.FileMode) (*os.File, error)

func read(lstat func(string) (fs.FileInfo, error), open opener, name string, limit int64) ([]byte, error) {
	seen, err := lstat(name)
	if err != nil {
		return nil, err
	}
	if err := check(seen, name, 0o600); err != nil {
		return nil, err
	}
	file, err := openSeen(open, name, seen)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	return content, err
}

// openSeen opens what was checked, and nothing that has taken its name since.
func openSeen(open opener, name string, seen fs.FileInfo) (*os.File, error) {
	file, err := open(name, readWithoutWaiting, 0)
	if err != nil {
		return nil, err
	}
	opened, err := file.Stat()
	if err == nil && !os.SameFile(seen, opened) {
		err = fmt.Errorf("%s is %w: it was replaced while it was being opened", file.Name(), ErrUnsafe)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func check(info fs.FileInfo, name string, want fs.FileMode) error {
	var problem string
	switch mode := info.Mode(); {
	case mode.Type() == fs.ModeSymlink:
		problem = "it is a symbolic link"
	case mode.Type() != want.Type() && want.IsDir():
		problem = "it is not a directory"
	case mode.Type() != want.Type():
		problem = "it is not a regular file"
	case !isOwn(info):
		problem = notOwn
	case mode.Perm() != want.Perm():
		problem = fmt.Sprintf("its mode is %04o, and must be %04o", mode.Perm(), want.Perm())
	default:
		return nil
	}
	return fmt.Errorf("%s is %w: %s", name, ErrUnsafe, problem)
}
