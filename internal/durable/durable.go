// Package durable creates files and directories that survive a power cut.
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
	_, err = io.Copy(temp, content)
	if err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		// Unlike a rename, a link refuses to replace a file.
		err = os.Link(temp.Name(), path)
	}
	_ = os.Remove(temp.Name()) // a leftover is harmless, and listings skip it
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// An existing file may be from a writer that died before this sync.
	if syncErr := syncDir(dir); syncErr != nil {
		return syncErr
	}
	return err
}

// MkdirAll makes a directory and its parents, with mode 0700.
func MkdirAll(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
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
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be opened for syncing there
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
