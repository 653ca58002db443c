package forwarding

import (
	"slices"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAChangedDestinationIsFoundAndMended(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, h := t.Context(), newHook(t)
		finds := func(code string) bool { return slices.Contains(r.findings(), code) }
		r.create(h.spec("siem"))
		r.round()
		for _, change := range []string{"sent = sent + 1", "confirmed = 0", "failed_at = -1", "failure = 'x'"} {
			sent := r.size()
			h.take()
			r.fill(2)
			r.exec("UPDATE lethe_destinations SET " + change)
			r.round()
			testkit.Equal(t, "sent after "+change, h.seqs(), nil)
			_, _, err := r.Change(ctx, r.log, "siem", forward.Change{Paused: new(false)})
			testkit.Fails(t, err, lethe.ErrDamaged)
			testkit.Equal(t, "found after a sender has had it", finds("destination_changed"), true)
			r.change("siem", forward.Change{After: &sent})
			r.change("siem", forward.Change{Paused: new(false)})
			r.round()
			testkit.Equal(t, "sent once it is mended", h.seqs(), span(sent+1, r.size()))
			testkit.Equal(t, "found once it is mended", finds("destination_changed"), false)
		}

		r.fill(1)
		r.exec("UPDATE lethe_destinations SET holder = 'nobody', held_until = $1", r.now().Add(day).UnixMicro())
		r.round()
		testkit.Equal(t, "sent under a lease that is no sender's", h.seqs(), []int64{r.size()})

		r.exec("UPDATE lethe_destinations SET settings = '{\"personal\":true,'")
		r.exec("UPDATE lethe_destinations SET origin = 'http://127.0.0.1:1'")
		testkit.Equal(t, "changed settings are found", finds("destination_changed"), true)
		testkit.Must(r.Delete(ctx, r.log, "siem"))(t)
		testkit.Equal(t, "a deletion is found", finds("destination_missing"), false)
		r.create(h.spec("siem"))
		r.exec("DELETE FROM lethe_destinations")
		testkit.Equal(t, "a deleted row is found", finds("destination_missing"), true)
		testkit.Must(r.log.Doctor(ctx, lethe.DoctorOptions{Repair: true}))(t)
		testkit.Equal(t, "it is found after a repair", finds("destination_missing"), false)
	})
}
