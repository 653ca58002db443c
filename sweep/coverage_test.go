package sweep_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
)

// wantFaults wants these tables named, each with these words, and no other.
func (f fixture) wantFaults(registry *sweep.Registry, options sweep.CheckOptions, want map[string]string) {
	f.Helper()
	coverage, err := registry.Check(f.Context(), f.db, options)
	f.must(err)
	got := map[string]string{}
	for _, finding := range coverage {
		if finding.Fault != "" {
			got[finding.Table] = finding.Fault
			wantError(f.T, coverage.Err(), "table "+finding.Table+": ")
		}
	}
	if !maps.EqualFunc(got, want, strings.Contains) || (coverage.Err() == nil) != (len(want) == 0) {
		f.Fatalf("got %q, want %q", got, want)
	}
}

func TestCoverage(t *testing.T) {
	onBoth(t, func(f fixture) {
		for table := range strings.FieldsSeq("sessions handmade jobbed jobless teams members blank forgotten stray loose yin yang mistyped blanked under") {
			f.exec(`CREATE TABLE ` + table + ` (id integer PRIMARY KEY, at timestamp, body text)`)
		}
		f.exec(`CREATE TABLE devices (id integer PRIMARY KEY, session integer REFERENCES sessions ON DELETE CASCADE);
			CREATE TABLE pushes (device integer REFERENCES devices ON DELETE CASCADE);
			CREATE TABLE pinned (device integer REFERENCES devices);
			CREATE VIEW recent AS SELECT * FROM sessions`)
		registry := f.registry(1, endsAt("sessions", "at"), endsAt("mistyped", "ta"), sweep.Rule{Table: "blanked", OrElse: "at", Blank: []string{"body"}})
		f.must(errors.Join(
			registry.Register(owner("content", idle, "handmade"), sweep.Never),
			registry.HandledBy("jobbed", "vacuum"), registry.HandledBy("jobless", "retired"),
			registry.Exempt("teams", "structure"), registry.Exempt("blank", " \t\n"), registry.Exempt("dropped", "it was structure"),
			registry.GoesWith("pushes", "devices"), registry.GoesWith("devices", "sessions"), registry.GoesWith("members", "teams"),
			registry.GoesWith("stray", "forgotten"), registry.GoesWith("loose", "sessions"), registry.GoesWith("pinned", "devices"),
			registry.GoesWith("yin", "yang"), registry.GoesWith("yang", "yin"), registry.GoesWith("under", "blanked"),
		))
		want := map[string]string{
			"forgotten": "nothing says", "jobless": `"retired" does not exist`, "blank": "no reason", "dropped": "no such table",
			"stray": "forgotten is not covered", "yin": "not covered", "yang": "not covered", "mistyped": `no column "ta"`,
			"loose": "ON DELETE CASCADE", "pinned": "ON DELETE CASCADE", "under": "blanked and not deleted",
		}
		f.wantFaults(registry, sweep.CheckOptions{Jobs: []string{"vacuum"}}, want)

		part := f.registry(1, endsAt("sessions", "at"))
		options := sweep.CheckOptions{Only: func(table string) bool { return strings.HasPrefix(table, "s") }}
		f.wantFaults(part, options, map[string]string{"stray": "nothing says"})
		f.must(part.Exempt("stray", "structure"))
		f.wantFaults(part, options, nil)
	})
}

func TestCoverageOfSQLitesOwnTables(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.exec(`CREATE TABLE Notes (id integer PRIMARY KEY AUTOINCREMENT, at text); CREATE VIRTUAL TABLE words USING fts5 (body);
		CREATE TABLE sqlitex (a); CREATE TRIGGER unindex AFTER DELETE ON notes BEGIN DELETE FROM words WHERE rowid = OLD.id; END`)
	registry := f.registry(1, endsAt("notes", "at"))
	f.wantFaults(registry, sweep.CheckOptions{}, map[string]string{"words": "nothing says", "sqlitex": "nothing says"})
	f.must(errors.Join(registry.GoesWith("words", "NOTES"), registry.Exempt("sqlitex", "a"), registry.Exempt("main.SQLiteX", "b")))
	f.wantFaults(registry, sweep.CheckOptions{}, map[string]string{"sqlitex": "claimed twice", "main.SQLiteX": "claimed twice"})
}

func TestCoverageOfPartitionsAndSchemas(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Postgres(t))
	f.exec(`CREATE TABLE hits (at timestamp) PARTITION BY RANGE (at); CREATE TABLE hits_rest PARTITION OF hits DEFAULT`)
	f.wantFaults(f.registry(1), sweep.CheckOptions{}, map[string]string{"hits": "nothing says"})
	registry := f.registry(1, endsAt("hits", "at"))
	f.wantFaults(registry, sweep.CheckOptions{}, nil)
	f.must(registry.Exempt("hits_rest", "kept"))
	f.wantFaults(registry, sweep.CheckOptions{}, map[string]string{"hits_rest": "as a partition of hits"})

	// Without a search path of its own, an application answers for every schema.
	database, schema, _ := strings.Cut(f.location, "options=-csearch_path%3D")
	schema, rest, _ := strings.Cut(schema, "&")
	whole := newFixture(t, database+rest)
	only := func(table string) bool { return strings.HasPrefix(table, schema) }
	whole.wantFaults(whole.registry(1), sweep.CheckOptions{Only: only}, map[string]string{schema + ".hits": "nothing says"})
}
