package sweep

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/appdb"
)

// A table is one of the live schema.
type table struct {
	// id is the table's own in this catalogue, and partitionOf that of the table at
	// the top of its partitions, if it is one.
	id, partitionOf string
	name            appdb.Name
	// visible says that the name needs no schema, and inScope that the table is the
	// application's to account for.
	visible, inScope          bool
	partitioned, withoutRowid bool
}

func (t table) String() string {
	if t.visible {
		return appdb.Name{Table: t.name.Table}.String()
	}
	return t.name.String()
}

// An application that sets search_path may share its database, so only those schemas
// are in scope. Otherwise all are.
const postgresTables = `
	SELECT c.oid::text, CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid::text ELSE '' END,
	  n.nspname, c.relname, coalesce(pg_table_is_visible(c.oid), false),
	  (n.nspname = ANY (current_schemas(false)) OR current_setting('search_path') = '"$user", public')
	    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
	  c.relkind = 'p', false
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY n.nspname, c.relname`

const sqliteTables = `
	SELECT lower(name), '', schema, name, true, type <> 'shadow', false, wr FROM pragma_table_list
	WHERE schema = 'main' AND type <> 'view' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`

func (s session) choose(postgres, sqlite string) string {
	if s.postgres {
		return postgres
	}
	return sqlite
}

func (s session) tables(ctx context.Context) (tables []table, err error) {
	err = s.query(ctx, s.choose(postgresTables, sqliteTables), nil, func(rows *sql.Rows) error {
		var t table
		err := rows.Scan(&t.id, &t.partitionOf, &t.name.Schema, &t.name.Table, &t.visible, &t.inScope, &t.partitioned, &t.withoutRowid)
		tables = append(tables, t)
		return err
	})
	return tables, err
}

// same compares names as the database does when they are quoted. SQLite ignores the
// case of ASCII letters.
func (s session) same(a, b string) bool {
	fold := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}
	return a == b || !s.postgres && len(a) == len(b) && strings.Map(fold, a) == strings.Map(fold, b)
}

func (s session) find(tables []table, name appdb.Name) (table, bool) {
	for _, t := range tables {
		if s.same(t.name.Table, name.Table) && (name.Schema == "" && t.visible || s.same(t.name.Schema, name.Schema)) {
			return t, true
		}
	}
	return table{}, false
}

type column struct {
	name string
	// kind is the type: on PostgreSQL the one under a domain, on SQLite as declared.
	kind    string
	notNull bool
	// keyPlace is its place in the primary key, from 1, or 0.
	keyPlace int
}

func (c column) sql() string { return appdb.Quote(c.name) }

const postgresColumns = `
	SELECT a.attname, coalesce(base.typname, t.typname), a.attnotnull OR t.typnotnull,
	  coalesce((SELECT array_position(conkey, a.attnum) FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'p'), 0)
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
	WHERE a.attrelid = $1::text::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

const sqliteColumns = `SELECT name, lower(type), "notnull", pk FROM pragma_table_xinfo($1, 'main') WHERE hidden <> 1`

func (s session) columns(ctx context.Context, of table) (columns []column, err error) {
	err = s.query(ctx, s.choose(postgresColumns, sqliteColumns), []any{of.id}, func(rows *sql.Rows) error {
		var c column
		err := rows.Scan(&c.name, &c.kind, &c.notNull, &c.keyPlace)
		columns = append(columns, c)
		return err
	})
	return columns, err
}

// column is the only way from a rule's name to a statement: SQLite would take a
// quoted name that is no column's for a string.
func (s session) column(columns []column, name string) (column, error) {
	place := slices.IndexFunc(columns, func(c column) bool { return s.same(c.name, name) })
	if place < 0 {
		return column{}, fmt.Errorf("the table has no column %q", name)
	}
	return columns[place], nil
}

const postgresCascades = `SELECT
	EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::text::oid AND confrelid = $2::text::oid AND confdeltype = 'c') OR
	EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $2::text::oid AND NOT tgisinternal AND tgtype & 8 <> 0)`

const sqliteCascades = `SELECT
	EXISTS (SELECT 1 FROM pragma_foreign_key_list($1, 'main') WHERE lower("table") = $2 AND on_delete = 'CASCADE') OR
	EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND lower(tbl_name) = $2 AND sql LIKE '%DELETE%')`

// cascades says whether a plain DELETE from parent can reach child: by a foreign key,
// or by a trigger, whose effect is taken on trust.
func (s session) cascades(ctx context.Context, child, parent table) (reaches bool, err error) {
	err = s.query(ctx, s.choose(postgresCascades, sqliteCascades), []any{child.id, parent.id}, func(rows *sql.Rows) error {
		return rows.Scan(&reaches)
	})
	return reaches, err
}
