package forwarding

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func (r *replica) pruneAfter(days lethe.Period) lethe.LogInfo {
	t := r.t
	t.Helper()
	for range days {
		r.advance(day)
	}
	r.append(lethe.Event{Action: "clock.moved"})
	testkit.Must(r.log.Checkpoint(t.Context()))(t)
	testkit.Must(r.log.Prune(t.Context(), lethe.PruneOptions{}))(t)
	return testkit.Must(r.log.Info(t.Context()))(t)
}

func TestPrunedEventsAreSentAndExpiredOnesAreOwnedUpTo(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		prompt, late := newHook(t), newHook(t)
		r.create(late.spec("late"))
		r.change("late", forward.Change{Paused: new(true)})
		r.create(prompt.spec("prompt"))
		testkit.Check(t, r.log.SetRetention(t.Context(), lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day}))
		r.fill(3)
		testkit.Equal(t, "pruned", r.pruneAfter(2).Pruned, 7)
		r.round()
		testkit.Equal(t, "sent from the archive", prompt.seqs(), span(3, r.size()))

		expired := r.pruneAfter(9).Expired
		testkit.Equal(t, "expired", expired, 7)
		r.change("late", forward.Change{Paused: new(false)})
		r.round()
		r.round()
		got := late.take()
		testkit.Equal(t, "the first that is left", got[0].Get("data.seq").Int(), expired+1)
		testkit.Equal(t, "requests", int64(len(got)), r.size()-expired)
		testkit.Equal(t, "the last", got[len(got)-1].Get("[type,data.data]").Raw, `["lethe.destination.missed",{"first":1,"last":7}]`)
		testkit.Equal(t, "missed", []int64{r.get("late").Missed, r.get("prompt").Missed}, []int64{7, 0})
	})
}

func TestADamagedEventStopsTheSendingUntilItIsPassedOver(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	r.create(h.spec("siem"))
	r.fill(3)
	r.exec(`ALTER TABLE lethe_events DISABLE TRIGGER USER`)
	r.exec(`UPDATE lethe_events SET record = replace(record, 'doc.read', 'doc.none') WHERE seq = 3`)
	r.round()
	r.retry()
	testkit.Equal(t, "sent", h.seqs(), span(1, 2))
	testkit.Contains(t, r.get("siem").LastFailure, "event 3")
	r.change("siem", forward.Change{After: new(int64(3))})
	r.round()
	testkit.Equal(t, "sent", h.seqs(), span(4, 5))
}

func TestARestoreBringsNoDestinationBackUnasked(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		kept, dropped := newHook(t), newHook(t)
		r.create(kept.spec("kept"))
		r.create(dropped.personal("dropped"))
		r.fill(1)
		var backup bytes.Buffer
		testkit.Must(r.store.Backup(t.Context(), &backup, lethe.BackupOptions{}))(t)
		testkit.Must(r.Delete(t.Context(), r.log, "dropped"))(t)
		r.round()
		lost := kept.take()[3]
		testkit.Check(t, r.store.Close())

		r.advance(day)
		testkit.Must(lethe.Restore(t.Context(), r.options(), bytes.NewReader(backup.Bytes()), lethe.RestoreOptions{}))(t)
		r = r.open()
		r.retry()
		testkit.Equal(t, "requests", len(kept.take())+len(dropped.take()), 0)
		testkit.Equal(t, "findings", r.findings(), []string{"destination_restored", "destination_restored"})
		testkit.Equal(t, "stopped", testkit.Must(r.Summary(t.Context()))(t).Stopped, 2)

		r.change("kept", forward.Change{Paused: new(false)})
		r.round()
		got := kept.take()
		testkit.Equal(t, "requests after resuming", int64(len(got)), r.size())
		testkit.Equal(t, "the event with the lost one's number", got[3].Get("type").Str, "lethe.recovered")
		testkit.Lacks(t, got[3].header.Get("webhook-id"), lost.header.Get("webhook-id"))
		testkit.Equal(t, "the other's", dropped.seqs(), nil)
	})
}

func TestSendingGoesOnUnderNewKeys(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	secret := r.create(h.spec("siem"))
	options := r.options()
	options.MasterKey = masterkey.File(filepath.Join(t.TempDir(), "next.key"))
	testkit.Must(r.store.RotateMasterKey(t.Context(), lethe.RotateOptions{To: options.MasterKey}))(t)
	testkit.Must(r.log.ChangeSigningKey(t.Context()))(t)
	testkit.Check(t, r.store.Close())
	r = r.openWith(options)
	r.round()
	got := h.take()
	testkit.Equal(t, "requests", int64(len(got)), r.size())
	testkit.Check(t, verify(secret, got[0]))
}

func TestADestroyedLogsDestinationIsNotItsSuccessors(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		r.create(h.personal("siem"))
		testkit.Must(r.store.DestroyLog(t.Context(), "default"))(t)
		r.log = testkit.Must(r.store.CreateLog(t.Context(), "default"))(t)
		r.fill(2)
		r.round()
		testkit.Equal(t, "sent", h.seqs(), nil)
		r.create(h.spec("siem"))
		testkit.Equal(t, "rows", r.count("lethe_destinations"), 2)

		s := testkit.Must(server.New(r.store, server.Options{}))(t)
		s.Round(t.Context())
		testkit.Equal(t, "rows after a sweep", fmt.Sprint(r.count("lethe_destinations"), r.get("siem").Personal), "1 false")
	})
}
