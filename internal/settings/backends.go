package settings

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/archive/s3"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
	"github.com/lethe/lethe/masterkey/vault"
)

const (
	s3Form    = "s3://BUCKET/PREFIX"
	vaultForm = "vault://HOST:PORT/MOUNT/KEY"
)

// hasScheme also claims a mistyped URL, such as s3:/bucket. Taken as a path it
// would become a directory or a key file on this machine.
func hasScheme(location, scheme string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(location)), scheme+":")
}

func openS3(location string) (archive.Archive, error) {
	var config s3.Config
	place, err := parseURL(location, s3Form, parameters{
		"endpoint": text(&config.Endpoint),
		"region":   text(&config.Region),
		"path-style": func(value string) error {
			config.PathStyle = new(bool)
			return onOff(config.PathStyle)(value)
		},
		"credentials": func(value string) error {
			if config.UseRole = value == "role"; !config.UseRole {
				return errors.New("takes only the word role")
			}
			return nil
		},
		"lock":     text((*string)(&config.Lock)),
		"lock-for": period(&config.LockFor),
		"timeout":  period(&config.Timeout),
	})
	var files archive.Archive
	if err == nil {
		config.Bucket, config.Prefix = place.Host, strings.Trim(place.Path, "/")
		files, err = s3.New(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the archive's URL: %w", err)
	}
	return files, nil
}

func parseVault(location string) (masterkey.Source, error) {
	var config vault.Config
	secure := true
	place, err := parseURL(location, vaultForm, parameters{
		"version": func(value string) (err error) {
			if config.Version, err = strconv.Atoi(value); err != nil || config.Version < 1 {
				return errors.New("takes a whole number from 1")
			}
			return nil
		},
		"token-file": text(&config.TokenFile),
		"ca-file":    text(&config.CAFile),
		"namespace":  text(&config.Namespace),
		"tls":        onOff(&secure),
		"recheck":    period(&config.Recheck),
		"timeout":    period(&config.Timeout),
	})
	var source masterkey.Source
	if err == nil {
		mount, key := path.Split(strings.Trim(place.Path, "/"))
		config.Mount, config.Key = strings.TrimSuffix(mount, "/"), key
		if place.Host != "" && secure {
			config.Address = "https://" + place.Host
		} else if place.Host != "" {
			config.Address = "http://" + place.Host
		}
		source, err = vault.New(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the master key's URL: %w", err)
	}
	return source, nil
}

// parameters has, by name, what reads each value. No error quotes one.
type parameters map[string]func(value string) error

// parseURL refuses what it does not know: a misspelt lock must not mean no lock.
func parseURL(location, form string, known parameters) (*url.URL, error) {
	if beforeQuery, _, _ := strings.Cut(location, "?"); strings.Contains(beforeQuery, "@") {
		return nil, errors.New("it may not hold credentials; they come from the environment or a file")
	}
	place, err := url.Parse(location)
	if err != nil || !strings.HasPrefix(location[len(place.Scheme):], "://") || strings.Contains(location, "#") {
		return nil, fmt.Errorf("write it as %s", form)
	}
	query, err := url.ParseQuery(place.RawQuery)
	if err != nil {
		return nil, errors.New("write its parameters as ?NAME=VALUE&NAME=VALUE")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		read, values := known[name], query[name]
		if read == nil {
			return nil, fmt.Errorf("it has an unknown parameter; the parameters are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if len(values) > 1 || values[0] == "" {
			return nil, fmt.Errorf("%s takes one value", name)
		}
		if err := read(values[0]); err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	return place, nil
}

func text(target *string) func(string) error {
	return func(value string) error {
		*target = value
		return nil
	}
}

func onOff(target *bool) func(string) error {
	return func(value string) (err error) {
		if *target, err = strconv.ParseBool(value); err != nil {
			return errors.New("takes true or false")
		}
		return nil
	}
}

func period(target *time.Duration) func(string) error {
	return func(value string) error {
		parsed, err := model.ParsePeriod(value)
		if *target = time.Duration(parsed); err != nil || parsed == 0 {
			return errors.New("takes a period, such as 30s, 5m, 90d or 7y")
		}
		return nil
	}
}
