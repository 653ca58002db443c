package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
)

// privileges are what the application's role and the maintenance role may do to a table.
type privileges struct{ application, maintenance string }

const (
	mayRead   = "SELECT"
	mayAdd    = "SELECT, INSERT"
	mayChange = "SELECT, INSERT, UPDATE"
	mayRemove = "SELECT, INSERT, DELETE"
	mayDoAll  = "SELECT, INSERT, UPDATE, DELETE"
)

// tablePrivileges has every table of [OwnTables] on which the application may not do
// all, or which a prune's last transaction touches.
var tablePrivileges = map[string]privileges{
	"lethe_events":      {mayAdd, mayRemove},
	"lethe_blocks":      {mayAdd, mayRemove},
	"lethe_prune_guard": {"", mayRemove},
	"lethe_nodes":       {mayAdd, mayAdd},
	"lethe_heads":       {mayChange, "SELECT, UPDATE"},
	"lethe_store":       {mayRead, "SELECT (id)"},
	"lethe_erasures":    {mayChange, mayRead},
	"lethe_late":        {mayDoAll, "SELECT (log, erased_at, late_until)"},
	"lethe_projections": {mayRead, mayRead},
	"lethe_cursors":     {mayChange, mayRead},
	"lethe_epochs":      {mayAdd, ""},
	"lethe_logs":        {mayAdd, ""},
	"lethe_keys":        {mayChange, ""},
	"lethe_aliases":     {mayRemove, ""},
	"lethe_ledger":      {mayChange, ""},
	"lethe_streams":     {mayChange, ""},
	migrationsTable:     {mayRead, ""},

	"lethe_delivery_sources":          {mayAdd, ""},
	"lethe_delivery_acknowledgements": {mayRemove, ""},
	"lethe_delivery_tombstones":       {mayAdd, ""},
	"lethe_owner_versions":            {"SELECT, INSERT, UPDATE (ended_at)", ""},
}

// Grants returns the SQL that gives two roles what they need, and takes away the rest.
func (db *DB) Grants(ctx context.Context, application, maintenance string) (string, error) {
	if !db.IsPostgres() {
		return "", model.Invalidf("roles are for PostgreSQL, and this store is on SQLite")
	}
	var database, schema string
	err := db.scan(ctx, `SELECT current_database(), current_schema()`, nil, []any{&database, &schema}, func() error { return nil })
	if err != nil {
		return "", err
	}
	declarations, err := db.Declarations(ctx)
	tables := slices.Sorted(maps.Keys(OwnTables))
	for _, declaration := range declarations {
		for _, table := range declaration.Tables {
			tables = append(tables, table.Name)
		}
	}
	application, maintenance, schema = quoteName(application), quoteName(maintenance), quoteName(schema)
	both := application + ", " + maintenance
	var script strings.Builder
	fmt.Fprintf(&script, "BEGIN;\nGRANT CONNECT ON DATABASE %s TO %s;\n", quoteName(database), both)
	fmt.Fprintf(&script, "GRANT TEMPORARY ON DATABASE %s TO %s;\nGRANT USAGE ON SCHEMA %s TO %s;\n", quoteName(database), application, schema, both)
	for _, name := range tables {
		allowed, listed := tablePrivileges[name]
		if !listed {
			allowed.application = mayDoAll
		}
		table := schema + "." + quoteName(name)
		fmt.Fprintf(&script, "\nREVOKE ALL ON %s FROM %s;\n", table, both)
		for _, grant := range [][2]string{{allowed.application, application}, {allowed.maintenance, maintenance}} {
			if grant[0] != "" {
				fmt.Fprintf(&script, "GRANT %s ON %s TO %s;\n", grant[0], table, grant[1])
			}
		}
	}
	return script.String() + "COMMIT;\n", err
}

// MayPrune reports whether the database's role may delete events.
func (db *DB) MayPrune(ctx context.Context) (bool, error) {
	if !db.IsPostgres() {
		return true, nil
	}
	allowed, err := db.number(ctx, `SELECT has_table_privilege('lethe_events', 'DELETE')::integer`)
	return allowed == 1, err
}

// OpenMaintenance makes one connection to the database of a store, as another role.
func OpenMaintenance(ctx context.Context, location, storeID string) (*DB, error) {
	db, err := Open(ctx, location, Options{MustExist: true})
	if err != nil {
		return nil, err
	}
	db.dialect.pool().SetMaxOpenConns(1)
	found, err := db.number(ctx, `SELECT 1 FROM lethe_store WHERE id = $1`, storeID)
	if err == nil && found == 0 {
		err = model.Invalidf("it is the database of another store")
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return db, nil
}
