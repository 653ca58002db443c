package sourcing

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestASnapshotEqualsAReplayEvenWhenTheLiveTableWasDamaged(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		for round := 1; round <= 3; round++ {
			f.append(count("a"), count("a"))
			last := f.age()
			// The live table is now both ahead of the segment and wrong.
			f.append(count("a"))
			f.exec("UPDATE tallies SET total = total + 1000")
			testkit.Check(t, f.tryPrune())
			testkit.Equal(t, "the snapshot used", f.rebuild().Snapshot, last)
			f.hasTallies(fmt.Sprintf("a|%d", 3*round))
		}
		testkit.Equal(t, "snapshots", len(f.files(snapshotFile)), 3)
		f.isSound()
	})
}

func TestNoSegmentHoldsAPersonalValueInTheClear(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana, ben)
		f.pruneAll()
		snapshots := fmt.Sprint(f.files(snapshotFile))
		testkit.Contains(t, snapshots, `"plan":"basic"`)
		hides(t, "the snapshot", snapshots, `"age":34`, `"age":"34"`)
		f.archiveHides(slices.Concat(ana.values(), ben.values())...)
	})
}

func TestSomeoneErasedAfterASnapshotIsRedactedWhenItIsRestored(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.join(ana, ben)
		f.pruneAll()
		f.erase(ana)
		f.hasMembers(ana.erased(), ben)
		f.rebuildsTheSame()
		f.pruneAll()
		f.rebuildsTheSame()
		f.isSound()
	})
}

func TestSomeoneErasedWhileASnapshotIsStoredIsRedactedWhenItIsRestored(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.join(ana, ben)
		f.archive.beforeNext(snapshotFile, func() error { return testkit.ErrOf(f.log.Erase(f.ctx, who(ana.id), "")) })
		f.pruneAll()
		f.hasMembers(ana.erased(), ben)
		f.rebuildsTheSame()
	})
}

func TestAnErasedPersonsProjectedValuesAreInNoFile(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// Rows that grow and shrink make SQLite move them between pages.
		var crowd []person
		var joins []lethe.Event
		for n := range 150 {
			crowd = append(crowd, person{fmt.Sprint("c", n), fmt.Sprintf("Name-%03d-", n), fmt.Sprintf("c%03d@example.org", n), 30})
			joins = append(joins, crowd[n].joins())
		}
		f.append(joins...)
		f.pruneAll()
		f.rebuild()
		for round := range 3 {
			var renames []lethe.Event
			for n, p := range crowd {
				renames = append(renames, p.becomes(p.name+strings.Repeat("x", (n*37+round*211)%600)))
			}
			f.append(renames...)
		}
		// One erasure empties the WAL. Whoever then has the most copies may have one that is in no row.
		f.erase(crowd[0])
		dump := string(testdb.Dump(t, f.database))
		target := slices.MaxFunc(crowd, func(a, b person) int { return strings.Count(dump, a.name) - strings.Count(dump, b.name) })
		testkit.Equal(t, "someone who is not erased is found", strings.Contains(dump, target.name), true)
		f.erase(target)
		f.storeHides(slices.Concat(crowd[0].values(), target.values())...)
	})
}

func TestAnErasedPersonIsInNoFileAfterTheirProjectionWasReplacedOrDropped(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana, ben)
		f.reopen(atVersion(2, members()))
		f.erase(ana)
		f.storeHides(ana.values()...)
		f.reopen()
		testkit.Check(t, f.store.DropProjection(f.ctx, "members"))
		f.erase(ben)
		f.storeHides(ben.values()...)
	})
}

func TestASnapshotOfAnotherVersionIsNeverUsedSilently(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies())
		f.append(count("a"), count("a"))
		f.pruneAll()
		f.reopen(atVersion(2, talliesBy(10)))
		f.hasTallies("a|20")
		rebuilt := f.rebuild()
		testkit.Equal(t, "the snapshot used", rebuilt.Snapshot, 0)
		testkit.Contains(t, rebuilt.Note, "tallies", "version 2")

		last := f.pruneAll()
		testkit.Equal(t, "the snapshot used after another prune", f.rebuild().Snapshot, last)
		f.hasTallies("a|20")
	})
}

func TestInABacklogOnlyTheLastSegmentHasASnapshot(t *testing.T) {
	// Large events fill a segment sooner than many do.
	const events = segment.TargetBytes/1_000_000 + 2
	large := lethe.Event{Action: "file.stored", Data: json.RawMessage(`"` + strings.Repeat("x", 1_000_000) + `"`)}
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies())
		f.append(slices.Repeat([]lethe.Event{count("a"), large}, events)...)
		last := f.age()
		f.archive.failNext(snapshotFile)
		failsWith(t, f.tryPrune(), errOutage)
		testkit.Equal(t, "segments before the outage", len(f.files(manifestFile)), 1)
		testkit.Equal(t, "the snapshot used when no segment has one", f.rebuild().Snapshot, 0)
		f.hasTallies(fmt.Sprintf("a|%d", events))

		testkit.Check(t, f.tryPrune())
		testkit.Equal(t, "segments and snapshots", [2]int{len(f.files(manifestFile)), len(f.files(snapshotFile))}, [2]int{2, 1})
		testkit.Equal(t, "the snapshot used", f.rebuild().Snapshot, last)
		f.hasTallies(fmt.Sprintf("a|%d", events))
	})
}

func TestAPruneThatStoppedAroundItsSnapshotIsFinishedByTheNext(t *testing.T) {
	eachCase(t, map[string]string{"before": snapshotFile, "after": manifestFile}, func(t *testing.T, s *site, file string) {
		f := s.open(members(), tallies())
		f.append(ana.joins(), count("a"))
		last := f.age()
		f.archive.failNext(file)
		failsWith(t, f.tryPrune(), errOutage)
		testkit.Equal(t, "pruned events", f.info().Pruned, 0)
		testkit.Check(t, f.tryPrune())
		testkit.Equal(t, "the snapshot used", f.rebuild().Snapshot, last)
		f.hasMembers(ana)
		f.hasTallies("a|1")
		f.isSound()
	})
}

func TestADamagedSnapshotIsNamedAndTheArchiveStillRebuilds(t *testing.T) {
	eachCase(t, map[string]func(path string) error{
		"missing": os.Remove,
		"emptied": func(path string) error {
			if err := os.Remove(path); err != nil {
				return err
			}
			return os.WriteFile(path, nil, 0o600)
		},
	}, func(t *testing.T, s *site, damage func(string) error) {
		f := s.open(members())
		f.join(ana)
		f.pruneAll()
		for path := range f.files(snapshotFile) {
			testkit.Check(t, damage(path))
		}
		failsWith(t, f.tryRebuild(), lethe.ErrDamaged, snapshotFile)
		f.hasMembers(ana)
		testkit.Contains(t, fmt.Sprint(testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{}))(t).Faults), snapshotFile)
		testkit.Contains(t, fmt.Sprint(testkit.Must(lethe.VerifyArchive(f.ctx, f.archive, lethe.VerifyOptions{PublicKey: f.log.PublicKey()}))(t).Faults), snapshotFile)
		f.exec("DELETE FROM members")
		f.rebuildFromArchive()
		f.hasMembers(ana)
	})
}

// columnTypes are SQL literals that are hard to carry, by the type of their column.
var columnTypes = map[string]map[string][]string{
	"sqlite": {
		"TEXT":      {`''`, `'a' || char(9, 10, 13, 92, 34, 0, 8232) || 'é😀'`, `'[sealed:0.0]'`, `'[redacted]'`, `'null'`, `'007'`},
		"INTEGER":   {"0", "9223372036854775807", "-9223372036854775808", "'not a number'"},
		"REAL":      {"0.1", "1.0", "5e-324", "1.7976931348623157e308", "9e999", "-9e999"},
		"NUMERIC":   {"12.5", "12"},
		"BLOB":      {"x''", "x'00ff22'", "'text'", "3.0"},
		"BOOLEAN":   {"true", "false"},
		"TIMESTAMP": {`'2026-06-01T12:00:00.123456789+02:00'`, "1780315200"},
		"JSON":      {`'{"hex": "00"}'`},
		"":          {"1", "'1'", "x'31'"},
	},
	"postgres": {
		"text":             {`''`, `E'a\t\n\r\\"é😀'`, `'\N'`, `'\.'`, `'[sealed:0.0]'`, `'[redacted]'`, `'null'`},
		"varchar(40)":      {`'a '`},
		"smallint":         {"-32768"},
		"bigint":           {"9223372036854775807"},
		"numeric(30,10)":   {"12345678901234567890.0123456789"},
		"real":             {"0.1"},
		"double precision": {"0.1::float8 + 0.2", "'NaN'", "'-Infinity'", "5e-324"},
		"boolean":          {"true", "false"},
		"bytea":            {`''`, `'\x00ff5c'`},
		"date":             {"'2026-06-01'", "'infinity'"},
		"timestamptz":      {"'2026-06-01 12:00:00.123456+02'"},
		"timestamp(3)":     {"'2026-06-01 12:00:00.123'"},
		"interval":         {"'-1 year 2 days -00:00:03.5'"},
		"uuid":             {"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"},
		"inet":             {"'192.0.2.7'", "'2001:db8::/32'"},
		"json":             {`'{"b": 1,  "a": "\n"}'`},
		"jsonb":            {`'{"hex": "00"}'`, `'null'`},
		"text[]":           {`ARRAY['a,b', NULL, '"']`},
		"integer[]":        {"'{{1,2},{3,4}}'"},
	},
}

// everyType has a table for each type, with each value in a plain and a personal column.
func everyType(types map[string][]string) (p lethe.Projection, tables []string) {
	p = lethe.Projection{Name: "types", Log: logName}
	var inserts []string
	for columnType, literals := range types {
		table := fmt.Sprint("type_", len(tables))
		tables = append(tables, table)
		p.Schema += fmt.Sprintf(`CREATE TABLE %s (subject TEXT, "order" %s, "Secret" %[2]s,
			twice INTEGER GENERATED ALWAYS AS (length(subject) * 2) STORED);`, table, columnType)
		p.Personal = append(p.Personal, lethe.PersonalColumns{Table: table, Subject: "subject", Columns: []string{"Secret"}})
		for _, literal := range append([]string{"NULL"}, literals...) {
			inserts = append(inserts, fmt.Sprintf(`INSERT INTO %s (subject, "order", "Secret") VALUES ($1, %s, %[2]s)`, table, literal))
		}
	}
	return withHandler(p, lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
		for _, insert := range inserts {
			if err := tables.Exec(insert, e.Subject); err != nil {
				return err
			}
		}
		return nil
	})), tables
}

func TestEveryColumnTypeComesThroughASnapshotExactlyOrRedacted(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		projection, tables := everyType(columnTypes[s.dialect("sqlite", "postgres")])
		f := s.open(projection)
		exactly := func() (rows []string) {
			for _, table := range tables {
				rows = append(rows, f.rows(s.dialect(
					`SELECT subject, twice, typeof("order"), quote("order"), hex("order"), typeof("Secret"), quote("Secret"), hex("Secret") FROM `+table,
					"SELECT t::text FROM "+table+" t"))...)
			}
			return rows
		}
		f.join(ana, ben)
		last, erased := f.pruneAll(), f.subject(ana)
		f.erase(ana)
		for _, table := range tables {
			f.selects(fmt.Sprintf(`SELECT count(DISTINCT CAST("Secret" AS TEXT)), count(*) - count("Secret") FROM %s WHERE subject = '%s'`, table, erased), "1|0")
		}
		live := exactly()
		testkit.Equal(t, "the snapshot used", f.rebuild().Snapshot, last)
		testkit.Equal(t, "rows from the snapshot", exactly(), live)
		f.rebuildFromArchive()
		testkit.Equal(t, "rows from the events", exactly(), live)
	})
}

func TestRowsThatPointToLaterRowsComeThroughASnapshot(t *testing.T) {
	chain := lethe.Projection{
		Name: "chain", Log: logName,
		Schema: "CREATE TABLE links (seq INTEGER PRIMARY KEY, next INTEGER REFERENCES links (seq))",
		Handlers: []lethe.Handler{lethe.On(counted, func(tables lethe.Tables, e lethe.Typed[Counted]) error {
			if err := tables.Exec("INSERT INTO links VALUES ($1, NULL)", e.Seq); err != nil {
				return err
			}
			return tables.Exec("UPDATE links SET next = $1 WHERE next IS NULL AND seq < $1", e.Seq)
		})},
	}
	eachSite(t, func(_ *testing.T, s *site) {
		f := s.open(chain)
		f.append(count("a"), count("a"), count("a"))
		f.pruneAll()
		f.rebuildsTheSame()
		f.selects("SELECT * FROM links", "1|2", "2|3", "3|NULL")
	})
}
