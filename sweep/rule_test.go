package sweep_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
)

func TestWhenARowEnds(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (name text, expires text, revoked text, created text, status text DEFAULT 'sent')`)
		f.exec(fmt.Sprintf(`INSERT INTO t (name, expires, revoked, created) VALUES
			('expired', %[1]s, NULL, %[2]s), ('revoked', %[2]s, %[1]s, %[2]s), ('fallback', NULL, '', %[1]s), ('unneeded', %[1]s, NULL, '?'),
			('live', %[2]s, NULL, %[1]s), ('young', NULL, NULL, %[2]s), ('endless', NULL, NULL, NULL),
			('doubtful', %[1]s, '?', %[1]s), ('unknown', NULL, NULL, '?')`, old, recent))
		f.exec(`INSERT INTO t (name, expires, status) VALUES ('pending', ` + old + `, 'pending'), ('stateless', ` + old + `, NULL), ('protected', '?', 'pending')`)
		f.sweep(sweep.Rule{Table: "t", EndsAt: []string{"expires", "revoked"}, OrElse: "created", Where: `t."status" <> 'pending' OR name = '"$1;' -- it's kept`},
			sweep.Purged{Deleted: 4, Skipped: 2, Unreadable: 2})
		f.want(`SELECT name FROM t`, "live young endless doubtful unknown pending stateless protected")
	})
}

func TestAFaultyRuleDeletesNothing(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp, status text, size integer NOT NULL); CREATE VIEW v AS SELECT * FROM t`)
		f.exec(`INSERT INTO t VALUES (1, ` + old + `, 'pending', 1)`)
		at := []string{"at"}
		for _, c := range []struct {
			rule sweep.Rule
			want string
		}{
			{endsAt("t; DROP TABLE t", "at"), "no such table"},
			{endsAt("v", "at"), "no such table"},
			{endsAt("t", "2020-01-01"), `no column "2020-01-01"`},
			{sweep.Rule{Table: "t", EndsAt: at, OrElse: "made"}, `no column "made"`},
			{sweep.Rule{Table: "t", EndsAt: at, Where: `"stauts" <> 'pending'`}, "stauts"},
			{sweep.Rule{Table: "t", EndsAt: at, Where: `1 = 1) OR (1 = 1`}, "condition is not valid"},
			{sweep.Rule{Table: "t", EndsAt: at, Where: `1 = 1; DELETE FROM t; SELECT 1`}, "condition is not valid"},
			{sweep.Rule{Table: "t", EndsAt: at, Where: `id = $1`}, "condition is not valid"},
			{sweep.Rule{Table: "t", EndsAt: at, Blank: []string{"id"}}, "in the primary key"},
			{sweep.Rule{Table: "t", EndsAt: at, Blank: []string{"size"}}, "neither text nor bytes"},
		} {
			_, err := f.registry(3, c.rule).Run(f.Context(), sweep.RunOptions{})
			wantError(f.T, err, c.want)
			f.want(`SELECT status FROM t`, "pending")
		}
	})
}

func TestRefusedRowsAreSkippedAlone(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.db.DB.SetMaxOpenConns(1)
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp);
			CREATE TABLE plain (t integer REFERENCES t);
			CREATE TABLE late (t integer REFERENCES t DEFERRABLE INITIALLY DEFERRED);
			CREATE TABLE checked (t integer REFERENCES t ON DELETE SET NULL CHECK (t IS NOT NULL));
			CREATE TABLE cascading (t integer REFERENCES t ON DELETE CASCADE)`)
		if f.postgres {
			f.exec(`CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'kept'; END $$;
				CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW WHEN (OLD.id = 17) EXECUTE FUNCTION keep()`)
		} else {
			f.exec(`CREATE TRIGGER keep BEFORE DELETE ON t WHEN OLD.id = 17 BEGIN SELECT RAISE(FAIL, 'kept'); END`)
		}
		f.fill("t", 20, "i, "+old)
		f.fill("cascading", 20, "i")
		f.fill("plain", 7, "i")
		f.exec(`INSERT INTO late VALUES (11); INSERT INTO checked VALUES (20)`)

		f.sweep(endsAt("t", "at"), sweep.Purged{Deleted: 10, Skipped: 10})
		f.want(`SELECT id FROM t`, "1 2 3 4 5 6 7 11 17 20")
		f.want(`SELECT t FROM cascading`, "1 2 3 4 5 6 7 11 17 20")

		purged, err := f.participant(endsAt("t", "at")).Purge(f.Context(), cutoff, 3)
		if err != nil || purged != (sweep.Purged{Skipped: 10}) {
			f.Fatalf("a pass that can remove nothing gave %+v, %v", purged, err)
		}
		f.exec(`DELETE FROM plain; DELETE FROM late; DELETE FROM checked`)
		f.sweep(endsAt("t", "at"), sweep.Purged{Deleted: 9, Skipped: 1})
		if !f.postgres {
			f.want(`PRAGMA foreign_keys`, "0")
			f.want(`PRAGMA synchronous`, "2")
		}
	})
}

func TestShapesOfTable(t *testing.T) {
	onBoth(t, func(f fixture) {
		shapes := map[string]string{
			"keyless":   `CREATE TABLE keyless (a integer, b text, at timestamp)`,
			`"A.""b"`:   `CREATE TABLE "A.""b" (a integer, "x ""y" text, at timestamp, PRIMARY KEY ("x ""y", a))`,
			"shadowing": `CREATE TABLE shadowing (oid integer, rowid text, at timestamp)`,
		}
		if f.postgres {
			var schema string
			f.must(f.db.DB.QueryRow(`SELECT current_schema()`).Scan(&schema))
			shapes[schema+".parted"] = `CREATE TABLE parted (a integer, b text, at timestamp) PARTITION BY LIST (a);
				CREATE TABLE part0 PARTITION OF parted FOR VALUES IN (0); CREATE TABLE part1 PARTITION OF parted DEFAULT`
		} else {
			shapes["main.CLUSTERED"] = `CREATE TABLE clustered (a integer, b text, at timestamp, PRIMARY KEY (a, at, b)) WITHOUT ROWID`
		}
		for table, schema := range shapes {
			f.exec(schema)
			f.fill(table, 20, "i % 2, 'k' || i, "+old)
			f.exec(`INSERT INTO ` + table + ` VALUES (0, 'k15x', ` + recent + `)`)
			purge := f.participant(endsAt(table, "at")).Purge
			for _, want := range []sweep.Purged{{Deleted: 7, More: true}, {Deleted: 7, More: true}, {Deleted: 6}} {
				if purged, err := purge(f.Context(), cutoff, 7); err != nil || purged != want {
					f.Fatalf("%s: got %+v, %v; want %+v", table, purged, err, want)
				}
			}
			f.want(`SELECT count(*) FROM `+table, "1")
		}
	})
}

func TestALongTable(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at bigint)`)
		f.fill("t", 12_000, "i, CASE WHEN i % 1000 = 0 THEN -1 WHEN i < 1200 OR i > 11990 THEN 1 ELSE 2000000000 END")
		registry := f.registry(0, sweep.Rule{Table: "t", EndsAt: []string{"at"}, Unit: sweep.Seconds})
		want := sweep.Purged{Deleted: 1207, Skipped: 12, Unreadable: 12}
		f.run(registry, sweep.RunOptions{DryRun: true}, want)
		f.run(registry, sweep.RunOptions{}, want)
		f.want(`SELECT count(*) FROM t`, "10793")
	})
}

// Such a table is swept in a streak on SQLite, and in windows that overlap on PostgreSQL.
func TestALongTableOfWhichNearlyAllIsDue(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at bigint, padding text); CREATE TABLE child (t integer REFERENCES t)`)
		f.fill("t", 30_000, "i, CASE i % 5000 WHEN 0 THEN -1 WHEN 1 THEN 2000000000 WHEN 2 THEN 0 ELSE 1 END, '"+strings.Repeat("x", 100)+"'")
		f.exec(`INSERT INTO child VALUES (12345); DELETE FROM t WHERE id BETWEEN 21000 AND 21999`)
		if !f.postgres {
			f.exec(`UPDATE t SET at = '2001-01-01' WHERE id = 7777`)
		}
		purge := f.participant(sweep.Rule{Table: "t", EndsAt: []string{"at"}, Unit: sweep.Seconds}).Purge
		var total sweep.Purged
		for more := true; more; {
			purged, err := purge(f.Context(), cutoff, 300)
			if f.must(err); purged.Deleted > 300 {
				f.Fatalf("a batch of 300 deleted %d rows", purged.Deleted)
			}
			total.Deleted, total.Skipped, total.Unreadable = total.Deleted+purged.Deleted, total.Skipped+purged.Skipped, total.Unreadable+purged.Unreadable
			more = purged.More
		}
		if want := (sweep.Purged{Deleted: 28_981, Skipped: 7, Unreadable: 6}); total != want {
			f.Errorf("got %+v, want %+v", total, want)
		}
		f.want(`SELECT id FROM t WHERE id % 5000 > 2`, "12345")
		f.want(`SELECT count(*) FROM t`, "19")
	})
}

func TestALaterRunGoesOnWhereOneStopped(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp); CREATE TABLE child (t integer REFERENCES t)`)
		f.fill("t", 9, "i, "+old)
		f.exec(`INSERT INTO child VALUES (1)`)
		purge := f.participant(endsAt("t", "at")).Purge
		_, err := purge(f.Context(), cutoff, 3)
		f.must(err)
		f.exec(`DELETE FROM child`)
		for _, left := range []string{"1 7 8 9", "1", ""} {
			_, err = purge(f.Context(), cutoff.Add(time.Hour), 3)
			f.must(err)
			f.want(`SELECT id FROM t`, left)
		}
	})
}

func TestBlanking(t *testing.T) {
	onBoth(t, func(f fixture) {
		bytes := map[bool]string{true: "bytea", false: "blob"}[f.postgres]
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp, ip text, body text NOT NULL, file ` + bytes + ` NOT NULL, CHECK (id <> 2 OR body <> ''))`)
		f.fill("t", 8, "i, "+old+", 'ip', 'body', 'file'")
		f.exec(`INSERT INTO t VALUES (9, ` + recent + `, 'ip', 'body', 'file')`)
		rule := sweep.Rule{Table: "t", EndsAt: []string{"at"}, Blank: []string{"ip", "body", "file"}}
		f.sweep(rule, sweep.Purged{Blanked: 7, Skipped: 1})
		f.want(`SELECT id FROM t WHERE ip IS NULL AND body = '' AND length(file) = 0`, "1 3 4 5 6 7 8")
		f.want(`SELECT id FROM t WHERE ip = 'ip' AND body = 'body' AND length(file) = 4`, "2 9")
		f.sweep(rule, sweep.Purged{Skipped: 1})
	})
}

func TestPostgresLockedRowsAndHeirs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Postgres(t))
	f.exec(`CREATE TABLE t (id integer, at timestamp, name text); CREATE TABLE heir () INHERITS (t)`)
	f.fill("t", 5, "i, "+old+", 'ana@example.org'")
	f.fill("heir", 1, "9, "+old)

	_, err := f.registry(3, sweep.Rule{Table: "t", EndsAt: []string{"at"}, Where: "name::int > 0"}).Run(t.Context(), sweep.RunOptions{})
	if want := "sweeping t: a value does not fit its type or the rule's condition (SQLSTATE 22P02)"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}

	tx, err := f.db.DB.Begin()
	f.must(err)
	_, err = tx.Exec(`UPDATE t SET at = ` + recent + ` WHERE id = 2`)
	f.must(err)
	f.sweep(endsAt("t", "at"), sweep.Purged{Deleted: 4, Skipped: 1})
	f.must(tx.Commit())
	f.want(`SELECT id FROM t`, "2 9")
}
