package suite

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

// byHand is a way into the database that does not go through Lethe.
type byHand struct{ connection *sql.DB }

func (s *site) sql() *sql.DB {
	if s.connection == nil {
		s.connection = testdb.Open(s.t, s.database)
	}
	return s.connection
}

// dialect picks the text for this database.
func (s *site) dialect(sqlite, postgres string) string {
	if s.isPostgres() {
		return postgres
	}
	return sqlite
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	if _, err := s.sql().ExecContext(s.ctx, statement, args...); err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
}

// column returns the one column that a query selects.
func column[T any](s *site, query string, args ...any) (values []T) {
	s.t.Helper()
	rows, err := s.sql().QueryContext(s.ctx, query, args...)
	testkit.Check(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var value T
		testkit.Check(s.t, rows.Scan(&value))
		values = append(values, value)
	}
	testkit.Check(s.t, rows.Err())
	return values
}

func (s *site) count(from string) int64 {
	s.t.Helper()
	return column[int64](s, "SELECT count(*) FROM "+from)[0]
}

// liveSeqs are the events whose rows are in the database.
func (s *site) liveSeqs() []int64 {
	s.t.Helper()
	return column[int64](s, "SELECT seq FROM lethe_events ORDER BY place")
}

func (s *site) record(seq int64) string {
	s.t.Helper()
	return column[string](s, "SELECT record FROM lethe_events WHERE log = 1 AND seq = $1", seq)[0]
}

// tamper runs a statement as someone who can switch the triggers off.
func (s *site) tamper(statement string, args ...any) {
	s.t.Helper()
	s.exec(s.dialect(
		`DROP TRIGGER IF EXISTS lethe_events_no_update; DROP TRIGGER IF EXISTS lethe_events_no_delete;
		 DROP TRIGGER IF EXISTS lethe_events_no_replace`,
		`ALTER TABLE lethe_events DISABLE TRIGGER USER`))
	s.exec(statement, args...)
}

const refusal = "refused by the test"

// databaseStep is a write that a trigger can refuse, for the rows where when holds.
type databaseStep struct{ operation, table, when string }

func (s *site) refuse(step databaseStep) (mend func()) {
	s.t.Helper()
	trigger := fmt.Sprintf("CREATE TRIGGER refuse BEFORE %s ON %s FOR EACH ROW WHEN (%s) ", step.operation, step.table, step.when)
	s.exec(s.dialect(
		trigger+"BEGIN SELECT RAISE(ABORT, '"+refusal+"'); END",
		"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION '"+refusal+"'; END $$;"+
			trigger+"EXECUTE FUNCTION refuse()"))
	return func() { s.exec(s.dialect("DROP TRIGGER refuse", "DROP FUNCTION refuse CASCADE")) }
}

// lockHeads makes every commit wait, as a slow writer in another process would.
func (s *site) lockHeads() (unlock func()) {
	s.t.Helper()
	tx := testkit.Must(s.sql().BeginTx(s.ctx, nil))(s.t)
	testkit.Must(tx.ExecContext(s.ctx, "UPDATE lethe_heads SET size = size"))(s.t)
	return func() { testkit.Check(s.t, tx.Rollback()) }
}

func (s *site) tables() []string {
	s.t.Helper()
	return column[string](s, s.dialect(
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'lethe%'",
		"SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename LIKE 'lethe%'"))
}

// backUp copies every row, and returns the way back.
func (s *site) backUp() (restore func()) {
	s.t.Helper()
	var statements []string
	for _, table := range s.tables() {
		if strings.HasPrefix(table, "lethe_delivery_") {
			continue // empty here, and guarded by triggers
		}
		s.exec(fmt.Sprintf("CREATE TABLE backup_%[1]s AS SELECT * FROM %[1]s", table))
		statements = append(statements, fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM backup_%[1]s", table))
	}
	return func() { s.tamper("BEGIN;" + strings.Join(statements, ";") + ";COMMIT") }
}

func (s *site) rowsOf(table string) (lines []string) {
	s.t.Helper()
	rows, err := s.sql().QueryContext(s.ctx, "SELECT * FROM "+table)
	testkit.Check(s.t, err)
	defer rows.Close()
	values := make([]sql.RawBytes, len(testkit.Must(rows.Columns())(s.t)))
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		testkit.Check(s.t, rows.Scan(targets...))
		lines = append(lines, fmt.Sprintf("%x", values))
	}
	testkit.Check(s.t, rows.Err())
	slices.Sort(lines)
	return lines
}

// contents returns what each table and each of the archive's files holds.
func (s *site) contents() map[string]string {
	s.t.Helper()
	contents := map[string]string{}
	for _, table := range s.tables() {
		contents[table] = strings.Join(s.rowsOf(table), "\n")
	}
	for _, name := range s.files("") {
		contents[name] = string(s.readFile(name))
	}
	return contents
}

// changesNothing checks that work leaves every row and every file as it was.
func (s *site) changesNothing(work func()) {
	s.t.Helper()
	before := s.contents()
	work()
	after := s.contents()
	for name, content := range after {
		if was, existed := before[name]; !existed || was != content {
			s.t.Errorf("%s was written", name)
		}
	}
	testkit.Equal(s.t, "tables and files", len(after), len(before))
}

func (s *site) wrappedKey(purpose seal.Purpose, subject string) []byte {
	s.t.Helper()
	return column[[]byte](s, "SELECT wrapped FROM lethe_keys WHERE log = 1 AND purpose = $1 AND subject = $2", string(purpose), subject)[0]
}

// key unwraps a key of the first log, as someone who has the master key can.
func (f *fixture) key(purpose seal.Purpose, subject string) *seal.Key {
	f.t.Helper()
	master := testkit.Must(masterkey.File(f.masterKeyPath()).Open(f.ctx, false))(f.t)
	slot := seal.Slot{LogID: f.info().ID, Purpose: purpose, Subject: subject}
	return testkit.Must(seal.Unwrap(f.ctx, master, slot, f.wrappedKey(purpose, subject)))(f.t)
}

func (s *site) setWrappedKey(subject string, wrapped []byte) {
	s.t.Helper()
	s.exec("UPDATE lethe_keys SET wrapped = $1 WHERE subject = $2", wrapped, subject)
}

func (s *site) loseKey(subject string) {
	s.t.Helper()
	s.exec("DELETE FROM lethe_keys WHERE subject = $1", subject)
}

func (s *site) corruptKey(subject string) {
	s.t.Helper()
	wrapped := s.wrappedKey(seal.PurposeSubject, subject)
	s.setWrappedKey(subject, flipped(wrapped, len(wrapped)-1))
}

func flipped(content []byte, at int) []byte {
	content = slices.Clone(content)
	content[at] ^= 1
	return content
}
