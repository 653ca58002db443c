package cli

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const sweepConnectTimeout = 15 * time.Second

// sweepDatabase is the application's database, as its rules name it.
type sweepDatabase struct {
	// One of postgres and file is set.
	postgres *pgx.ConnConfig
	file     string
	// shown names it without its password.
	shown string
}

// parseSweepDatabase takes a relative path from dir, so that one rules file means one
// database wherever the command is run. Its errors do not repeat a URL.
func parseSweepDatabase(location, dir string) (sweepDatabase, error) {
	if strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://") {
		config, err := pgx.ParseConfig(location)
		if err != nil {
			return sweepDatabase{}, errors.New("the URL is not valid: percent-encode special characters in its user and password")
		}
		config.ConnectTimeout = cmp.Or(config.ConnectTimeout, sweepConnectTimeout)
		// Few statements come twice, and a pooler would lose named ones.
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
		return sweepDatabase{postgres: config, shown: fmt.Sprintf("the database %s on %s", cmp.Or(config.Database, config.User), config.Host)}, nil
	}
	file, isSQLite := strings.CutPrefix(location, "sqlite:")
	if file = strings.TrimPrefix(file, "//"); !isSQLite || file == "" {
		return sweepDatabase{}, errors.New("write sqlite:PATH, with no space after the colon, or a URL that starts with postgres://")
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	file, err := filepath.Abs(file)
	return sweepDatabase{file: file, shown: file}, err
}

func (d sweepDatabase) connect(ctx context.Context, writes bool) (db *sql.DB, err error) {
	if d.postgres != nil {
		db = stdlib.OpenDB(*d.postgres)
	} else if db, err = d.openSQLite(writes); err != nil {
		return nil, err
	}
	if err := db.PingContext(ctx); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("opening %s: %w", d.shown, err)
	}
	return db, nil
}

// openSQLite never makes the file, and keeps its journal mode.
func (d sweepDatabase) openSQLite(writes bool) (*sql.DB, error) {
	if _, err := os.Stat(d.file); err != nil {
		return nil, fmt.Errorf("finding the database that the rules name: %w", err)
	}
	settings := url.Values{"mode": {"rw"}, "_pragma": {"busy_timeout(30000)", "foreign_keys(ON)", "secure_delete(ON)"}}
	if !writes {
		// A read-only connection would leave the files of a write-ahead log behind.
		settings.Add("_pragma", "query_only(ON)")
	}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(d.file), "/"), RawQuery: settings.Encode()}
	return sql.Open("sqlite", source.String())
}
