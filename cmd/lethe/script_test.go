package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// binary is the command as users build it.
func binary(t testing.TB) string { return testkit.Program(t, "cmd/lethe") }

// TestScripts runs each transcript on both databases. On SQLite no variable is
// set, so that the defaults are what is tested.
func TestScripts(t *testing.T) {
	testkit.Program(t, "examples/teams") // an application with projections, whose code lethe lacks
	programs := filepath.Dir(binary(t))
	events, err := os.ReadFile("testdata/events.ndjson")
	if err != nil {
		t.Fatal(err)
	}
	testdb.Each(t, func(t *testing.T, database string) {
		postgres := testdb.IsPostgres(database)
		testscript.Run(t, testscript.Params{
			Dir: "testdata",
			Setup: func(env *testscript.Env) error {
				env.Setenv("PATH", programs+string(os.PathListSeparator)+env.Getenv("PATH"))
				tb := env.T().(testing.TB)
				env.Values[testKey{}] = tb
				if postgres {
					env.Setenv("LETHE_DATABASE", testdb.Postgres(tb))
					env.Setenv("TEAMS_DATABASE", env.Getenv("LETHE_DATABASE"))
					env.Setenv("OTHER_DATABASE", testdb.Postgres(tb))
				} else {
					env.Setenv("OTHER_DATABASE", testdb.SQLite(tb))
				}
				return os.WriteFile(filepath.Join(env.WorkDir, "events.ndjson"), events, 0o600)
			},
			Condition: func(name string) (bool, error) {
				if name != "postgres" {
					return false, fmt.Errorf("unknown condition %q", name)
				}
				return postgres, nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"exits": exits, "capture": capture, "mode": mode, "flip": flip, "files": files, "sql": tamper, "windows-text": windowsText,
				"select": selectColumn, "enqueue": enqueue,
			},
		})
	})
}

type testKey struct{}

// exits CODE COMMAND... runs a command that must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exited %d, want %s", code, args[0])
	}
}

// capture NAME PATTERN sets a variable to the pattern's group in standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %#q", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// mode FILE OCTAL checks a file's permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if got := fmt.Sprintf("%04o", info.Mode().Perm()); got != args[1] {
		ts.Fatalf("%s has mode %s, want %s", args[0], got, args[1])
	}
}

func find(ts *testscript.TestScript, pattern string) (paths []string) {
	wanted := regexp.MustCompile(pattern)
	ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(".")), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && wanted.MatchString(path) {
			paths = append(paths, ts.MkAbs(path))
		}
		return err
	}))
	return paths
}

// files COUNT PATTERN checks how many files have a path that matches.
func files(ts *testscript.TestScript, _ bool, args []string) {
	if paths := find(ts, args[1]); strconv.Itoa(len(paths)) != args[0] {
		ts.Fatalf("want %s files, found %q", args[0], paths)
	}
}

// flip PATTERN changes the middle byte of the first file whose path matches.
func flip(ts *testscript.TestScript, _ bool, args []string) {
	paths := find(ts, args[0])
	if len(paths) == 0 {
		ts.Fatalf("no file matches %#q", args[0])
	}
	content := []byte(ts.ReadFile(paths[0]))
	content[len(content)/2] ^= 1
	ts.Check(os.WriteFile(paths[0], content, 0o600))
}

func databaseOf(ts *testscript.TestScript) string {
	return cmp.Or(ts.Getenv("LETHE_DATABASE"), ts.MkAbs("lethe-data/lethe.db"))
}

// sql STATEMENT changes the database behind Lethe's back.
func tamper(ts *testscript.TestScript, _ bool, args []string) {
	db := testdb.Open(ts.Value(testKey{}).(testing.TB), databaseOf(ts))
	_, err := db.Exec(args[0])
	ts.Check(errors.Join(err, db.Close()))
}

// select QUERY prints a query's one column, a row a line.
func selectColumn(ts *testscript.TestScript, _ bool, args []string) {
	db := testdb.Open(ts.Value(testKey{}).(testing.TB), databaseOf(ts))
	defer db.Close()
	rows, err := db.Query(args[0])
	ts.Check(err)
	defer rows.Close()
	for rows.Next() {
		var value string
		ts.Check(rows.Scan(&value))
		fmt.Fprintln(ts.Stdout(), value)
	}
	ts.Check(rows.Err())
}

// enqueue ACTION EMAIL leaves an event in the inbox, as does an application that
// stops just after its own commit.
func enqueue(ts *testscript.TestScript, _ bool, args []string) {
	tb := ts.Value(testKey{}).(testing.TB)
	store, err := lethe.Open(tb.Context(), lethe.Options{Dir: ts.MkAbs("lethe-data"), Database: databaseOf(ts)})
	ts.Check(err)
	log, err := store.CreateLog(tb.Context(), "default")
	ts.Check(err)
	db := testdb.Open(tb, databaseOf(ts))
	tx, err := db.Begin()
	ts.Check(err)
	ts.Check(log.AppendTx(tb.Context(), tx, lethe.Event{Action: args[0], Actor: &lethe.Party{Email: args[1]}}))
	ts.Check(errors.Join(store.Close(), tx.Commit(), db.Close()))
}

// windows-text FILE saves a file again with a byte order mark and CRLF.
func windowsText(ts *testscript.TestScript, _ bool, args []string) {
	text := "\ufeff" + strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
