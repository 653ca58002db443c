package account_test

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (s *site) migrations() (goose.Dialect, fs.FS) {
	if testdb.IsPostgres(s.database) {
		return goose.DialectPostgres, os.DirFS("../internal/sqlstore/migrations/postgres")
	}
	return goose.DialectSQLite3, os.DirFS("../internal/sqlstore/migrations/sqlite")
}

// moveToVersion3 makes a database with the first three migrations alone, from before the
// ledger, and moves the store's rows there.
func (p *process) moveToVersion3() {
	t := p.t
	tables, err := p.store.Tables(t.Context())
	testkit.Check(t, err)
	testkit.Check(t, p.store.Close())
	dialect, files := p.migrations()
	if p.database = testdb.SQLite(t); dialect == goose.DialectPostgres {
		p.database = testdb.Postgres(t)
	}
	source := p.db
	p.db = testdb.Open(t, p.database)
	provider, err := goose.NewProvider(dialect, p.db, files, goose.WithTableName("lethe_migrations"))
	testkit.Check(t, err)
	_, err = provider.UpTo(t.Context(), 3)
	testkit.Check(t, err)
	for _, table := range tables {
		if columns := columnsOf(t, p.db, table.Name); columns != nil && table.Name != "lethe_migrations" {
			copyRows(t, source, p.db, table.Name, columns)
		}
	}
	if columnsOf(t, p.db, "lethe_admissions") != nil {
		t.Fatal("version 3 has a ledger")
	}
}

// columnsOf returns nil if there is no such table.
func columnsOf(t *testing.T, db *sql.DB, table string) []string {
	rows, err := db.Query("SELECT * FROM " + table)
	if err != nil {
		return nil
	}
	defer rows.Close()
	columns, err := rows.Columns()
	testkit.Check(t, err)
	testkit.Check(t, rows.Err())
	return columns
}

func copyRows(t *testing.T, from, to *sql.DB, table string, columns []string) {
	values, targets, places := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range columns {
		targets[i], places[i] = &values[i], fmt.Sprint("$", i+1)
	}
	rows, err := from.Query("SELECT " + strings.Join(columns, ", ") + " FROM " + table)
	testkit.Check(t, err)
	defer rows.Close()
	tx, err := to.Begin()
	testkit.Check(t, err)
	for rows.Next() {
		testkit.Check(t, rows.Scan(targets...))
		for i, value := range values {
			if blob, isBlob := value.([]byte); isBlob && blob == nil {
				values[i] = []byte{}
			}
		}
		_, err := tx.Exec("INSERT INTO "+table+" VALUES ("+strings.Join(places, ", ")+")", values...)
		testkit.Check(t, err)
	}
	testkit.Check(t, rows.Err())
	testkit.Check(t, tx.Commit())
}

func TestAnUpgradeCountsTheLastHoursCreations(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		p.advance(-70 * time.Minute)
		p.cycle(2)
		p.advance(60 * time.Minute)
		p.cycle(2)
		own, err := p.store.OwnLog(t.Context())
		testkit.Check(t, err)
		_, key, err := p.Create(t.Context(), own, account.Spec{Name: "first", Role: account.Admin, AllLogs: true})
		testkit.Check(t, err)
		_, err = p.log.Append(t.Context(), lethe.Event{Action: "other.account.created", Time: p.store.Now(), Outcome: "lethe.account.created"})
		testkit.Check(t, err)
		p.advance(10 * time.Minute)

		p.moveToVersion3()
		p = p.open(account.Options{PerHour: 4})
		p.wantRows("lethe_admissions", 3)
		_, err = p.Authenticate(t.Context(), key)
		testkit.Check(t, err)

		_, files := p.migrations()
		script, err := fs.ReadFile(files, "00004_admissions.sql")
		testkit.Check(t, err)
		p.exec(string(script))
		p.wantRows("lethe_admissions", 3)
		p.create(writer)
		if wait := p.wantRefusal(); wait != 50*time.Minute {
			t.Errorf("told to wait %s", wait)
		}
	})
}

func TestAnUpgradeTakesTheNewestHundred(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		testkit.Check(t, p.store.Close())
		p = p.open(account.Options{PerHour: 1000})
		p.advance(-30 * time.Minute)
		p.cycle(3)
		p.advance(20 * time.Minute)
		for range 100 {
			p.create(writer)
		}
		p.advance(10 * time.Minute)

		p.moveToVersion3()
		p = p.open(account.Options{})
		p.wantRows("lethe_admissions", 100)
		p.wantRows(fmt.Sprintf("lethe_admissions WHERE admitted_at = %d", p.store.Now().Add(-10*time.Minute).UnixMicro()), 100)
		p.wantRefusal()
	})
}
