package settings

import (
	"cmp"
	"path/filepath"
	"regexp"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/masterkey"
)

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// Taken as a path, a mistyped URL or a keyword string would become a new
	// SQLite file, with the password in its name.
	connectionString = regexp.MustCompile(`(?i)^\s*[a-z][a-z0-9+.-]+:|://|:.*@|\b(host|user|password|dbname)\s*=`)
)

// CheckDatabase refuses what is neither a PostgreSQL URL nor a path.
func (s Settings) CheckDatabase() error {
	if !postgresURL.MatchString(s.Database) && connectionString.MatchString(s.Database) {
		return model.Invalidf("the database is neither a postgres:// URL nor the path of a SQLite file")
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
