package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/durable"
	"github.com/lethe/lethe/internal/projection"
)

// scratch is a file beside the database, where plaintext is at home. Its name is
// removed at once, so that a crash leaves nothing behind.
func (d *sqliteDialect) scratch(ctx context.Context) (*Scratch, error) {
	file, err := os.CreateTemp(filepath.Dir(d.path), durable.TempPrefix)
	if err != nil {
		return nil, err
	}
	remove := func() { _ = os.Remove(file.Name()) }
	defer remove()
	if err := file.Close(); err != nil {
		return nil, err
	}
	return d.scratchIn(ctx, file.Name(), "rwc", remove)
}

// MemoryScratch is SQLite's, whatever the database is. It needs no right to write anywhere.
func MemoryScratch(ctx context.Context) (*Scratch, error) {
	return (&sqliteDialect{}).scratchIn(ctx, "/scratch", "memory", func() {})
}

func (d *sqliteDialect) scratchIn(ctx context.Context, path, mode string, remove func()) (*Scratch, error) {
	db, err := connectSQLite(ctx, path, url.Values{"mode": {mode}, "_pragma": {
		"journal_mode(OFF)", "synchronous(OFF)", "locking_mode(EXCLUSIVE)", "temp_store(MEMORY)", "foreign_keys(ON)", "cache_size(-16384)",
	}})
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	statements := newPrepared(conn)
	scratch := &Scratch{Tx: Tx{Queries{d, direct{statements}}, conn}, confine: "SELECT 1", breathe: "SELECT 1", close: func() {
		statements.close()
		_, _ = conn.Close(), db.Close()
		remove() // where an open file cannot be removed
	}}
	// The first write must come while the file still has its name.
	if err := scratch.script(ctx, "BEGIN; PRAGMA user_version = 1"); err != nil {
		scratch.Close()
		return nil, err
	}
	return scratch, nil
}

func (d *sqliteDialect) describe(bool) (columns, references string) {
	const tables = `t.type = 'table' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND t.rootpage > 0`
	// A unique index may hold the column inside an expression, so its text is searched.
	return `SELECT t.name, c.name, c.type, c.hidden > 0, c.pk > 0
			OR EXISTS (SELECT 1 FROM pragma_foreign_key_list(t.name) f WHERE f."from" = c.name COLLATE NOCASE)
			OR EXISTS (SELECT 1 FROM pragma_index_list(t.name) i, pragma_index_info(i.name) k WHERE i."unique" AND (k.name = c.name
				OR k.cid = -2 AND (SELECT lower(sql) FROM sqlite_schema WHERE name = i.name) GLOB '*(*[^a-z0-9_]' || lower(c.name) || '[^a-z0-9_]*')), t.sql
		FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE ` + tables + ` ORDER BY t.rowid, c.cid`,
		`SELECT t.name, coalesce((SELECT name FROM sqlite_schema WHERE name = f."table" COLLATE NOCASE), f."table")
		FROM sqlite_schema t, pragma_foreign_key_list(t.name) f WHERE ` + tables
}

func (d *sqliteDialect) unsupported() string {
	return `SELECT 'the ' || type || ' ' || name FROM sqlite_schema WHERE type IN ('view', 'trigger')
		UNION ALL SELECT 'the virtual table ' || name FROM sqlite_schema WHERE type = 'table' AND rootpage = 0
		UNION ALL SELECT 'a deferred constraint in ' || name FROM sqlite_schema WHERE sql LIKE '%INITIALLY%DEFERRED%'
		UNION ALL SELECT 'AUTOINCREMENT' FROM sqlite_schema WHERE name = 'sqlite_sequence'`
}

// redacted follows SQLite's rules for a column's affinity.
func (d *sqliteDialect) redacted(columnType string) projection.Cell {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(columnType, part) })
	}
	switch {
	case has("int"):
		return "0"
	case has("char", "clob", "text", "any") || columnType == "":
		return projection.RedactedText
	case has("blob", "bytea"):
		return projection.BlobCell(nil)
	case has("json"):
		return projection.TextCell(string(projection.RedactedText))
	case has("date", "time"):
		return projection.TextCell("0001-01-01 00:00:00")
	}
	return "0"
}

func (d *sqliteDialect) literal(cell projection.Cell) string {
	switch value := cell.Value().(type) {
	case string:
		return quoteText(value)
	case []byte:
		return fmt.Sprintf("x'%x'", value)
	}
	return "0"
}

// cell hides the declared type, by which the driver would parse text as a time.
func (d *sqliteDialect) cell() string { return "+%s" }

func (d *sqliteDialect) load(ctx context.Context, tx *Tx, table projection.Table, rows iter.Seq2[[]projection.Cell, error]) error {
	if err := tx.Script(ctx, "PRAGMA defer_foreign_keys = ON"); err != nil {
		return err
	}
	insert := fmt.Sprintf("INSERT OR FAIL INTO %s (%s) VALUES (?%s)", quoteName(table.Name),
		quoteNames(table.Columns, "%s"), strings.Repeat(", ?", len(table.Columns)-1))
	values := make([]any, len(table.Columns))
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, cell := range row {
			values[i] = cell.Value()
		}
		if err := tx.exec(ctx, insert, values...); err != nil {
			return err
		}
	}
	return nil
}
