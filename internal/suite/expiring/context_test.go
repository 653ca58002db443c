package expiring

import (
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheContextExpiresBeforeItsEvents(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(cleo.does("user.login"))
		f.keep(lethe.Retention{Keep: lethe.Day, ContextKeep: 5 * lethe.Day})
		event := ana.writes("signed in from 203.0.113.250")
		event.ID, event.Time = "e1", start
		f.segment(event)
		f.append(ben.does("user.login"))
		replica := f.open()
		shows(t, replica.text(""), ana.ip, "203.0.113.250")

		// The day ends twelve hours after the start.
		f.advance(3*day + 12*time.Hour - time.Microsecond)
		testkit.Equal(t, "days expired a moment early", f.prune().ExpiredDays, 0)
		f.advance(time.Microsecond)
		testkit.Equal(t, "a dry run", testkit.Must(f.log.Prune(f.ctx, lethe.PruneOptions{DryRun: true}))(t).ExpiredDays, 1)
		shows(t, f.text(""), ana.ip)
		testkit.Equal(t, "days expired", f.prune().ExpiredDays, 1)
		hides(t, replica.text(""), ana.ip, "203.0.113.250", "key_lost")
		shows(t, replica.text(""), ana.name, ben.ip, cleo.ip)
		testkit.Equal(t, "the same event again", f.append(event).Duplicates, 1)

		event.ID = "e2"
		testkit.Equal(t, "a late event", f.append(event).Appended, 1)
		testkit.Equal(t, "the late event again", f.append(event).Duplicates, 1)
		hides(t, f.text(""), ana.ip)
		f.erase(ben)
		hides(t, f.text(""), ben.ip)
		f.isSound()
		f.advance(10 * day)
		shows(t, f.findings(), "expiry_overdue")
	})
}

func TestAHoldKeepsTheContextOfItsDays(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.keep(lethe.Retention{ContextKeep: lethe.Day})
		f.append(ben.does("user.login"))
		f.advance(day)
		f.append(ana.does("user.login"))
		hold := f.hold(ana.who())
		// These arrive when their days are past the period.
		for i, p := range []person{{ana.id, ana.name, ana.email, "203.0.113.99"}, cleo} {
			late := p.does("user.login")
			late.Time = start.AddDate(0, -1, i)
			f.append(late)
		}
		f.advance(5 * day)
		pruned := f.prune()
		testkit.Equal(t, "days expired", pruned.ExpiredDays, 2)
		shows(t, pruned.Kept+f.findings(), "a hold", "expiry_held")
		shows(t, f.text(""), ana.ip, "203.0.113.99")
		hides(t, f.text(""), ben.ip, cleo.ip)

		ofLog := f.hold(lethe.Who{})
		f.release(hold)
		testkit.Equal(t, "days expired under a hold on the log", f.prune().ExpiredDays, 0)
		f.release(ofLog)
		testkit.Equal(t, "days expired after the release", f.prune().ExpiredDays, 2)
		hides(t, f.text(""), ana.ip, "203.0.113.99")
		f.isSound()
	})
}

func TestTheContextExpiresInAProcessThatCannotPrune(t *testing.T) {
	f := onPostgres(t).open(members)
	f.keep(lethe.Retention{Keep: lethe.Day, ContextKeep: lethe.Day})
	f.append(ana.does("member.joined"), ben.does("member.joined"))
	testkit.Must(f.log.Checkpoint(f.ctx))(t)
	f.advance(3 * day)
	pruned, err := f.open().tryPrune()
	failsWith(t, err, lethe.ErrMissingProjection)
	testkit.Equal(t, "days expired", pruned.ExpiredDays, 1)
	hides(t, f.text(""), ana.ip)
}
