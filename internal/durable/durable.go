// Package durable creates, renames and removes files so that the change survives a
// power cut.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// TempPrefix starts the name of a file that is still being written, or that a
// crash left behind.
const TempPrefix = ".tmp-"

// Create writes a new file of mode 0600, whole or not at all. If path exists it
// fails with [fs.ErrExist], and that file is then durable too.
func Create(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, TempPrefix)
	if err != nil {
		return err
	}
	if err = fill(temp, content); err == nil {
		// Unlike a rename, a link refuses to replace a file.
		err = os.Link(temp.Name(), path)
	}
	_ = os.Remove(temp.Name()) // a leftover is harmless, and listings skip it
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// An existing file may be from a writer that died before this sync.
	if syncErr := SyncDir(os.Open, dir); syncErr != nil {
		return syncErr
	}
	return err
}

func fill(file *os.File, content io.Reader) error {
	_, err := io.Copy(file, content)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// MkdirAll makes a directory and its parents, with mode 0700. One that exists is then durable too.
func MkdirAll(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return settleName(dir)
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
			// Not fs.ErrExist, which callers read as "the file is already stored".
			if errors.Is(err, fs.ErrExist) {
				return &fs.PathError{Op: "mkdir", Path: dir, Err: errors.New("not a directory")}
			}
			return err
		}
	}
	return SyncDir(os.Open, parent)
}

// SyncDir makes a directory's entries durable.
func SyncDir(open func(string) (*os.File, error), dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be opened for syncing there
	}
	handle, err := open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// Dir changes the files of an open directory, in which the caller keeps other writers
// out. A change that fails may have been made all the same.
type Dir struct{ Root *os.Root }

// Write makes or replaces a file of mode 0600, whole or not at all. Unlike [Create] it
// never has the content under two names, and what a crash leaves is TempPrefix + name.
func (d Dir) Write(name string, content io.Reader) error {
	temp := TempPrefix + name
	if err := d.Remove(temp); err != nil {
		return err
	}
	file, err := d.Root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(file, content); err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Root.Remove(temp) // or the next Write does
	}
	return err
}

// Rename gives a file another name, and replaces one that has it.
func (d Dir) Rename(from, to string) error {
	if err := d.Root.Rename(from, to); err != nil {
		return err
	}
	return d.Sync()
}

// Remove removes a file, if there is one.
func (d Dir) Remove(name string) error {
	if err := d.Root.Remove(name); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return d.Sync()
}

// Sync makes durable what a writer did that died before its own sync.
func (d Dir) Sync() error { return SyncDir(d.Root.Open, ".") }
