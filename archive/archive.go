// Package archive is the create-only storage outside the database, which holds
// a store's checkpoints, notices and segments.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
)

// Archive stores files that never change. It can neither replace nor delete one.
//
// A name is a slash-separated path as [io/fs.ValidPath] defines it, no part of
// which starts with a dot. All methods may be called at the same time, from many processes. Lethe does not retry a
// failed call within one operation.
type Archive interface {
	// Put stores size bytes under a new name. When it returns nil the file is
	// durable, and Get and List see it; they never see part of one. If the name
	// is taken it fails with [io/fs.ErrExist] and leaves that file as it is.
	// After any other error the file may or may not have been stored.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	// Get opens a file, or fails with [io/fs.ErrNotExist].
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List yields every file below a folder, at any depth, in byte order of the
	// names, and stops after an error. The folder ends in a slash; one that holds
	// nothing yields nothing. Callers often stop early, so it should be lazy.
	List(ctx context.Context, folder string) iter.Seq2[File, error]
}

// Deleter is the capability that expiry needs and an [Archive] lacks. The
// directory and S3 back ends have it.
type Deleter interface {
	// Delete destroys a file, with every version that the back end kept of it. A
	// missing file is no error. When it returns nil the deletion is durable, and
	// Get and List no longer see the file. A file that may not be deleted yet fails
	// with [ErrLocked] and stays readable. After any other error, call it again.
	Delete(ctx context.Context, name string) error
}

// ErrLocked means that the storage itself keeps a file from being deleted, as S3
// Object Lock does. Delete it again once the lock has ended.
var ErrLocked = errors.New("the file is locked")

// File is one entry of a listing.
type File struct {
	Name     string
	Modified time.Time
}

// ErrUnknownBackEnd means that a location is empty or names no known back end.
var ErrUnknownBackEnd = errors.New("unknown archive back end")

// Open returns the archive at a location: a path, or a file:// URL. Package s3 has
// the archive for a bucket, so that only its users link an S3 client.
func Open(location string) (Archive, error) {
	scheme, path, isURL := strings.Cut(location, "://")
	switch {
	case !isURL:
		path = location
	case scheme != "file":
		return nil, fmt.Errorf("%w %q: give the path of a directory", ErrUnknownBackEnd, scheme)
	}
	if strings.TrimSpace(path) == "" {
		return nil, fmt.Errorf("%w: the location is empty; give the path of a directory", ErrUnknownBackEnd)
	}
	return Dir(path), nil
}
