package sqlstore

import (
	"context"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/backup"
	"github.com/lethe/lethe/internal/projection"
)

// A restore inserts so many rows at once, or fewer if they have so many bytes.
const (
	restoredRows  = 1024
	restoredBytes = 4 << 20
)

// selfNumbered are the tables whose column "number" only keeps rows in order. A backup
// leaves it out, and the database numbers them again.
var selfNumbered = []string{KeysTable, InboxTable}

func copiedTables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(OwnTables)), func(name string) bool {
		return name == migrationsTable || name == "lethe_prune_guard"
	})
}

// TablesVersion returns the version of the tables, or 0 if there are none.
func (db *DB) TablesVersion(ctx context.Context) (int64, error) { return db.version(ctx) }

// BackupTables returns the tables and columns that a backup holds.
func (q Queries) BackupTables(ctx context.Context) (tables []backup.Table, err error) {
	live, err := q.LiveTables(ctx)
	for _, name := range copiedTables() {
		table := backup.Table{Name: name}
		for _, column := range columnsOf(live, name) {
			if column.Name != "number" || !slices.Contains(selfNumbered, name) {
				table.Columns = append(table.Columns, column.Name)
			}
		}
		if err == nil && len(table.Columns) == 0 {
			err = fmt.Errorf("the table %s is missing", name)
		}
		tables = append(tables, table)
	}
	return tables, err
}

func columnsOf(live []projection.Described, table string) []projection.Column {
	if at := slices.IndexFunc(live, func(t projection.Described) bool { return t.Name == table }); at >= 0 {
		return live[at].Columns
	}
	return nil
}

// EachRow visits every row of a table.
func (q Queries) EachRow(ctx context.Context, table backup.Table, visit func(row []any) error) error {
	row, targets := make([]any, len(table.Columns)), make([]any, len(table.Columns))
	for i := range row {
		targets[i] = &row[i]
	}
	query := "SELECT " + quoteNames(table.Columns, "%s") + " FROM " + table.Name
	if table.Name == InboxTable {
		query += " ORDER BY number"
	}
	return q.scan(ctx, query, nil, targets, func() error { return visit(row) })
}

// LockTables keeps every other writer out until the transaction ends. Readers go on.
func (tx *Tx) LockTables(ctx context.Context) error {
	if tx.dialect.forUpdate() == "" {
		return nil // the transaction is the only writer
	}
	// Writers start with one of the first two.
	return tx.Script(ctx, "LOCK TABLE lethe_logs, lethe_heads, "+strings.Join(copiedTables(), ", ")+" IN EXCLUSIVE MODE")
}

// ReplaceRows empties the store's tables, and has load fill them while no trigger runs.
// Each head then says that it is another copy, which is not 0.
func (tx *Tx) ReplaceRows(ctx context.Context, copyNumber int32, load func() error) error {
	// These select, for each trigger, the SQL that takes it away and that which puts it back.
	triggers := `SELECT 'DROP TRIGGER "' || replace(name, '"', '""') || '"', sql FROM sqlite_schema WHERE type = 'trigger' AND ` + tx.dialect.in("tbl_name", "$1")
	after := []string{`UPDATE lethe_cursors SET seq = since, stalled = 0`, fmt.Sprintf(`UPDATE lethe_heads SET key_changes = %d`, int64(copyNumber)<<32)}
	if tx.dialect.forUpdate() != "" {
		triggers = `SELECT format('ALTER TABLE %I DISABLE TRIGGER %I', relname, tgname), format('ALTER TABLE %I ENABLE %s TRIGGER %I', relname,
			CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname) FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
			WHERE NOT tgisinternal AND tgenabled <> 'D' AND c.oid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)`
		after = append(after, `SELECT setval(s, greatest(nextval(s), (SELECT max(number) FROM lethe_logs))) FROM pg_get_serial_sequence('lethe_logs', 'number') s`)
	}
	var before []string
	var off, on string
	err := tx.scan(ctx, triggers, []any{tx.dialect.texts(copiedTables())}, []any{&off, &on}, func() error {
		before, after = append(before, off), append(after, on)
		return nil
	})
	for _, table := range copiedTables() {
		before = append(before, "DELETE FROM "+table)
	}
	if err == nil {
		err = tx.Script(ctx, strings.Join(before, ";\n"))
	}
	if err == nil {
		err = load()
	}
	if err != nil {
		return err
	}
	return tx.Script(ctx, strings.Join(after, ";\n"))
}

// LoadRows adds the rows that next returns, until it returns none. live are the database's tables.
func (tx *Tx) LoadRows(ctx context.Context, live []projection.Described, into backup.Table, next func() ([]any, error)) error {
	columns, isText := columnsOf(live, into.Name), make([]bool, len(into.Columns))
	for i, name := range into.Columns {
		at := slices.IndexFunc(columns, func(c projection.Column) bool { return c.Name == name })
		if at < 0 || !slices.Contains(copiedTables(), into.Name) {
			return fmt.Errorf("the backup has a column %s of table %s, and the database does not", name, into.Name)
		}
		isText[i] = strings.EqualFold(columns[at].Type, "text")
	}
	for more := true; more; {
		var page [][]any
		for size := 0; more && len(page) < restoredRows && size < restoredBytes; {
			row, err := next()
			if err != nil {
				return err
			}
			for i, value := range row {
				content, isBytes := value.([]byte)
				if size += len(content); isBytes && isText[i] {
					row[i] = string(content)
				}
			}
			if more = row != nil; more {
				page = append(page, row)
			}
		}
		err := tx.insert(ctx, table{name: into.Name, columns: into.Columns, anyTypes: true}, len(page), func(i int, row []driver.Value) {
			for j, value := range page[i] {
				row[j] = value
			}
		})
		if err == nil {
			err = tx.Flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StartAfterExpired starts a projection that is newer than a backup from the events that remain.
func (tx *Tx) StartAfterExpired(ctx context.Context, d *projection.Declaration) error {
	return tx.exec(ctx, `INSERT INTO lethe_cursors (log, projection, seq, stalled, distrusted, since)
		SELECT log, CAST($1 AS text), expired, 0, 0, expired FROM lethe_heads JOIN lethe_logs ON number = log WHERE expired > 0 AND $2 IN ('', name)`, d.Name, d.Log)
}

// EndSignIns signs everyone out of a log.
func (tx *Tx) EndSignIns(ctx context.Context, log string) error {
	return tx.exec(ctx, `DELETE FROM lethe_sign_ins WHERE log = $1`, log)
}

// SaveStart is [Tx.SaveCursor] that also moves where the projection starts.
func (tx *Tx) SaveStart(ctx context.Context, log LogNumber, cursor Cursor) error {
	if err := tx.SaveCursor(ctx, log, cursor); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE lethe_cursors SET since = $1 WHERE log = $2 AND projection = $3`, cursor.Since, int64(log), cursor.Projection)
}
