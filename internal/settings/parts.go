package settings

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/lethe/lethe/internal/sqlstore"
)

// Part is a part of a store that lies in this machine's files.
type Part struct {
	name, path string
	// elsewhere is the setting that would take it off this machine.
	elsewhere string
}

// LocalDatabase returns the database if it is a file, and otherwise nothing.
func (s Settings) LocalDatabase() []Part {
	if sqlstore.IsPostgresURL(s.Database) {
		return nil
	}
	path := strings.TrimPrefix(strings.TrimPrefix(s.Database, "sqlite://"), "sqlite:")
	return []Part{{"database", cmp.Or(path, filepath.Join(s.Data, "lethe.db")), "LETHE_DATABASE to a postgres:// URL"}}
}

// LocalArchive returns the archive if it is a directory, and otherwise nothing.
func (s Settings) LocalArchive() []Part {
	if hasScheme(s.Archive, "s3") {
		return nil
	}
	return []Part{{"archive", strings.TrimPrefix(s.archiveLocation(), "file://"), "LETHE_ARCHIVE to an s3:// URL"}}
}

func (s Settings) archiveLocation() string {
	return cmp.Or(s.Archive, filepath.Join(s.Data, "archive"))
}
