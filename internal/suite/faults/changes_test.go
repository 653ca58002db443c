package faults

import (
	"database/sql"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

// garble flips a bit, cuts the end off, or repeats it. Text stays ASCII.
func garble(random *rand.Rand, content []byte) []byte {
	if len(content) == 0 {
		return []byte("x")
	}
	content, at := slices.Clone(content), random.IntN(len(content))
	switch random.IntN(6) {
	case 0:
		return content[:at]
	case 1:
		return append(content, content[at:]...)
	}
	content[at] ^= 1 << random.IntN(5)
	return content
}

// changeFile garbles, removes or overwrites a file of the archive, or garbles SQLite's.
func changeFile(t *testing.T, random *rand.Rand, dir string) string {
	var names []string
	testkit.Check(t, fs.WalkDir(os.DirFS(dir), "archive", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Check(t, err)
		return content
	}
	name, other := pick(random, names), pick(random, names)
	content, how := garble(random, read(name)), "garbled"
	switch _, noDatabase := os.Stat(filepath.Join(dir, "lethe.db")); random.IntN(5) {
	case 0:
		testkit.Check(t, os.Remove(filepath.Join(dir, name)))
		return name + " removed"
	case 1:
		if content, how = read(other), "replaced by "+other; slices.Equal(content, read(name)) {
			return ""
		}
	case 2:
		if noDatabase == nil {
			name, content = "lethe.db", read("lethe.db")
			at := random.IntN(len(content))
			for content[at] == 0 { // most of the file is free space
				at = random.IntN(len(content))
			}
			content[at] ^= 1 << random.IntN(8)
			how = fmt.Sprintf("with a bit flipped at %d, in %q", at, content[max(0, at-20):min(len(content), at+20)])
		}
	}
	testkit.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	return name + " " + how
}

// rows changes the database as someone who can switch its triggers off.
type rows struct {
	t        *testing.T
	database string
	// db is kept open only on PostgreSQL, whose rows are put back from copies of the tables.
	db     *sql.DB
	tables []string
}

func newRows(t *testing.T, database string) *rows {
	r := &rows{t: t, database: database, db: testdb.Open(t, database)}
	list := `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1`
	if r.isPostgres() {
		list = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1`
	}
	_, tables := r.query(list)
	for _, table := range tables {
		r.tables = append(r.tables, table[0].(string))
	}
	if r.isPostgres() {
		r.exec(r.forEachTable("CREATE TABLE copy_of_%[1]s AS SELECT * FROM %[1]s;"))
	} else {
		testkit.Check(t, r.db.Close())
	}
	return r
}

func (r *rows) isPostgres() bool { return testdb.IsPostgres(r.database) }

func (r *rows) exec(statements string) {
	r.t.Helper()
	testkit.Check(r.t, testkit.ErrOf(r.db.Exec(statements)))
}

func (r *rows) forEachTable(format string) (statements string) {
	for _, table := range r.tables {
		statements += fmt.Sprintf(format, table)
	}
	return statements
}

func (r *rows) query(query string) (columns []string, all [][]any) {
	found, err := r.db.Query(query)
	testkit.Check(r.t, err)
	defer found.Close()
	columns, err = found.Columns()
	testkit.Check(r.t, err)
	for found.Next() {
		row, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		testkit.Check(r.t, found.Scan(targets...))
		all = append(all, row)
	}
	testkit.Check(r.t, found.Err())
	return columns, all
}

// putBack leaves SQLite to the copy of its file.
func (r *rows) putBack() {
	if r.isPostgres() {
		r.exec(r.forEachTable("ALTER TABLE %s DISABLE TRIGGER ALL;") +
			r.forEachTable("DELETE FROM %[1]s; INSERT INTO %[1]s OVERRIDING SYSTEM VALUE SELECT * FROM copy_of_%[1]s;") +
			r.forEachTable("ALTER TABLE %s ENABLE TRIGGER ALL;"))
	}
}

// withoutTriggers puts them back afterwards, so that the change is the only trace.
func (r *rows) withoutTriggers(table string, work func()) {
	off, on := "ALTER TABLE "+table+" DISABLE TRIGGER ALL", "ALTER TABLE "+table+" ENABLE TRIGGER ALL"
	if !r.isPostgres() {
		off, on = "SELECT 1;", "SELECT 1;"
		_, triggers := r.query(`SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '` + table + `'`)
		for _, trigger := range triggers {
			off, on = fmt.Sprintf("%s DROP TRIGGER %s;", off, trigger[0]), fmt.Sprintf("%s %s;", on, trigger[1])
		}
	}
	r.exec(off)
	work()
	r.exec(on)
}

// change deletes a row, changes one of its values, or adds a changed copy. Each table is as
// likely as another. It returns "" if the table is empty, or a constraint refuses.
func (r *rows) change(random *rand.Rand) (change string) {
	if !r.isPostgres() {
		r.db = testdb.Open(r.t, r.database)
		defer r.db.Close()
	}
	table := pick(random, r.tables)
	columns, all := r.query("SELECT * FROM " + table + " ORDER BY 1")
	if len(all) == 0 {
		return ""
	}
	row, at := pick(random, all), random.IntN(len(columns))
	value := changeValue(random, row[at], pick(random, all)[at])
	if fmt.Sprint(value) == fmt.Sprint(row[at]) {
		return ""
	}
	var same, places []string
	for i, column := range columns {
		same, places = append(same, fmt.Sprintf("%q IS NOT DISTINCT FROM $%d", column, i+1)), append(places, fmt.Sprint("$", i+1))
	}
	where := " WHERE " + strings.Join(same, " AND ")
	statement, args := fmt.Sprintf("UPDATE %s SET %q = $%d%s", table, columns[at], len(row)+1, where), append(slices.Clone(row), value)
	change = fmt.Sprintf("%s.%s changed from %.40v to %.40v", table, columns[at], fmt.Sprint(row[at]), fmt.Sprint(value))
	switch random.IntN(6) {
	case 0:
		statement, args, change = "DELETE FROM "+table+where, row, "a row of "+table+" deleted"
	case 1:
		args = slices.Clone(row)
		args[at] = value
		statement, change = "INSERT INTO "+table+" VALUES ("+strings.Join(places, ", ")+")", "a copy added with "+change
	}
	r.withoutTriggers(table, func() {
		if _, err := r.db.Exec(statement, args...); err != nil {
			change = ""
		}
	})
	return change
}

func changeValue(random *rand.Rand, value, another any) any {
	if random.IntN(4) == 0 {
		return another
	}
	switch value := value.(type) {
	case int64:
		return pick(random, []int64{value + 1, value - 1, 0, value ^ 1<<random.IntN(40)})
	case bool:
		return !value
	case string:
		return string(garble(random, []byte(value)))
	case []byte:
		return garble(random, value)
	}
	return another
}
