package sourcing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// sql is a way into the database that does not go through Lethe.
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

// rows returns what a query selects, sorted, with bars between the columns.
func (s *site) rows(query string) (lines []string) {
	s.t.Helper()
	rows, err := s.sql().QueryContext(s.ctx, query)
	testkit.Check(s.t, err)
	defer rows.Close()
	values := make([]sql.NullString, len(testkit.Must(rows.Columns())(s.t)))
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		testkit.Check(s.t, rows.Scan(targets...))
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	testkit.Check(s.t, rows.Err())
	slices.Sort(lines)
	return lines
}

func (s *site) selects(query string, want ...string) {
	s.t.Helper()
	testkit.Equal(s.t, query, s.rows(query), want)
}

func (s *site) tables() []string {
	s.t.Helper()
	return s.rows(s.dialect(
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'backup%'",
		"SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT LIKE 'backup%'"))
}

// contents returns what each table and each of the archive's files holds.
func (s *site) contents() map[string]string {
	s.t.Helper()
	contents := s.files("")
	for _, table := range s.tables() {
		contents[table] = strings.Join(s.rows("SELECT * FROM "+table), "\n")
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

// backUp copies some tables, and returns the way to put their rows back.
func (s *site) backUp(tables ...string) (restore func()) {
	s.t.Helper()
	statements := s.dialect(
		"DROP TRIGGER lethe_events_no_delete; DROP TRIGGER lethe_events_no_replace",
		"ALTER TABLE lethe_events DISABLE TRIGGER USER")
	for _, table := range tables {
		if strings.HasPrefix(table, "lethe_delivery_") {
			continue // empty here, and guarded by triggers
		}
		s.exec(fmt.Sprintf("CREATE TABLE backup_%[1]s AS SELECT * FROM %[1]s", table))
		statements += fmt.Sprintf("; DELETE FROM %[1]s; INSERT INTO %[1]s %[2]s SELECT * FROM backup_%[1]s", table, s.dialect("", "OVERRIDING SYSTEM VALUE"))
	}
	return func() { s.exec("BEGIN;" + statements + ";COMMIT") }
}

func (s *site) loseKey(subject string) {
	s.t.Helper()
	s.exec("DELETE FROM lethe_keys WHERE subject = $1", subject)
}

func (s *site) corruptKey(subject string) {
	s.t.Helper()
	var wrapped []byte
	testkit.Check(s.t, s.sql().QueryRowContext(s.ctx, "SELECT wrapped FROM lethe_keys WHERE subject = $1", subject).Scan(&wrapped))
	wrapped[len(wrapped)-1] ^= 1
	s.exec("UPDATE lethe_keys SET wrapped = $1 WHERE subject = $2", wrapped, subject)
}

// The kinds of file in an archive, by the ends of their names.
const (
	snapshotFile      = ".snapshot.zst"
	manifestFile      = ".manifest"
	erasureNoticeFile = ".notice"
)

// files returns the archive's files of one kind by path, with any compression undone.
func (s *site) files(suffix string) map[string]string {
	s.t.Helper()
	decoder := testkit.Must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)))(s.t)
	defer decoder.Close()
	files := map[string]string{}
	testkit.Check(s.t, filepath.WalkDir(s.archiveDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, suffix) {
			return err
		}
		content, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			content, err = decoder.DecodeAll(content, nil)
		}
		files[path] = string(content)
		return err
	}))
	return files
}

func (s *site) archiveHides(values ...string) {
	s.t.Helper()
	for path, content := range s.files("") {
		hides(s.t, path, content, values...)
	}
}

// storeHides looks in every byte of the database and the archive.
func (s *site) storeHides(values ...string) {
	s.t.Helper()
	hides(s.t, "the database", testdb.Dump(s.t, s.database), values...)
	s.archiveHides(values...)
}

var errOutage = errors.New("the archive is out of order")

// hookedArchive lets a test step in before the write of a file.
type hookedArchive struct {
	archive.Archive
	hook atomic.Pointer[putHook]
}

type putHook struct {
	suffix string
	run    func() error
}

// beforeNext runs work before the next file of a kind is stored. Its error fails the write.
func (a *hookedArchive) beforeNext(suffix string, work func() error) {
	a.hook.Store(&putHook{suffix, work})
}

func (a *hookedArchive) failNext(suffix string) {
	a.beforeNext(suffix, func() error { return errOutage })
}

func (a *hookedArchive) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	if hook := a.hook.Load(); hook != nil && strings.HasSuffix(name, hook.suffix) && a.hook.CompareAndSwap(hook, nil) {
		if err := hook.run(); err != nil {
			return err
		}
	}
	return a.Archive.Put(ctx, name, content, size)
}
