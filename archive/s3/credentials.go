package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// keysReread is how often credentials that do not expire are read again.
const keysReread = time.Minute

var errNoCredentials = errors.New("there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
	"or put them in ~/.aws/credentials, or ask for the machine's role with credentials=role")

// signingKeys takes credentials from exactly one place. The client's own chain
// would hide why a place failed, and go on to send requests unsigned.
type signingKeys struct {
	credentials.Expiry
	useRole bool
	timeout time.Duration
}

func (k *signingKeys) provider() credentials.Provider {
	switch {
	case k.useRole:
		return roleProvider(k.timeout)
	case os.Getenv("AWS_ACCESS_KEY_ID") != "" || os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		return &credentials.EnvAWS{}
	}
	return &credentials.FileAWSCredentials{}
}

func roleProvider(timeout time.Duration) *credentials.IAM {
	route := newTransport(timeout)
	role := &credentials.IAM{Client: &http.Client{Transport: route}}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		return role
	}
	route.Proxy = nil // a proxy would ask for its own machine's role
	if cmp.Or(os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")) == "" {
		role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	return role
}

func (k *signingKeys) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k *signingKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), k.timeout)
	defer cancel()
	var (
		keys credentials.Value
		err  error
		done = make(chan struct{})
	)
	// A profile's credential_process takes no context.
	go func() {
		defer close(done)
		keys, err = k.provider().RetrieveWithCredContext(&credentials.CredContext{Context: ctx})
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return credentials.Value{}, fmt.Errorf("no credentials came within %s", k.timeout)
	}
	switch {
	case err != nil && k.useRole:
		return keys, fmt.Errorf("getting the role's credentials: %s", err.Error())
	case errors.Is(err, fs.ErrNotExist):
		return keys, errNoCredentials
	case err != nil:
		// What follows the colon may be a line of the file.
		cause, _, _ := strings.Cut(err.Error(), ": ")
		return keys, fmt.Errorf("reading the AWS profile: %s", cause)
	case keys.AccessKeyID == "" || keys.SecretAccessKey == "":
		return keys, errors.New("the credentials lack a key: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"or give the AWS profile a line each for aws_access_key_id and aws_secret_access_key, in lower case")
	case keys.Expiration.IsZero():
		k.SetExpiration(time.Now().Add(keysReread), 0)
	default:
		k.SetExpiration(keys.Expiration, credentials.DefaultExpiryWindow)
	}
	return keys, nil
}
