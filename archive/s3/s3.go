// Package s3 keeps an archive in an S3 bucket.
//
// A file is the oldest version of its object. Object Lock protects versions, and
// still lets anyone who may write cover one with a delete marker or a newer
// version. Neither changes what this package lists or reads.
//
// The server must honour If-None-Match on PutObject, and have ListObjectVersions.
// The bucket need not be versioned. docs/storage.md has the policy that it needs.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/lethe/lethe/archive"
)

const (
	defaultTimeout = 20 * time.Second
	// attempts is how often a request is sent when its failure may pass.
	attempts = 3
)

// Config says where an archive is. Credentials come from AWS_ACCESS_KEY_ID and
// AWS_SECRET_ACCESS_KEY, or else from AWS_PROFILE in AWS's shared files.
type Config struct {
	Bucket string
	// Prefix is the archive's folder in the bucket, such as "audit/lethe". It may be empty.
	Prefix string
	// Endpoint is the server's URL. The default is AWS_ENDPOINT_URL_S3, then
	// AWS_ENDPOINT_URL, then Amazon's.
	Endpoint string
	// Region defaults to AWS_REGION, then AWS_DEFAULT_REGION, then what the server says.
	Region string
	// PathStyle puts the bucket in a request's path, or if false in its host name.
	// The default is the path, except at Amazon, Google and Alibaba.
	PathStyle *bool
	// UseRole takes credentials from the role of the pod, container or instance
	// instead. Nothing else makes this package contact a metadata address.
	UseRole bool
	// Lock and LockFor put each new file under Object Lock for that long.
	Lock    LockMode
	LockFor time.Duration
	// Timeout is how long a request may wait for an answer, or to move its next
	// 64 KiB. The default is 20 seconds.
	Timeout time.Duration
}

// LockMode is a mode of Object Lock.
type LockMode string

const (
	// Governance can be lifted by someone with a permission that Lethe never uses.
	Governance LockMode = "governance"
	// Compliance cannot be lifted.
	Compliance LockMode = "compliance"
)

// Archive is an archive in a bucket.
type Archive struct {
	client minio.Core
	config Config
	// trusted is set once the server has shown that it keeps files as they are.
	trusted atomic.Bool
}

var _ interface {
	archive.Archive
	archive.Deleter
} = (*Archive)(nil)

// New returns the archive without contacting the server. The bucket must exist
// before the first call. No error quotes a setting, which may be a misplaced secret.
func New(config Config) (*Archive, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	endpoint, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Secure:       endpoint.Scheme == "https",
		Region:       cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		BucketLookup: config.bucketLookup(),
		Creds:        credentials.New(&signingKeys{useRole: config.UseRole, timeout: config.Timeout}),
		Transport:    checkedListings{newTransport(config.Timeout)},
		MaxRetries:   attempts,
	})
	if err != nil {
		return nil, errors.New("the endpoint's host is not valid")
	}
	return &Archive{client: *client, config: config}, nil
}

func (c Config) check() error {
	switch {
	case s3utils.CheckValidBucketNameStrict(c.Bucket) != nil:
		return errors.New("a bucket's name is 3 to 63 lower-case letters, digits, dots and dashes")
	case c.Prefix != "" && !validName(c.Prefix):
		return errors.New("no part of the prefix may be empty or start with a dot")
	case c.Lock != "" && c.Lock != Governance && c.Lock != Compliance:
		return errors.New("the lock's mode is governance or compliance")
	case (c.Lock == "") != (c.LockFor == 0):
		return errors.New("a lock needs both a mode and a period")
	case c.LockFor < 0 || c.Timeout < 0:
		return errors.New("a period cannot be negative")
	}
	return nil
}

func (c Config) endpoint() (*url.URL, error) {
	endpoint, err := url.Parse(cmp.Or(c.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Host == "" ||
		endpoint.User != nil || endpoint.RawQuery != "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint is https://HOST[:PORT] or http://HOST[:PORT], and nothing more")
	}
	return endpoint, nil
}

func (c Config) bucketLookup() minio.BucketLookupType {
	switch {
	case c.PathStyle == nil:
		return minio.BucketLookupAuto
	case *c.PathStyle:
		return minio.BucketLookupPath
	}
	return minio.BucketLookupDNS
}

// String returns s3://bucket/prefix.
func (a *Archive) String() string {
	return strings.TrimSuffix("s3://"+a.config.Bucket+"/"+a.config.Prefix, "/")
}

func validName(name string) bool { return fs.ValidPath(name) && !strings.Contains("/"+name, "/.") }

func (a *Archive) key(name string) string { return strings.TrimPrefix(a.config.Prefix+"/"+name, "/") }

// pathError is for the outcomes that callers act on.
func (a *Archive) pathError(action, name string, outcome error) error {
	return &fs.PathError{Op: action, Path: a.String() + "/" + name, Err: outcome}
}

// failure keeps only the text of its cause. A missing credentials file or a cut
// connection would otherwise match the errors of a missing or a short file.
func (a *Archive) failure(ctx context.Context, action, name string, cause error) error {
	if ctx.Err() != nil {
		return a.pathError(action, name, ctx.Err())
	}
	return a.pathError(action, name, errors.New(describe(cause)))
}

func describe(cause error) string {
	if listing, ok := errors.AsType[badListing](cause); ok {
		return listing.Error()
	}
	if request, ok := errors.AsType[*url.Error](cause); ok {
		return "the server cannot be reached: " + request.Err.Error()
	}
	answer, ok := errors.AsType[minio.ErrorResponse](cause)
	if !ok {
		return cause.Error()
	}
	// The client then has the whole page as the message, and a proxy's may repeat the request's headers.
	if strings.HasPrefix(answer.Code, fmt.Sprint(answer.StatusCode)) {
		return "the server answered " + answer.Code
	}
	return fmt.Sprintf("the server answered %s: %s", answer.Code, strings.TrimSuffix(answer.Error(), "."))
}
