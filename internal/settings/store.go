package settings

import (
	"cmp"
	"path/filepath"
	"regexp"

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
	source, err := masterkey.Parse(s.MasterKey)
	if err != nil {
		return nil, model.Invalidf("%v", err)
	}
	return source, nil
}

// OpenArchive returns the archive, without touching it.
func (s Settings) OpenArchive() (archive.Archive, error) {
	files, err := archive.Open(cmp.Or(s.Archive, filepath.Join(s.Data, "archive")))
	if err != nil {
		return nil, model.Invalidf("%v", err)
	}
	return files, nil
}
