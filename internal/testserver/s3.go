package testserver

import (
	"crypto/rand"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/lethe/lethe/internal/testkit"
)

// S3 is a versitygw.
type S3 struct {
	*process
	AccessKey, SecretKey string
	// Admin may do anything, behind Lethe's back.
	Admin *minio.Client
}

// StartS3 starts a server with no buckets. The temporary directory must support
// extended attributes.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	return startS3(t, "--versioning-dir", t.TempDir())
}

// StartS3WithoutVersions starts a server on which no bucket can keep versions.
func StartS3WithoutVersions(t testing.TB) *S3 {
	t.Helper()
	return startS3(t)
}

func startS3(t testing.TB, storageFlags ...string) *S3 {
	t.Helper()
	s := &S3{AccessKey: "admin", SecretKey: rand.Text()}
	path := program(t, "versitygw")
	s.process = start(t, "", func(address string) *exec.Cmd {
		flags := []string{"--port", address, "--access", s.AccessKey, "--secret", s.SecretKey, "--quiet", "--keep-alive", "--iam-dir", t.TempDir(), "posix"}
		return exec.Command(path, slices.Concat(flags, storageFlags, []string{t.TempDir()})...)
	})
	var err error
	s.Admin, err = minio.New(strings.TrimPrefix(s.URL, "http://"), &minio.Options{Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Region: "us-east-1"})
	testkit.Check(t, err)
	return s
}

// Bucket makes a bucket. One with Object Lock keeps versions, and any other does not.
func (s *S3) Bucket(t testing.TB, objectLock bool) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	testkit.Check(t, s.Admin.MakeBucket(t.Context(), name, minio.MakeBucketOptions{ObjectLocking: objectLock}))
	return name
}

// User makes an account that has no permissions, and returns its secret key.
func (s *S3) User(t testing.TB, accessKey string) string {
	t.Helper()
	secret := rand.Text()
	command := exec.CommandContext(t.Context(), s.command.Path, "admin", "--access", s.AccessKey, "--secret", s.SecretKey, "--endpoint-url", s.URL,
		"create-user", "--access", accessKey, "--secret", secret, "--role", "user")
	command.Env = s.command.Env
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("making a user: %v\n%s", err, output)
	}
	return secret
}
