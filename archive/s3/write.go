package s3

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// maxFileBytes is the most that one request can store. A multipart upload could
	// store more, but the client would not make it conditional.
	maxFileBytes = 5 << 30
	// probeName is an empty object on which the server's create-only writes are tried.
	probeName = ".lethe-probe"
)

// Put implements [archive.Archive]. A file is at most 5 GiB. Content that cannot
// seek goes through a temporary file.
func (a *Archive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if size < 0 || size > maxFileBytes {
		return a.pathError("put", name, errors.New("a file's size must be from 0 to 5 GiB"))
	}
	// If-None-Match alone would let a write through where a delete marker hides the file.
	versions, _, err := a.versionsOf(ctx, "put", name)
	if err != nil {
		return err
	}
	if err := a.checkServer(ctx); err != nil {
		return a.failure(ctx, "put", name, err)
	}
	taken := a.pathError("put", name, fs.ErrExist)
	if len(versions) > 0 {
		return taken
	}
	created, err := a.upload(ctx, name, content, size)
	if created {
		return nil
	}
	if err == nil {
		return taken
	}
	// A server that refuses a large write unread may cut the connection before its answer is seen.
	if versions, _, _ := a.versionsOf(ctx, "put", name); len(versions) > 0 {
		return taken
	}
	return a.failure(ctx, "put", name, err)
}

// checkServer refuses a server that would accept a write and not keep it as asked.
func (a *Archive) checkServer(ctx context.Context) error {
	if a.trusted.Load() {
		return nil
	}
	if a.config.Lock != "" {
		state, _, _, _, err := a.client.GetObjectLockConfig(ctx, a.config.Bucket)
		if err != nil {
			return fmt.Errorf("checking that the bucket has Object Lock: %s", describe(err))
		}
		if state != "Enabled" {
			return errors.New("a lock was asked for, and the bucket does not have Object Lock")
		}
	}
	// The first write creates the probe in a new archive.
	for range 2 {
		created, err := a.create(ctx, probeName, io.NewSectionReader(strings.NewReader(""), 0, 0), minio.PutObjectOptions{})
		if err != nil {
			return err
		}
		if !created {
			a.trusted.Store(true)
			return nil
		}
	}
	return errors.New("the server ignores If-None-Match, so one writer could replace another's file; use a server that has conditional writes")
}

type seekable interface {
	io.ReaderAt
	io.Seeker
}

// upload needs content that can be read again, since its hashes are sent first.
func (a *Archive) upload(ctx context.Context, name string, content io.Reader, size int64) (created bool, err error) {
	source, ok := content.(seekable)
	var start, end int64
	if ok {
		if start, err = source.Seek(0, io.SeekCurrent); err == nil {
			end, err = source.Seek(0, io.SeekEnd)
		}
	}
	// A pipe is an *os.File too, and fails to seek.
	if !ok || err != nil {
		spool, err := os.CreateTemp("", "lethe-upload-")
		if err != nil {
			return false, err
		}
		defer func() { _, _ = spool.Close(), os.Remove(spool.Name()) }()
		if end, err = io.Copy(spool, io.LimitReader(content, size+1)); err != nil {
			return false, err
		}
		source = spool
	}
	if end-start != size {
		return false, errors.New("the content does not have the size that was stated")
	}
	var options minio.PutObjectOptions
	if a.config.Lock != "" {
		options.Mode = minio.RetentionMode(strings.ToUpper(string(a.config.Lock)))
		options.RetainUntilDate = time.Now().Add(a.config.LockFor).UTC()
	}
	return a.create(ctx, name, io.NewSectionReader(source, start, size), options)
}

// create makes one conditional write. It reports false if the name is taken.
func (a *Archive) create(ctx context.Context, name string, content *io.SectionReader, options minio.PutObjectOptions) (bool, error) {
	// Object Lock demands the MD5, and the signature covers the SHA-256.
	md5Sum, sha256Sum := md5.New(), sha256.New()
	if _, err := io.Copy(io.MultiWriter(md5Sum, sha256Sum), content); err != nil {
		return false, err
	}
	options.DisableContentSha256 = true // turns off only the signing of each chunk
	options.SetMatchETagExcept("*")
	for attempt := 1; ; attempt++ {
		_, err := a.client.PutObject(ctx, a.config.Bucket, a.key(name), io.NewSectionReader(content, 0, content.Size()), content.Size(),
			base64.StdEncoding.EncodeToString(md5Sum.Sum(nil)), hex.EncodeToString(sha256Sum.Sum(nil)), options)
		answer := minio.ToErrorResponse(err)
		if answer.StatusCode == http.StatusPreconditionFailed {
			return false, nil
		}
		// Amazon gives this while another write of the name is under way, and that one may yet fail.
		if answer.Code != "ConditionalRequestConflict" || attempt == attempts {
			return err == nil, err
		}
	}
}
