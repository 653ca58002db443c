package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/lethe/lethe/archive/s3"
	"github.com/lethe/lethe/internal/testkit"
)

func init() { minio.DefaultRetryUnit, minio.DefaultRetryCap = time.Millisecond, time.Millisecond }

// wantOutage checks every call.
func wantOutage(t *testing.T, files *s3.Archive, cause string) {
	t.Helper()
	_, getErr := get(t, files, "a/b")
	_, listErr := list(t, files)
	for _, err := range []error{getErr, listErr, put(t, files, "a/b", "b"), files.Delete(t.Context(), "a/b")} {
		wantFailure(t, err, cause)
		if strings.Contains(err.Error(), "Signature=") {
			t.Errorf("a header is in %v", err)
		}
	}
}

func TestOutageIsNoMissingFile(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, false)
	through := func(handle http.HandlerFunc) s3.Config {
		proxy := httptest.NewServer(handle)
		t.Cleanup(proxy.Close)
		return s3.Config{Endpoint: proxy.URL, Bucket: bucket, Region: "us-east-1"}
	}
	wantOutage(t, open(t, s3.Config{Endpoint: server.URL, Bucket: "no-such-bucket"}), "NoSuchBucket")
	wantOutage(t, open(t, s3.Config{Endpoint: server.URL, Bucket: bucket, Region: "eu-west-1"}), "region")
	wantOutage(t, open(t, through(http.NotFound)), "NoSuchBucket")
	wantOutage(t, open(t, through(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprint(r.Header), http.StatusBadGateway)
	})), "502 Bad Gateway")

	silent := through(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	silent.Timeout = 20 * time.Millisecond
	wantOutage(t, open(t, silent), "made no progress for 20ms")

	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
	wantOutage(t, open(t, s3.Config{Endpoint: server.URL, Bucket: bucket}), "SignatureDoesNotMatch")
	server.Stop()
	wantOutage(t, open(t, s3.Config{Endpoint: server.URL, Bucket: bucket}), "connection refused")
}

func TestServerThatIgnoresTheConditionIsRefused(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, false)
	direct := open(t, s3.Config{Endpoint: server.URL, Bucket: bucket})
	// The header is signed, so this answers as such a server would instead of dropping it.
	careless := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		if r.Method != http.MethodPut {
			server.ServeHTTP(w, r)
		} else if server.ServeHTTP(answer, r); answer.Code != http.StatusPreconditionFailed {
			w.WriteHeader(answer.Code)
		}
	})
	files := open(t, s3.Config{Endpoint: careless, Bucket: bucket})
	for range 2 {
		wantFailure(t, put(t, files, "a/b", "b"), "ignores If-None-Match")
	}
	if names, err := list(t, direct); len(names) > 0 || err != nil {
		t.Errorf("the archive holds %q, %v", names, err)
	}
	testkit.Check(t, put(t, direct, "a/b", "b"))
	wantContent(t, files, "a/b", "b")
}

// intercept returns an archive whose requests of one method for a/b go to handle.
func intercept(t *testing.T, method string, timeout time.Duration, handle func(http.ResponseWriter, *http.Request, http.Handler)) (files, direct *s3.Archive) {
	server := start(t)
	config := s3.Config{Endpoint: server.URL, Bucket: server.Bucket(t, true)}
	direct = open(t, config)
	config.Timeout = timeout
	config.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, "/a/b") {
			handle(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	return open(t, config), direct
}

// The listing before a write cannot see a writer who comes just after it.
func TestLargeWriteThatLosesARace(t *testing.T) {
	var direct *s3.Archive
	files, direct := intercept(t, http.MethodPut, 0, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		_ = put(t, direct, "a/b", "winner") // the read below checks it
		server.ServeHTTP(w, r)
	})
	if err := put(t, files, "a/b", strings.Repeat("x", 17<<20)); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Put gives %v", err)
	}
	wantContent(t, direct, "a/b", "winner")
}

func TestWriteIsSentAgain(t *testing.T) {
	var calls atomic.Int32
	files, _ := intercept(t, http.MethodPut, 0, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch calls.Add(1) {
		case 1:
			http.Error(w, "<Error><Code>ConditionalRequestConflict</Code></Error>", http.StatusConflict)
		case 2:
			http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
		default:
			server.ServeHTTP(w, r)
		}
	})
	testkit.Check(t, put(t, files, "a/b", "content"))
	wantContent(t, files, "a/b", "content")
}

func TestWriteWhoseAnswerIsLost(t *testing.T) {
	files, _ := intercept(t, http.MethodPut, 0, func(_ http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	if err := put(t, files, "a/b", "content"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Put gives %v", err)
	}
	wantContent(t, files, "a/b", "content")
}

func TestWriteThatIsLost(t *testing.T) {
	files, _ := intercept(t, http.MethodPut, 0, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	wantFailure(t, put(t, files, "a/b", "content"), "cannot be reached")
}

// Amazon's If-None-Match passes over a delete marker, though versitygw's does not.
func TestHiddenFileIsNotWrittenAgain(t *testing.T) {
	server := start(t)
	bucket := server.Bucket(t, true)
	cover(t, server, bucket, "a/b", "first")
	hide(t, server, bucket, "a/b")
	lenient := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, "/a/b") {
			server.ServeHTTP(w, r)
		}
	})
	if err := put(t, open(t, s3.Config{Endpoint: lenient, Bucket: bucket}), "a/b", "second"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Put gives %v", err)
	}
}

func TestDownloadThatStopsIsNoShortFile(t *testing.T) {
	for cause, timeout := range map[string]time.Duration{"unexpected EOF": 0, "made no progress": 500 * time.Millisecond} {
		files, direct := intercept(t, http.MethodGet, timeout, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("Content-Length", "8")
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			fmt.Fprint(w, "half")
			if w.(http.Flusher).Flush(); timeout > 0 {
				<-r.Context().Done()
			}
		})
		testkit.Check(t, put(t, direct, "a/b", "complete"))
		file, err := files.Get(t.Context(), "a/b")
		testkit.Check(t, err)
		// A caller may read on after an error, and must not then find the end.
		for range 2 {
			_, err = io.ReadAll(file)
			wantFailure(t, err, cause)
		}
		testkit.Check(t, file.Close())
	}
}

func TestListedFileThatIsNotServedIsNotMissing(t *testing.T) {
	files, _ := intercept(t, http.MethodGet, 0, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })
	testkit.Check(t, put(t, files, "a/b", "b"))
	_, err := get(t, files, "a/b")
	wantFailure(t, err, "NoSuchKey")
}

func TestDeletionThatDidNothingFails(t *testing.T) {
	files, _ := intercept(t, http.MethodDelete, 0, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusNoContent)
	})
	testkit.Check(t, put(t, files, "a/b", "b"))
	wantFailure(t, files.Delete(t.Context(), "a/b"), "still has a version")
}

func TestListingThatCannotBeTrusted(t *testing.T) {
	start(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `<ListVersionsResult><IsTruncated>true</IsTruncated><NextKeyMarker>a/2`+r.FormValue("key-marker")+`</NextKeyMarker>`+
			`<Version><Key>a/1</Key></Version><Version><Key>a/2</Key></Version></ListVersionsResult>`)
	}))
	defer server.Close()
	files := open(t, s3.Config{Endpoint: server.URL, Bucket: "bucket", Region: "us-east-1"})
	_, err := list(t, files)
	wantFailure(t, err, "byte order")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, err = range files.List(ctx, "a/") {
		cancel()
	}
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a listing that is cancelled between pages ends with %v", err)
	}
}

func TestAnswerThatIsNoListingIsNoEmptyFolder(t *testing.T) {
	start(t)
	for page, cause := range map[string]string{
		"":                          "is not a listing",
		"<html>Back soon</html>":    "is not a listing",
		"<ListVersionsResult><Name": "is not a listing",
		"<ListBucketResult><Name>bucket</Name></ListBucketResult>":                                                 "is not a listing",
		"<ListVersionsResult><IsTruncated>true</IsTruncated></ListVersionsResult>":                                 "no next page",
		"<ListVersionsResult><IsTruncated>true</IsTruncated><NextKeyMarker>a</NextKeyMarker></ListVersionsResult>": "no next page",
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) > 100 {
				w.WriteHeader(http.StatusTeapot) // the listing has no end
			}
			fmt.Fprint(w, page)
		}))
		t.Run(page, func(t *testing.T) {
			wantOutage(t, open(t, s3.Config{Endpoint: server.URL, Bucket: "bucket", Region: "us-east-1"}), cause)
		})
		server.Close()
	}
}
