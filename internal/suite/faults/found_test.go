package faults

import (
	"errors"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// The short run of random changes is unlikely to make these.
func TestTheDoctorFindsChangesToTheFeaturesRows(t *testing.T) {
	s := newSpecimen(t, testdb.SQLite(t), 0)
	for change, code := range map[string]string{
		`UPDATE lethe_inbox SET sealed = substr(sealed, 2)`:                                      "inbox_damaged",
		`UPDATE lethe_inbox SET number = 0 WHERE number = (SELECT min(number) FROM lethe_inbox)`: "inbox_damaged",
		`ALTER TABLE lethe_directory_users RENAME COLUMN ssh_keys TO keys`:                       "declaration_changed",
		`DELETE FROM lethe_keys WHERE subject IN (SELECT secret FROM lethe_destinations)`:        "destination_changed",
		`DELETE FROM lethe_keys WHERE subject IN (SELECT secret FROM lethe_directory_providers)`: "provider_secret_lost",
		`UPDATE lethe_subscriptions SET seq = seq + 1`:                                           "subscription_changed",
	} {
		s.putBack()
		db := testdb.Open(t, s.Store.Database)
		testkit.Check(t, errors.Join(testkit.ErrOf(db.Exec(change)), db.Close()))
		if alarm := s.alarm(); alarm == nil || !strings.Contains(alarm.Error(), "critical "+code) {
			t.Errorf("after %s, the alarm is %v, want %s", change, alarm, code)
		}
		if code == "subscription_changed" {
			replica := s.MustOpen()
			testkit.Equal(t, "a moved cursor is refused", errors.Is(testkit.ErrOf(subscribe(t.Context(), replica.Log, "mailer", 0)), lethe.ErrDamaged), true)
			testkit.Check(t, replica.Close())
		}
	}
}
