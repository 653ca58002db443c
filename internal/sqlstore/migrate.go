package sqlstore

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/lethe/lethe/internal/model"
)

//go:embed migrations
var migrations embed.FS

const migrationsTable = "lethe_migrations"

var migrationFolders = map[goose.Dialect]string{
	goose.DialectSQLite3:  "migrations/sqlite",
	goose.DialectPostgres: "migrations/postgres",
}

// SetUp brings the tables up to this version and then runs work, under a lock
// that keeps out any other process that is doing the same. A read-only database
// is only checked.
func (db *DB) SetUp(ctx context.Context, work func() error) error {
	if !db.options.ReadOnly {
		unlock, err := db.dialect.lock(ctx, "setup", true)
		if err != nil {
			return db.explain(err)
		}
		defer unlock()
	}
	if err := db.migrate(ctx); err != nil {
		return err
	}
	return work()
}

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, migrationFolders[db.dialect.name()])
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(db.dialect.name(), db.dialect.pool(), files,
		goose.WithTableName(migrationsTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	latest := sources[len(sources)-1].Version
	// Asking goose would make its table, also in a database that is only read.
	version, err := db.version(ctx)
	switch {
	case err != nil:
		return err
	case version > latest:
		return fmt.Errorf("%w: its tables are at version %d, and this program knows up to %d; upgrade Lethe", model.ErrNewerStore, version, latest)
	case version == 0 && db.options.MustExist:
		return db.NoStore()
	case db.options.ReadOnly && version < latest:
		return fmt.Errorf("%w, and its tables must be migrated from version %d to %d: open it once for writing", model.ErrReadOnly, version, latest)
	case db.options.ReadOnly:
		return nil
	}
	if err = db.dialect.setUp(ctx); err == nil && version < latest {
		_, err = provider.Up(ctx)
	}
	return db.explain(err)
}

func (db *DB) version(ctx context.Context) (int64, error) {
	if found, err := db.number(ctx, db.dialect.hasTable(migrationsTable)); found == 0 {
		return 0, err
	}
	return db.number(ctx, `SELECT coalesce(max(version_id), 0) FROM `+migrationsTable)
}
