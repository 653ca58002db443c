package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lethe/lethe/internal/durable"
	"github.com/lethe/lethe/internal/model"
)

// sqlitePragmas are set on every connection. Secure deletion must be on from the
// first write, and sorts must not spill to files that no scrub reaches.
var sqlitePragmas = []string{
	"busy_timeout(" + strconv.Itoa(int(lockTimeout/time.Millisecond)) + ")",
	"secure_delete(ON)", "temp_store(MEMORY)", "synchronous(FULL)", "fullfsync(ON)", "foreign_keys(ON)",
	"wal_autocheckpoint(4000)", "journal_size_limit(67108864)",
}

// sqliteRowsAtOnce, a power of four, is the most rows in one INSERT.
const sqliteRowsAtOnce = 64

type sqliteDialect struct {
	path string
	// file is what path was when it was opened.
	file fs.FileInfo
	// unlocked is set if it is read without SQLite's locks.
	unlocked bool
	// application connects for the application.
	application driver.Connector
	db          *sql.DB
	readers     *prepared
	writer      *sqliteWriter
}

func openSQLite(ctx context.Context, path string, options Options) (*sqliteDialect, error) {
	path, err := sqliteFile(path, options)
	if err != nil {
		return nil, err
	}
	// As in SQLite's usual builds, a commit does not wait for the file's timestamps. A system
	// without that call refuses it, and keeps its own.
	_, _ = sqlite.Fdatasync(true)
	settings := url.Values{"_pragma": sqlitePragmas, "mode": {"rw"}}
	if options.ReadOnly {
		settings.Set("mode", "ro")
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	db, err := connectSQLite(ctx, path, settings)
	// On a full or read-only disk a closed WAL database opens only as immutable.
	unlocked := options.ReadOnly && isDiskFailure(err) && hasEmptyWAL(path)
	if unlocked {
		settings.Set("immutable", "1")
		db, err = connectSQLite(ctx, path, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, explainDisk(path, err))
	}
	// A transaction that reads and then writes would otherwise fail at once if Lethe
	// had written in between.
	settings.Set("_txlock", "immediate")
	application, err := sqliteConnector(path, settings)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	d := &sqliteDialect{path: path, file: file, unlocked: unlocked, application: application, db: db, readers: newPrepared(db)}
	d.writer = newSQLiteWriter(d)
	return d, nil
}

// sqliteFile makes the file if it may, and returns the path by which every
// process will agree on its lock files.
func sqliteFile(path string, options Options) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if options.MustExist {
			return "", noStore(path)
		}
		// SQLite would make the file readable by all, and copies its mode to the WAL.
		if err := durable.Create(path, strings.NewReader("")); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("making the database: %w", err)
		}
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("opening the database: %w", err)
	}
	return filepath.Abs(path)
}

func sqliteConnector(path string, settings url.Values) (driver.Connector, error) {
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	return sqlite.NewConnector(location.String())
}

func connectSQLite(ctx context.Context, path string, settings url.Values) (*sql.DB, error) {
	connector, err := sqliteConnector(path, settings)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	if _, err := db.ExecContext(ctx, "PRAGMA schema_version"); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkInPlace fails once the file has been moved away or replaced. Its connections would
// go on with a file that nobody else can see.
func (d *sqliteDialect) checkInPlace() error {
	if now, err := os.Stat(d.path); err != nil || !os.SameFile(now, d.file) {
		return fmt.Errorf("%w: %s was moved or replaced while this process had it open; stop every process that uses it, and run `lethe recover`", model.ErrBehindArchive, d.path)
	}
	return d.checkUnwritten()
}

// sqliteCode returns an error's primary result code, or 0.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func (d *sqliteDialect) name() goose.Dialect   { return goose.DialectSQLite3 }
func (d *sqliteDialect) where() string         { return d.path }
func (d *sqliteDialect) pool() *sql.DB         { return d.db }
func (d *sqliteDialect) newPool() *sql.DB      { return sql.OpenDB(d.application) }
func (d *sqliteDialect) reader() statements    { return direct{d.readers} }
func (d *sqliteDialect) beginSnapshot() string { return "BEGIN" }
func (d *sqliteDialect) forUpdate() string     { return "" }
func (d *sqliteDialect) committers() int       { return 1 }
func (d *sqliteDialect) connections() uint64   { return 0 }

func (d *sqliteDialect) close() error {
	d.writer.close()
	d.readers.close()
	return errors.Join(d.db.Close(), d.checkUnwritten())
}

func (d *sqliteDialect) setUp(ctx context.Context) error {
	// Usual records leave a quarter of a 4 KiB page empty, and a larger one makes each commit write more.
	var mode string
	err := d.db.QueryRowContext(ctx, "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL").Scan(&mode)
	if err == nil && mode != "wal" {
		return errors.New("the file system does not support SQLite's write-ahead log")
	}
	return err
}

func (d *sqliteDialect) hasTable(name string) string {
	return `SELECT 1 FROM sqlite_schema WHERE name = '` + name + `'`
}

func (d *sqliteDialect) in(column, parameter string) string {
	return column + ` IN (SELECT value FROM json_each(` + parameter + `))`
}

func (d *sqliteDialect) among(query, column, _ string) string { return query + d.in(column, "$2") }

func (d *sqliteDialect) ints(values []int64) any   { return jsonList(values) }
func (d *sqliteDialect) texts(values []string) any { return jsonList(values) }

func jsonList[T int64 | string | [4]int64](values []T) string {
	list, _ := json.Marshal(values) // these types cannot fail
	return string(list)
}

func (d *sqliteDialect) probe(probes []Probe) (string, []any) {
	rows := make([][4]int64, len(probes))
	for i, probe := range probes {
		rows[i] = [4]int64{probe.Time, probe.ID, probe.PartyFrom, probe.PartyTo}
	}
	return `SELECT e.place FROM json_each($2) p CROSS JOIN lethe_events e INDEXED BY lethe_events_identity
		WHERE e.log = $1 AND e.event_time = p.value->>0 AND e.id_hash = p.value->>1
		AND e.party_hash BETWEEN p.value->>2 AND p.value->>3`, []any{jsonList(rows)}
}

func (d *sqliteDialect) zeros(column string) string { return "zeroblob(length(" + column + "))" }

func (d *sqliteDialect) rolledBack(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CONSTRAINT || code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_FULL
}

func (d *sqliteDialect) explain(err error) error { return explainDisk(d.path, err) }

func (d *sqliteDialect) insert(_ context.Context, tx *Tx, into table, count int, fill func(int, []driver.Value)) error {
	d.writer.inserted += count
	// The driver's own statement skips the conversions that database/sql makes for
	// every row.
	return tx.conn.Raw(func(raw any) error {
		row := make([]driver.Value, len(into.columns))
		named := make([]driver.NamedValue, 0, min(count, sqliteRowsAtOnce)*len(row))
		for next := 0; next < count; {
			rows := sqliteRowsAtOnce
			for rows > count-next {
				rows /= 4
			}
			named = named[:0]
			for range rows {
				fill(next, row)
				for _, value := range row {
					named = append(named, driver.NamedValue{Ordinal: len(named) + 1, Value: value})
				}
				next++
			}
			statement, err := d.writer.insertStatement(raw.(driver.Conn), into, rows)
			if err == nil {
				_, err = statement.ExecContext(context.Background(), named)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
