package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/lethe/lethe/archive"
)

// pageSize is under S3's 1,000, because most listings are for their first name.
const pageSize = 250

// versionsBelow yields the versions whose keys start with a prefix, by key and
// then newest first. Delete markers may come anywhere among them.
func (a *Archive) versionsBelow(ctx context.Context, prefix string) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true, MaxKeys: pageSize}
		for version := range a.client.ListObjectsIter(ctx, a.config.Bucket, options) {
			if !yield(version, version.Err) || version.Err != nil {
				return
			}
		}
		// The client ends such a listing as if it were complete.
		if ctx.Err() != nil {
			yield(minio.ObjectInfo{}, ctx.Err())
		}
	}
}

// versionsOf returns the ids of a file's versions, newest first, and of its delete
// markers. Only this says that a file is missing: a 404 may be a proxy's.
func (a *Archive) versionsOf(ctx context.Context, action, name string) (versions, markers []string, err error) {
	if !validName(name) {
		return nil, nil, a.pathError(action, name, fs.ErrInvalid)
	}
	key := a.key(name)
	for version, err := range a.versionsBelow(ctx, key) {
		switch {
		case err != nil:
			return nil, nil, a.failure(ctx, action, name, err)
		case version.Key != key:
		case version.IsDeleteMarker:
			markers = append(markers, version.VersionID)
		default:
			versions = append(versions, version.VersionID)
		}
	}
	return versions, markers, nil
}

// Get implements [archive.Archive].
func (a *Archive) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	versions, markers, err := a.versionsOf(ctx, "get", name)
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 {
		return nil, a.pathError("get", name, fs.ErrNotExist)
	}
	oldest := minio.GetObjectOptions{VersionID: versions[len(versions)-1]}
	// A server that cannot keep versions lists this id, and refuses to be asked for it.
	if oldest.VersionID == "null" && len(versions)+len(markers) == 1 {
		oldest.VersionID = ""
	}
	body, _, _, err := a.client.GetObject(ctx, a.config.Bucket, a.key(name), oldest)
	if err == nil {
		return &download{ReadCloser: body, failure: func(err error) error { return a.failure(ctx, "read", name, err) }}, nil
	}
	// It may have been deleted since it was listed.
	if versions, _, listErr := a.versionsOf(ctx, "get", name); listErr == nil && len(versions) == 0 {
		return nil, a.pathError("get", name, fs.ErrNotExist)
	}
	return nil, a.failure(ctx, "get", name, err)
}

// download repeats its first error, so that reading on never finds a false end.
type download struct {
	io.ReadCloser
	failure func(error) error
	err     error
}

func (d *download) Read(buffer []byte) (count int, _ error) {
	if d.err == nil {
		if count, d.err = d.ReadCloser.Read(buffer); d.err != nil && !errors.Is(d.err, io.EOF) {
			d.err = d.failure(d.err)
		}
	}
	return count, d.err
}

// List implements [archive.Archive].
func (a *Archive) List(ctx context.Context, folder string) iter.Seq2[archive.File, error] {
	return func(yield func(archive.File, error) bool) {
		if path, ok := strings.CutSuffix(folder, "/"); !ok || !validName(path) {
			yield(archive.File{}, a.pathError("list", folder, fs.ErrInvalid))
			return
		}
		// A file is held back until its oldest version has been seen.
		var held archive.File
		for version, err := range a.versionsBelow(ctx, a.key(folder)) {
			if err != nil {
				yield(archive.File{}, a.failure(ctx, "list", folder, err))
				return
			}
			// Consoles make empty objects whose keys end in a slash.
			name := strings.TrimPrefix(version.Key, a.key(""))
			if version.IsDeleteMarker || !validName(name) {
				continue
			}
			if name < held.Name {
				yield(archive.File{}, a.pathError("list", folder, errUnsorted))
				return
			}
			if held.Name != "" && held.Name != name && !yield(held, nil) {
				return
			}
			held = archive.File{Name: name, Modified: version.LastModified}
		}
		if held.Name != "" {
			yield(held, nil)
		}
	}
}

var errUnsorted = errors.New("the server does not list names in byte order")
