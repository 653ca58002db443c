package suite

import (
	"fmt"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

const eventColumns = "place, log, seq, event_time, id_hash, party_hash, prunes_through, tag, terms, record"

// copyRow inserts event 1 of the first log again, as event seq.
func copyRow(seq int64, prunesThrough string) string {
	return fmt.Sprintf(`INTO lethe_events (%s) SELECT place + %d, log, %d, event_time, id_hash, party_hash, %s, tag, terms, record
		FROM lethe_events WHERE log = 1 AND seq = 1`, eventColumns, seq-1, seq, prunesThrough)
}

func setGuard(seq int64) string {
	return fmt.Sprintf("INSERT INTO lethe_prune_guard (prune_place) VALUES (%d)", 1<<40+seq)
}

// attempt runs statements in one transaction, which it then rolls back.
func (s *site) attempt(statements ...string) error {
	s.t.Helper()
	tx := testkit.Must(s.sql().BeginTx(s.ctx, nil))(s.t)
	defer func() { testkit.Check(s.t, tx.Rollback()) }()
	for _, statement := range statements {
		if _, err := tx.ExecContext(s.ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func TestEventsCannotBeUpdatedDeletedOrTruncated(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(3)
		for _, statement := range []string{
			"UPDATE lethe_events SET record = '{}' WHERE seq = 2",
			"UPDATE lethe_events SET prunes_through = 3",
			"DELETE FROM lethe_events WHERE seq = 2",
			"DELETE FROM lethe_events",
			"INSERT " + copyRow(1, "NULL") + " ON CONFLICT (place) DO UPDATE SET record = '{}'",
			f.dialect("REPLACE "+copyRow(2, "NULL"), "TRUNCATE lethe_events"),
			f.dialect("UPDATE OR REPLACE lethe_events SET place = place + 1", "SET LOCAL session_replication_role = replica; DELETE FROM lethe_events"),
		} {
			t.Log(statement)
			failsSaying(t, f.attempt(statement), "lethe: events")
		}
	})
}

func TestADeleteNeedsBothTheGuardAndAPruneEventThatCoversIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(3)
		f.in("other").fill(3)
		guard, prune := setGuard(4), "INSERT "+copyRow(4, "2")
		remove := func(where string) string { return "DELETE FROM lethe_events WHERE " + where }
		covered := remove("log = 1 AND seq <= 2")
		testkit.Check(t, f.attempt(guard, prune, covered))

		for name, statements := range map[string][]string{
			"the guard alone":             {guard, covered},
			"the prune event alone":       {prune, covered},
			"the guard and a plain event": {guard, "INSERT " + copyRow(4, "NULL"), covered},
			"past the range":              {guard, prune, remove("log = 1 AND seq <= 3")},
			"another log":                 {guard, prune, remove("log = 2 AND seq <= 2")},
			"a prune event":               {guard, "INSERT " + copyRow(4, "4"), remove("seq = 4")},
		} {
			t.Log(name)
			failsSaying(t, f.attempt(statements...), "deleted only by a prune")
		}

		// A prune event from an earlier transaction does not count.
		f.exec(prune)
		failsSaying(t, f.attempt(guard, covered), "lethe: ")
	})
}
