package faults

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/suite/faults/harness"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheDoctorFindsChangesThatOnlyALaterWriteWouldShow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		run, db, ctx := harness.New(t, harness.Config{Store: lethe.Options{Database: database}}), testdb.Open(t, database), t.Context()
		replica := run.MustOpen()
		testkit.Check(t, run.Do(ctx, replica, harness.Append, harness.Erase, harness.Prune, harness.Rotate, harness.Append))
		run.Store.ReadOnly = true
		reader := run.MustOpen()
		run.Store.ReadOnly = false
		finds := func(code string) bool {
			health, err := reader.Log.Doctor(ctx, lethe.DoctorOptions{})
			testkit.Check(t, err)
			return !health.OK && (code == "" || slices.ContainsFunc(health.Findings, func(f lethe.Finding) bool { return f.Code == code }))
		}
		repair := func() error { return testkit.ErrOf(replica.Log.Doctor(ctx, lethe.DoctorOptions{Repair: true})) }
		rebuild := func() error { return replica.Rebuild(ctx) }
		testkit.Check(t, testkit.ErrOf(db.Exec(`CREATE TABLE declared AS SELECT * FROM lethe_projections`)))
		restore := func() error {
			return testkit.ErrOf(db.Exec(`DELETE FROM lethe_projections; INSERT INTO lethe_projections SELECT * FROM declared`))
		}
		for _, c := range []struct {
			change, code string
			mend         func() error
		}{
			{`DELETE FROM lethe_late WHERE hash = (SELECT min(hash) FROM lethe_late)`, "late_hashes_lost", repair},
			{`UPDATE lethe_late SET hash = 'x' || hash`, "late_hashes_lost", repair},
			{`DELETE FROM visits WHERE seq = (SELECT min(seq) FROM visits)`, "projection_differs", rebuild},
			{`UPDATE visits SET name = 'Someone' WHERE name = '[redacted]'`, "projection_differs", rebuild},
			{`DELETE FROM lethe_projections`, "declaration_changed", restore},
			{`UPDATE lethe_projections SET version = 0`, "declaration_changed", restore},
			{`UPDATE lethe_projections SET declaration = replace(declaration, '"personal"', '"personnel"')`, "declaration_changed", restore},
		} {
			if testkit.Check(t, testkit.ErrOf(db.Exec(c.change))); !finds(c.code) {
				t.Errorf("after %s, the doctor does not find %s", c.change, c.code)
			}
			if testkit.Check(t, c.mend()); finds("") {
				t.Fatalf("the fix does not mend %s", c.change)
			}
		}
		before, err := reader.Store.Logs(ctx)
		testkit.Check(t, errors.Join(err, testkit.ErrOf(db.Exec(`UPDATE lethe_logs SET created_at = 0`))))
		if after, err := reader.Store.Logs(ctx); err != nil || !slices.Equal(before, after) || before[0].CreatedAt.Unix() == 0 {
			t.Errorf("a change to a column turns the logs %v into %v, %v", before, after, err)
		}
		testkit.Check(t, replica.Close())
		testkit.Check(t, reader.Close())
		run.MustHold("after the fixes")
	})
}

func TestTheDoctorFindsADamagedIndexInSQLite(t *testing.T) {
	run := harness.New(t, harness.Config{})
	replica, path := run.MustOpen(), run.Store.Database
	testkit.Check(t, run.Do(t.Context(), replica, harness.Append))
	var end int
	testkit.Check(t, replica.Store.DB().QueryRow(`SELECT rootpage * page_size FROM sqlite_schema, pragma_page_size
		WHERE type = 'index' AND tbl_name = 'lethe_events' AND sql LIKE '%id_hash%'`).Scan(&end))
	testkit.Check(t, replica.Close())
	content, err := os.ReadFile(path)
	testkit.Check(t, err)
	content[end-8] ^= 1 // a page's first entry is at its end
	testkit.Check(t, os.WriteFile(path, content, 0o600))

	run.Store.ReadOnly = true
	health, err := run.MustOpen().Log.Doctor(t.Context(), lethe.DoctorOptions{})
	if err != nil || health.OK || health.Findings[0].Code != "file_damaged" {
		t.Errorf("the doctor finds %+v, %v", health.Findings, err)
	}
}

func TestChangesThatOnlyALongRunMeetsAreCaught(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		s := newSpecimen(t, database, 0)
		const lateKey = `DELETE FROM lethe_keys WHERE purpose = 'late' AND log = (SELECT number FROM lethe_logs WHERE name = 'default') AND `
		for _, change := range []string{
			`UPDATE lethe_aliases SET own = 1025 WHERE own = 1`,
			`UPDATE lethe_inbox SET sealed = (SELECT sealed FROM lethe_inbox ORDER BY number LIMIT 1)`,
			lateKey + `subject = ''`,
			lateKey + `subject <> ''`,
		} {
			s.putBack()
			db := testdb.Open(t, s.Store.Database)
			testkit.Check(t, errors.Join(testkit.ErrOf(db.Exec(change)), db.Close()))
			if s.alarm() == nil {
				t.Errorf("verify and doctor pass after %s", change)
			}
		}
	})
}
