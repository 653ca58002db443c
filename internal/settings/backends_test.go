package settings

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/testserver"
)

// Resolving a location sends nothing.
func resolve(location string) (err error) {
	if strings.Contains(strings.ToLower(location), "s3:") {
		_, err = Settings{Archive: location}.OpenArchive()
	} else {
		_, err = MasterKeyAt(location)
	}
	return err
}

func TestBadLocationNamesItsCauseAndIsNotQuoted(t *testing.T) {
	testserver.ClearEnvironment(t)
	for location, cause := range map[string]string{
		"s3:/bucket/hunter2":                           "write it as s3://",
		" s3://bucket":                                 "write it as s3://",
		"s3://bucket/a#hunter2":                        "write it as s3://",
		"s3://":                                        "bucket's name",
		"s3://id:hunter2@bucket":                       "credentials",
		"s3://id:hunter2/x@bucket":                     "credentials",
		"s3://bucket/a/../hunter2":                     "prefix",
		"s3://bucket?secret=hunter2":                   "unknown parameter",
		"s3://bucket?hunter2":                          "unknown parameter",
		"s3://bucket?lock=compliance;lock-for=1y":      "write its parameters",
		"s3://bucket?credentials=hunter2":              "only the word role",
		"s3://bucket?endpoint=":                        "one value",
		"s3://bucket?region=a&region=b":                "one value",
		"s3://bucket?endpoint=localhost:9000":          "the endpoint is",
		"s3://bucket?endpoint=http://a:hunter2@b":      "the endpoint is",
		"s3://bucket?path-style=hunter2":               "true or false",
		"s3://bucket?lock=compliance":                  "both a mode and a period",
		"s3://bucket?lock-for=1y":                      "both a mode and a period",
		"s3://bucket?lock=hunter2&lock-for=1y":         "governance or compliance",
		"s3://bucket?lock=compliance&lock-for=hunter2": "takes a period",
		"s3://bucket?timeout=none":                     "takes a period",

		"safe://hunter2":                          "vault://HOST",
		"vault:hunter2":                           "write it as vault://",
		"vault://hunter2@host/transit/key":        "credentials",
		"vault://host/transit/key?token=hunter2":  "unknown parameter",
		"vault://host/transit/key?version=0":      "number from 1",
		"vault://host/transit/key?tls=false":      "in the clear",
		"vault://localhost.example/a/b?tls=false": "in the clear",
		"vault://host/key":                        "mount and then the key",
		"vault://host/transit/../sys/key":         "mount and then the key",
		"vault:///transit/key":                    "VAULT_ADDR",
	} {
		if err := resolve(location); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", location, err, cause)
		}
	}
}

func TestGoodLocations(t *testing.T) {
	testserver.ClearEnvironment(t)
	for location, want := range map[string]string{
		"s3://bucket":      "s3://bucket",
		"S3://bucket/a/b/": "s3://bucket/a/b",
		"s3://bucket/a%20b?endpoint=https://localhost:9000/&region=here&path-style=false&credentials=role&lock=governance&lock-for=7y&timeout=1m": "s3://bucket/a b",
	} {
		if files, err := (Settings{Archive: location}).OpenArchive(); err != nil || fmt.Sprint(files) != want {
			t.Errorf("%s gives %v, %v", location, files, err)
		}
	}
	t.Setenv("VAULT_ADDR", "https://localhost:8200/")
	for _, location := range []string{
		"vault:///transit/key",
		"vault://[::1]:8200/transit/key?tls=false",
		"vault://localhost/team/transit/key?version=2&token-file=/run/token&ca-file=ca.pem&namespace=a/b&recheck=1m&timeout=5s",
	} {
		if err := resolve(location); err != nil {
			t.Errorf("%s gives %v", location, err)
		}
	}
}
