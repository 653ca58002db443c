package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/lethe/lethe/internal/testserver"
)

// This one sends nothing: it looks at which provider would be asked.
func TestOnlyUseRoleChoosesAMetadataProvider(t *testing.T) {
	for variable, want := range map[string]string{
		"AWS_REGION":                             "*credentials.FileAWSCredentials",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "*credentials.FileAWSCredentials",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI":     "*credentials.FileAWSCredentials",
		"AWS_WEB_IDENTITY_TOKEN_FILE":            "*credentials.FileAWSCredentials",
		"AWS_ACCESS_KEY_ID":                      "*credentials.EnvAWS",
	} {
		testserver.ClearEnvironment(t)
		t.Setenv(variable, "set")
		if got := fmt.Sprintf("%T", (&signingKeys{}).provider()); got != want {
			t.Errorf("with %s the provider is %s", variable, got)
		}
		if got, ok := (&signingKeys{useRole: true}).provider().(*credentials.IAM); !ok {
			t.Errorf("with %s and UseRole the provider is %T", variable, got)
		}
	}
}

func TestRoleIsAskedOnlyWhenToldTo(t *testing.T) {
	testserver.ClearEnvironment(t)
	server := testserver.StartS3(t)
	var calls atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1); strings.HasSuffix(r.URL.Path, "/keys") {
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":"2200-01-01T00:00:00Z"}`, server.AccessKey, server.SecretKey)
		} else {
			fmt.Fprint(w, "keys")
		}
	}))
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	if role := roleProvider(time.Second); role.Endpoint != metadata.URL {
		t.Fatalf("the role would be asked for at %q, not at the mock", role.Endpoint)
	}
	put := func(useRole bool) error {
		files, err := New(Config{Endpoint: server.URL, Bucket: server.Bucket(t, false), UseRole: useRole})
		if err != nil {
			t.Fatal(err)
		}
		return files.Put(t.Context(), "a", strings.NewReader(""), 0)
	}
	// An instance takes a token, the role's name and the keys. A container takes the keys.
	for container, want := range map[string]int32{"": 3, metadata.URL + "/keys": 1} {
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", container)
		calls.Store(0)
		if err := put(false); err == nil || !strings.Contains(err.Error(), "there are no credentials") || errors.Is(err, fs.ErrNotExist) || calls.Load() != 0 {
			t.Errorf("without UseRole: %v, after %d calls", err, calls.Load())
		}
		if err := put(true); err != nil || calls.Load() != want {
			t.Errorf("with UseRole: %v, after %d calls", err, calls.Load())
		}
	}
}

func TestSharedFile(t *testing.T) {
	testserver.ClearEnvironment(t)
	path := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", path)
	t.Setenv("AWS_PROFILE", "audit")
	const profile = "[default]\naws_access_key_id=other\naws_secret_access_key=other\n[audit]\naws_access_key_id = id\n"
	for content, problem := range map[string]string{
		profile + "aws_secret_access_key = hunter2\n":                                          "",
		"\ufeff" + strings.ReplaceAll(profile+"aws_secret_access_key=hunter2\n", "\n", "\r\n"): "",
		profile + "hunter2\n": "delimiter not found",
		profile:               "partial",
		"[default]\n":         `"audit" does not exist`,
		"[audit]\n":           "lack a key",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		source := &signingKeys{timeout: time.Minute}
		keys, err := source.Retrieve()
		if problem != "" {
			if err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q gives %v", content, err)
			}
			continue
		}
		if err != nil || keys.AccessKeyID != "id" || keys.SecretAccessKey != "hunter2" || source.IsExpired() {
			t.Errorf("%q gives %+v, %v", content, keys, err)
		}
		if source.CurrentTime = func() time.Time { return time.Now().Add(keysReread + time.Second) }; !source.IsExpired() {
			t.Error("the file is never read again")
		}
	}
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	testserver.ClearEnvironment(t)
	config := Config{Bucket: "bucket", Region: "eu-west-1"}
	for _, step := range []struct{ variable, want string }{
		{"UNRELATED", "https://s3.amazonaws.com"},
		{"AWS_ENDPOINT_URL", "https://all.example"},
		{"AWS_ENDPOINT_URL_S3", "https://s3.example"},
	} {
		t.Setenv(step.variable, step.want)
		if got, err := config.endpoint(); err != nil || got.String() != step.want {
			t.Errorf("with %s the endpoint is %v, %v", step.variable, got, err)
		}
	}
}

// Signing a URL sends nothing.
func TestPathStyle(t *testing.T) {
	testserver.ClearEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	for pathStyle, want := range map[*bool]string{nil: "localhost/bucket/a", new(true): "localhost/bucket/a", new(false): "bucket.localhost/a"} {
		files, err := New(Config{Endpoint: "https://localhost", Bucket: "bucket", Region: "here", PathStyle: pathStyle})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := files.client.PresignedGetObject(t.Context(), "bucket", "a", time.Minute, nil); err != nil || got.Host+got.Path != want {
			t.Errorf("the URL is %v, %v; want %s", got, err, want)
		}
	}
}
