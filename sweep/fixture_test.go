package sweep_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
)

// With a period of one day, rows go that ended before the cutoff.
var (
	cutoff = time.Date(2026, 3, 1, 12, 0, 0, 500_000_000, time.UTC)
	now    = cutoff.Add(sweep.Day)
)

// Times as SQL, for a column of type timestamp.
const old, recent = `'2026-01-01 00:00:00'`, `'2026-03-02 00:00:00'`

type fixture struct {
	*testing.T
	db       *sweep.Database
	location string
	postgres bool
}

func newFixture(t *testing.T, database string) fixture {
	f := fixture{t, &sweep.Database{DB: testdb.Open(t, database)}, database, testdb.IsPostgres(database)}
	if !f.postgres {
		f.exec(`PRAGMA journal_mode = WAL`)
	}
	return f
}

func onBoth(t *testing.T, run func(f fixture)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) { run(newFixture(t, database)) })
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) exec(statement string, args ...any) {
	f.Helper()
	_, err := f.db.DB.Exec(statement, args...)
	f.must(err)
}

// fill inserts a row of values for each i from 1 to count.
func (f fixture) fill(table string, count int, values string) {
	f.Helper()
	f.exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO %s SELECT %s FROM n`, count, table, values))
}

// want compares a query's one column, in any order, with words.
func (f fixture) want(query, words string) {
	f.Helper()
	rows, err := f.db.DB.Query(query)
	f.must(err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var value sql.NullString
		f.must(rows.Scan(&value))
		got = append(got, value.String)
	}
	f.must(rows.Err())
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(strings.Fields(words))); !slices.Equal(got, want) {
		f.Fatalf("%s: got %q, want %q", query, got, want)
	}
}

func newRegistry(t *testing.T, batchSize int) *sweep.Registry {
	t.Helper()
	registry, err := sweep.New(sweep.Options{BatchSize: batchSize, Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

func (f fixture) participant(rule sweep.Rule) sweep.Participant {
	rule.Class = "security"
	return f.db.Participant(rule)
}

func (f fixture) registry(batchSize int, rules ...sweep.Rule) *sweep.Registry {
	f.Helper()
	registry := newRegistry(f.T, batchSize)
	for _, rule := range rules {
		f.must(registry.Register(f.participant(rule), sweep.Day))
	}
	return registry
}

func (f fixture) run(registry *sweep.Registry, options sweep.RunOptions, want sweep.Purged) {
	f.Helper()
	report, err := registry.Run(f.Context(), options)
	f.must(err)
	if report.Purged != want {
		f.Fatalf("got %+v, want %+v", report.Purged, want)
	}
}

// sweep runs a rule in batches of three.
func (f fixture) sweep(rule sweep.Rule, want sweep.Purged) {
	f.Helper()
	f.run(f.registry(3, rule), sweep.RunOptions{}, want)
}

func endsAt(table string, columns ...string) sweep.Rule {
	return sweep.Rule{Table: table, EndsAt: columns}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}
