package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// settled holds, by absolute path, what this process knows to have a durable name.
var settled, _ = lru.New[string, fs.FileInfo](4096) // fails only for a size under 1

// Settle makes durable a file that someone else has written, who may not have synced it.
func Settle(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := unlessForeign(SyncDir(os.Open, path)); err != nil {
		return err
	}
	return settleName(path)
}

// writtenBack is far longer than a system leaves a change in memory by itself.
const writtenBack = 10 * time.Minute

// Open opens a file that [Create] made. Its name is durable once it has been read, even if
// its writer has not synced that yet, or has died.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && time.Since(info.ModTime()) < writtenBack {
		err = settleName(path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// settleName syncs every directory above a path. Whoever made one may have failed to, or died.
func settleName(path string) error {
	path, err := filepath.Abs(path)
	if err != nil || path == filepath.Dir(path) {
		return err
	}
	info, err := os.Stat(path)
	if known, ok := settled.Get(path); err != nil || ok && os.SameFile(known, info) {
		return err
	}
	if err = settleName(filepath.Dir(path)); err == nil {
		err = unlessForeign(SyncDir(os.Open, filepath.Dir(path)))
	}
	if err == nil {
		settled.Add(path, info)
	}
	return err
}

// unlessForeign drops the error of a place that this process cannot sync, and so has not made.
func unlessForeign(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
