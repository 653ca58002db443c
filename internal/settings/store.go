package settings

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

// brokenURL has a password, as in user:password@host, and no scheme:// before it.
var brokenURL = regexp.MustCompile(`^[^:]*:(/?[^/].*)?@`)

// CheckDatabase refuses a mistyped URL. Taken as a path it would become a new
// SQLite file, with the password in its name.
func (s Settings) CheckDatabase() error {
	if brokenURL.MatchString(s.Database) {
		return model.Invalidf("the database looks like a mistyped URL: start it with postgres://")
	}
	return nil
}

// MasterKeySource returns where the master key lives, without reading it.
func (s Settings) MasterKeySource() (masterkey.Source, error) {
	if s.MasterKey == "" {
		return masterkey.File(filepath.Join(s.Data, "master.key")), nil
	}
	return MasterKeyAt(s.MasterKey)
}

// MasterKeyAt returns the source at a path, env:NAME or a vault:// URL, without reading it.
func MasterKeyAt(location string) (masterkey.Source, error) {
	parse := masterkey.Parse
	if hasScheme(location, "vault") {
		parse = parseVault
	} else if strings.Contains(location, "://") {
		return nil, model.Invalidf("unknown master key back end: give a path, env:NAME or %s", vaultForm)
	}
	source, err := parse(location)
	if err != nil {
		return nil, model.Invalidf("%v", err)
	}
	return source, nil
}

// OpenArchive returns the archive, without touching it.
func (s Settings) OpenArchive() (archive.Archive, error) {
	open := archive.Open
	if hasScheme(s.Archive, "s3") {
		open = openS3
	}
	files, err := open(s.archiveLocation())
	if errors.Is(err, archive.ErrUnknownBackEnd) {
		return nil, model.Invalidf("%v, or %s", err, s3Form)
	} else if err != nil {
		return nil, model.Invalidf("%v", err)
	}
	return files, nil
}
