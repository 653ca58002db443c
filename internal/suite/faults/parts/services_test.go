//go:build linux

package parts

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive/s3"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/masterkey"
	"github.com/lethe/lethe/masterkey/vault"
)

func init() { minio.DefaultRetryUnit, minio.DefaultRetryCap = time.Millisecond, time.Millisecond }

// outage is what becomes of each request to a server.
type outage func(w http.ResponseWriter, r *http.Request, server http.Handler)

func answering(status int, body string) outage {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, body, status) }
}

func slow(w http.ResponseWriter, r *http.Request, server http.Handler) {
	time.Sleep(50 * time.Millisecond)
	server.ServeHTTP(w, r)
}

func silent(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client left
	<-r.Context().Done()
}

func down(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// losingAnswers carries out each write, and says that it failed.
func losingAnswers(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if r.Method == http.MethodGet {
		server.ServeHTTP(w, r)
		return
	}
	server.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusGatewayTimeout)
}

// outages stands in front of a server.
type outages struct {
	current atomic.Pointer[outage]
	// met counts the requests that an outage has befallen.
	met atomic.Int64
}

func (o *outages) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if current := o.current.Load(); current != nil {
		defer o.met.Add(1)
		(*current)(w, r, server)
		return
	}
	server.ServeHTTP(w, r)
}

func (o *outages) befall(t *testing.T, requests int64, fault outage) {
	t.Helper()
	o.current.Store(&fault)
	defer o.current.Store(nil)
	awaitCount(t, &o.met, requests)
}

// during lets an outage befall some requests, and then waits for work to go on.
func (o *outages) during(t *testing.T, run *harness.Run, requests int64, fault outage) {
	t.Helper()
	o.befall(t, requests, fault)
	awaitWork(t, run)
}

const serviceTimeout = time.Second

func TestServicesFailUnderLoad(t *testing.T) {
	testserver.ClearEnvironment(t)
	storage, transit := testserver.StartS3(t), testserver.StartVault(t)
	key := transit.Key(t)
	t.Setenv("AWS_ACCESS_KEY_ID", storage.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", storage.SecretKey)
	t.Setenv("VAULT_TOKEN", transit.Token(t, key))
	t.Run("S3", func(t *testing.T) { testS3(t, storage) })
	t.Run("Vault", func(t *testing.T) { testVault(t, transit, key) })
}

func testS3(t *testing.T, server *testserver.S3) {
	t.Parallel()
	var front outages
	files := testkit.Must(s3.New(s3.Config{Endpoint: server.Proxy(t, front.serve), Bucket: server.Bucket(t, true), Region: "us-east-1", Timeout: serviceTimeout}))(t)
	run := harness.New(t, harness.Config{Seed: harness.Seed(t), Store: lethe.Options{Archive: files}})
	failures := underLoad(t, run, func() {
		front.during(t, run, 3, silent)
		for _, fault := range []outage{
			slow, down, losingAnswers, answering(http.StatusServiceUnavailable, "<Error><Code>SlowDown</Code></Error>"),
			answering(http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>"),
			answering(http.StatusNotFound, "no route"), answering(http.StatusOK, "<html>Back soon</html>"),
		} {
			front.during(t, run, 25, fault)
		}
	})
	t.Logf("%d requests met an outage", front.met.Load())
	allSay(t, failures, "s3://")
}

func testVault(t *testing.T, server *testserver.Vault, key string) {
	t.Parallel()
	const versions = 64
	for range versions {
		server.Write(t, "transit/keys/"+key+"/rotate", "{}")
	}
	var front outages
	address, began := server.Proxy(t, front.serve), time.Now()
	run := harness.New(t, harness.Config{
		Seed: harness.Seed(t), MasterKey: func(n int) string { return fmt.Sprint(1 + n%versions) },
		Store: lethe.Options{FindMasterKey: func(location string) (masterkey.Source, error) {
			version, err := strconv.Atoi(location)
			if err != nil {
				return nil, err
			}
			// By this clock a key is asked for every 20 ms.
			hasty := func() time.Time { return began.Add(50 * time.Since(began)) }
			return vault.New(vault.Config{Address: address, Mount: "transit", Key: key, Version: version, Recheck: time.Second, Timeout: serviceTimeout, Now: hasty})
		}},
	})
	failures := underLoad(t, run, func() {
		front.during(t, run, 1, silent)
		for _, fault := range []outage{slow, down, answering(http.StatusInternalServerError, ""), answering(http.StatusForbidden, ""), answering(http.StatusOK, "<html>")} {
			front.during(t, run, 6, fault)
		}
		server.Seal(t)
		front.befall(t, 6, func(w http.ResponseWriter, r *http.Request, sealed http.Handler) { sealed.ServeHTTP(w, r) })
		server.Unseal(t)
		awaitWork(t, run)
	})
	t.Logf("%d calls met an outage", front.met.Load())
	allSay(t, failures, "the Vault key")
}
