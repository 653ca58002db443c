package s3_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/archive/archivetest"
	"github.com/lethe/lethe/archive/s3"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// start starts a server, and puts its credentials in the environment.
func start(t *testing.T) *testserver.S3 { return signIn(t, testserver.StartS3(t)) }

func signIn(t *testing.T, server *testserver.S3) *testserver.S3 {
	testserver.ClearEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", server.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.SecretKey)
	return server
}

func open(t *testing.T, config s3.Config) *s3.Archive {
	t.Helper()
	if !strings.HasPrefix(config.Endpoint, "http://127.0.0.1:") {
		t.Fatal("a test's endpoint must be on loopback")
	}
	files, err := s3.New(config)
	testkit.Check(t, err)
	return files
}

func put(t *testing.T, files archive.Archive, name, content string) error {
	return files.Put(t.Context(), name, strings.NewReader(content), int64(len(content)))
}

func get(t *testing.T, files archive.Archive, name string) (string, error) {
	file, err := files.Get(t.Context(), name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func wantContent(t *testing.T, files archive.Archive, name, want string) {
	t.Helper()
	if got, err := get(t, files, name); got != want || err != nil {
		t.Errorf("%s reads %q, %v; want %q", name, got, err, want)
	}
}

// list lists the folder a/.
func list(t *testing.T, files archive.Archive) (names []string, err error) {
	for file, err := range files.List(t.Context(), "a/") {
		if err != nil {
			return names, err
		}
		names = append(names, file.Name)
	}
	return names, nil
}

// wantFailure checks that an error names its cause, and says nothing about the file.
func wantFailure(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error with %q", err, cause)
	}
	for _, outcome := range []error{fs.ErrNotExist, fs.ErrExist, archive.ErrLocked, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, outcome) {
			t.Errorf("%v passes for %q", err, outcome)
		}
	}
	if secret := os.Getenv("AWS_SECRET_ACCESS_KEY"); secret != "" && strings.Contains(err.Error(), secret) {
		t.Errorf("the secret key is in %v", err)
	}
}

func cover(t *testing.T, server *testserver.S3, bucket, key, content string) {
	t.Helper()
	_, err := server.Admin.PutObject(t.Context(), bucket, key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true})
	testkit.Check(t, err)
}

func hide(t *testing.T, server *testserver.S3, bucket, key string) {
	t.Helper()
	testkit.Check(t, server.Admin.RemoveObject(t.Context(), bucket, key, minio.RemoveObjectOptions{}))
	if _, err := server.Admin.StatObject(t.Context(), bucket, key, minio.StatObjectOptions{}); err == nil {
		t.Fatal("the delete marker hides nothing")
	}
}

func TestVersionedBucket(t *testing.T) {
	server := start(t)
	archivetest.Run(t, func(t *testing.T) archive.Archive {
		return open(t, s3.Config{Endpoint: server.URL, Bucket: server.Bucket(t, true), Prefix: "my audit+ü/lethe"})
	})
}

func TestServerWithoutVersions(t *testing.T) {
	server := signIn(t, testserver.StartS3WithoutVersions(t))
	archivetest.Run(t, func(t *testing.T) archive.Archive {
		return open(t, s3.Config{Endpoint: server.URL, Bucket: server.Bucket(t, false)})
	})
}

func TestFileFromBeforeVersioning(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, false)
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket})
	testkit.Check(t, errors.Join(put(t, files, "a/b", "first"), put(t, files, "a/c", "first"), put(t, files, "a/d", "first")))
	testkit.Check(t, server.Admin.EnableVersioning(t.Context(), bucket))
	hide(t, server, bucket, "a/c")
	cover(t, server, bucket, "a/d", "forged")
	for _, name := range []string{"a/b", "a/c", "a/d"} {
		wantContent(t, files, name, "first")
		testkit.Check(t, files.Delete(t.Context(), name))
	}
	if names, err := list(t, files); len(names) > 0 || err != nil {
		t.Errorf("the archive holds %q, %v", names, err)
	}
}

func TestLockedFileOutlastsWhatCoversIt(t *testing.T) {
	server := start(t)
	for _, mode := range []s3.LockMode{s3.Governance, s3.Compliance} {
		bucket := server.Bucket(t, true)
		files := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket, Lock: mode, LockFor: 48 * time.Hour})
		testkit.Check(t, errors.Join(put(t, files, "a/b", "first"), put(t, files, "a/c", "other")))
		object, err := server.Admin.StatObject(t.Context(), bucket, "a/b", minio.StatObjectOptions{})
		testkit.Check(t, err)
		got := object.Metadata.Get("X-Amz-Object-Lock-Mode")
		until, err := time.Parse(time.RFC3339, object.Metadata.Get("X-Amz-Object-Lock-Retain-Until-Date"))
		if err != nil || !strings.EqualFold(got, string(mode)) || time.Until(until).Round(time.Hour) != 48*time.Hour {
			t.Fatalf("the lock is %v until %v, %v", got, until, err)
		}
		for _, attack := range []func(){
			func() {},
			func() { hide(t, server, bucket, "a/b") },
			func() { cover(t, server, bucket, "a/b", "forged") },
		} {
			attack()
			if err := put(t, files, "a/b", "second"); !errors.Is(err, fs.ErrExist) {
				t.Errorf("a second Put gives %v", err)
			}
			if names, err := list(t, files); !slices.Equal(names, []string{"a/b", "a/c"}) {
				t.Errorf("the listing is %q, %v", names, err)
			}
			wantContent(t, files, "a/b", "first")
			if err := files.Delete(t.Context(), "a/b"); !errors.Is(err, archive.ErrLocked) {
				t.Errorf("Delete gives %v", err)
			}
			wantContent(t, files, "a/b", "first")
		}
	}
}

func TestOtherLocks(t *testing.T) {
	server := start(t)
	held, retained := server.Bucket(t, true), server.Bucket(t, true)
	testkit.Check(t, server.Admin.SetObjectLockConfig(t.Context(), retained, new(minio.Compliance), new(uint(1)), new(minio.Days)))
	for _, bucket := range []string{held, retained} {
		files := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket})
		testkit.Check(t, put(t, files, "a", "first"))
		if bucket == held {
			testkit.Check(t, server.Admin.PutObjectLegalHold(t.Context(), held, "a", minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldEnabled)}))
		}
		if err := files.Delete(t.Context(), "a"); !errors.Is(err, archive.ErrLocked) {
			t.Errorf("Delete gives %v", err)
		}
	}
}

func TestLockNeedsABucketThatHasIt(t *testing.T) {
	server := start(t)
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: server.Bucket(t, false), Lock: s3.Compliance, LockFor: time.Hour})
	wantFailure(t, put(t, files, "a", "a"), "that the bucket has Object Lock")
}

func TestDeleteLeavesNoVersion(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, true)
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket})
	testkit.Check(t, put(t, files, "a/b", "first"))
	cover(t, server, bucket, "a/b", "second")
	hide(t, server, bucket, "a/b")
	cover(t, server, bucket, "a/b", "third")
	hide(t, server, bucket, "a/b")
	testkit.Check(t, files.Delete(t.Context(), "a/b"))
	for version := range server.Admin.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Prefix: "a/", Recursive: true, WithVersions: true}) {
		t.Errorf("left: %s %s %v", version.Key, version.VersionID, version.Err)
	}
}

func TestVersionsAcrossPages(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, true)
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket})
	testkit.Check(t, errors.Join(put(t, files, "a/b", "first"), put(t, files, "a/c", "")))
	cover(t, server, bucket, "a/folder/", "")
	for i := range 260 {
		cover(t, server, bucket, "a/b", fmt.Sprint(i))
	}
	wantContent(t, files, "a/b", "first")
	if names, err := list(t, files); !slices.Equal(names, []string{"a/b", "a/c"}) {
		t.Errorf("the listing is %q, %v", names, err)
	}
}

func TestContentIsReadFromWhereItStands(t *testing.T) {
	server := start(t)
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: server.Bucket(t, false)})
	content := strings.NewReader("skip rest")
	_, err := content.Seek(5, io.SeekStart)
	testkit.Check(t, errors.Join(err, files.Put(t.Context(), "a", content, 4)))
	wantContent(t, files, "a", "rest")
	wantFailure(t, files.Put(t.Context(), "b", strings.NewReader("long"), 3), "size")
	wantFailure(t, files.Put(t.Context(), "b", io.MultiReader(strings.NewReader("long")), 3), "size")
	wantFailure(t, files.Put(t.Context(), "b", strings.NewReader(""), 5<<30+1), "5 GiB")
}

func TestDocumentedPolicy(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, true)
	t.Setenv("AWS_ACCESS_KEY_ID", "lethe")
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.User(t, "lethe"))
	policy := strings.NewReplacer("arn:aws:iam::111122223333:role/", "", ":::audit", ":::"+bucket).Replace(testserver.Documented(t, "json"))
	testkit.Check(t, server.Admin.SetBucketPolicy(t.Context(), bucket, policy))

	config := s3.Config{Endpoint: server.URL, Bucket: bucket, Prefix: "lethe"}
	files := open(t, config)
	config.Lock, config.LockFor = s3.Governance, time.Hour
	testkit.Check(t, errors.Join(put(t, files, "a/b", "b"), put(t, files, "a/c", "c"), put(t, open(t, config), "a/locked", "d")))
	wantContent(t, files, "a/b", "b")
	testkit.Check(t, files.Delete(t.Context(), "a/b"))
	if err := files.Delete(t.Context(), "a/locked"); !errors.Is(err, archive.ErrLocked) {
		t.Errorf("Delete of a locked file gives %v", err)
	}
	config.Prefix = "other"
	wantFailure(t, put(t, open(t, config), "a", ""), "AccessDenied")

	withoutExpiry := fmt.Sprintf(`{"Version":"2012-10-17","Statement":%s}`, gjson.Get(policy, `Statement.#(Sid!="Expiry")#`).Raw)
	testkit.Check(t, server.Admin.SetBucketPolicy(t.Context(), bucket, withoutExpiry))
	wantFailure(t, files.Delete(t.Context(), "a/c"), "AccessDenied")
	wantContent(t, files, "a/c", "c")
}
