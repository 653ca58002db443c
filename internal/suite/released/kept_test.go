package released

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

var testdata = testkit.InProject("internal/suite/released/testdata")

var newDatabase = map[string]func(testing.TB) string{"sqlite": testdb.SQLite, "postgres": testdb.Postgres}

// kept is the directory of one version's store on one kind of database, such as testdata/v1/sqlite.
type kept string

// facts is facts.json: what the store's operator, users and auditor would have kept.
// Its keys, like master.key, open nothing but that store.
type facts struct {
	Now time.Time `json:"now"`
	// PublicKeys has the first key of each log.
	PublicKeys map[string]string `json:"public_keys"`
	WitnessKey string            `json:"witness_key"`
	// Keys has the key of each account, by its name.
	Keys   map[string]string `json:"keys"`
	SignIn string            `json:"sign_in"`
	// Code is that of the challenge that was claimed.
	Code string `json:"code"`
	// BackedUp counts the events of each log in the backup.
	BackedUp map[string]int64 `json:"backed_up"`
}

func keptVersions(t *testing.T) []string {
	versions := testkit.Must(filepath.Glob(filepath.Join(testdata, "v*")))(t)
	if len(versions) == 0 {
		t.Fatal("no store is kept")
	}
	return versions
}

func eachKept(t *testing.T, run func(t *testing.T, k kept)) {
	for _, version := range keptVersions(t) {
		for kind := range newDatabase {
			t.Run(filepath.Base(version)+"/"+kind, func(t *testing.T) { run(t, kept(filepath.Join(version, kind))) })
		}
	}
}

func (k kept) kind() string            { return filepath.Base(string(k)) }
func (k kept) path(name string) string { return filepath.Join(string(k), name) }

func (k kept) read(t *testing.T, name string) []byte {
	t.Helper()
	return testkit.Must(os.ReadFile(k.path(name)))(t)
}

func (k kept) readJSON[T any](t *testing.T, name string) (value T) {
	t.Helper()
	testkit.Check(t, json.Unmarshal(k.read(t, name), &value))
	return value
}

func (k kept) write(t *testing.T, name string, content []byte) {
	t.Helper()
	testkit.Check(t, os.MkdirAll(filepath.Dir(k.path(name)), 0o755))
	testkit.Check(t, os.WriteFile(k.path(name), content, 0o644))
}

func (k kept) writeJSON[T any](t *testing.T, name string, value T) {
	t.Helper()
	k.write(t, name, append(testkit.Must(json.MarshalIndent(value, "", "  "))(t), '\n'))
}

func (k kept) databaseFile() string {
	return map[string]string{"sqlite": "lethe.db.gz", "postgres": "dump.sql.gz"}[k.kind()]
}

// keptSchema stands in a dump for the schema that it is loaded into.
const keptSchema = "lethe_kept_schema"

func schemaOf(t *testing.T, database string) (schema string) {
	testkit.Check(t, testdb.Open(t, database).QueryRow(`SELECT current_schema()`).Scan(&schema))
	return schema
}

// notPortable matches the lines of a dump that need psql, a newer server, or no schema yet.
var notPortable = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout |CREATE SCHEMA ).*\n`)

// saveDatabase needs a database that nothing has open.
func (k kept) saveDatabase(t *testing.T, database string) {
	var content []byte
	if testdb.IsPostgres(database) {
		schema := schemaOf(t, database)
		dump := exec.Command("pg_dump", "--schema", schema, "--no-owner", "--no-privileges", "--rows-per-insert=1000", "--encoding=UTF8", "--dbname", database)
		dump.Stderr = t.Output()
		content = bytes.ReplaceAll(notPortable.ReplaceAll(testkit.Must(dump.Output())(t), nil), []byte(schema), []byte(keptSchema))
	} else {
		if _, err := os.Stat(database + "-wal"); err == nil {
			t.Fatal("the database is still open")
		}
		content = testkit.Must(os.ReadFile(database))(t)
	}
	var packed bytes.Buffer
	packer := testkit.Must(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
	testkit.Must(packer.Write(content))(t)
	testkit.Check(t, packer.Close())
	k.write(t, k.databaseFile(), packed.Bytes())
}

// loadDatabase returns a copy of the database, which Lethe has not opened yet.
func (k kept) loadDatabase(t *testing.T) string {
	database := newDatabase[k.kind()](t)
	content := testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(bytes.NewReader(k.read(t, k.databaseFile()))))(t)))(t)
	if testdb.IsPostgres(database) {
		testkit.Must(testdb.Open(t, database).Exec(strings.ReplaceAll(string(content), keptSchema, schemaOf(t, database))))(t)
	} else {
		testkit.Check(t, os.WriteFile(database, content, 0o600))
	}
	return database
}

// site returns a copy of the archive and the master key, with a database. The store is not open.
func (k kept) site(t *testing.T, database string) *site {
	s := newSite(t, database, k.readJSON[facts](t, "facts.json"))
	testkit.Check(t, os.CopyFS(filepath.Join(s.dir, "archive"), os.DirFS(k.path("archive"))))
	testkit.Check(t, os.WriteFile(filepath.Join(s.dir, "master.key"), k.read(t, "master.key"), 0o600))
	return s
}

// open opens a copy of the whole store.
func (k kept) open(t *testing.T) *site {
	s := k.site(t, k.loadDatabase(t))
	s.open()
	return s
}
