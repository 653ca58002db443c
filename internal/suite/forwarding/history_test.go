package forwarding

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/masterkey"
)

func (r *replica) pruneAfter(days lethe.Period) lethe.LogInfo {
	t := r.t
	t.Helper()
	for range days {
		r.advance(day)
	}
	r.append(lethe.Event{Action: "clock.moved"})
	must(r.log.Checkpoint(t.Context()))(t)
	must(r.log.Prune(t.Context(), lethe.PruneOptions{}))(t)
	return must(r.log.Info(t.Context()))(t)
}

func TestPrunedEventsAreSentAndExpiredOnesAreOwnedUpTo(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		prompt, late := newHook(t), newHook(t)
		r.create(late.spec("late"))
		r.change("late", forward.Change{Paused: new(true)})
		r.create(prompt.spec("prompt"))
		check(t, r.log.SetRetention(t.Context(), lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day}))
		r.fill(3)
		equal(t, "pruned", r.pruneAfter(2).Pruned, 7)
		r.round()
		equal(t, "sent from the archive", prompt.seqs(), span(3, r.size()))

		expired := r.pruneAfter(9).Expired
		equal(t, "expired", expired, 7)
		r.change("late", forward.Change{Paused: new(false)})
		r.round()
		r.round()
		got := late.take()
		equal(t, "the first that is left", got[0].Get("data.seq").Int(), expired+1)
		equal(t, "requests", int64(len(got)), r.size()-expired)
		equal(t, "the last", got[len(got)-1].Get("[type,data.data]").Raw, `["lethe.destination.missed",{"first":1,"last":7}]`)
		equal(t, "missed", []int64{r.get("late").Missed, r.get("prompt").Missed}, []int64{7, 0})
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
	equal(t, "sent", h.seqs(), span(1, 2))
	holds(t, r.get("siem").LastFailure, "event 3")
	r.change("siem", forward.Change{After: new(int64(3))})
	r.round()
	equal(t, "sent", h.seqs(), span(4, 5))
}

func TestARestoreBringsNoDestinationBackUnasked(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		kept, dropped := newHook(t), newHook(t)
		r.create(kept.spec("kept"))
		r.create(dropped.personal("dropped"))
		r.fill(1)
		var backup bytes.Buffer
		must(r.store.Backup(t.Context(), &backup, lethe.BackupOptions{}))(t)
		must(r.Delete(t.Context(), r.log, "dropped"))(t)
		r.round()
		lost := kept.take()[3]
		check(t, r.store.Close())

		r.advance(day)
		must(lethe.Restore(t.Context(), r.options(), bytes.NewReader(backup.Bytes()), lethe.RestoreOptions{}))(t)
		r = r.open()
		r.retry()
		equal(t, "requests", len(kept.take())+len(dropped.take()), 0)
		equal(t, "findings", r.findings(), []string{"destination_restored", "destination_restored"})
		equal(t, "stopped", must(r.Summary(t.Context()))(t).Stopped, 2)

		r.change("kept", forward.Change{Paused: new(false)})
		r.round()
		got := kept.take()
		equal(t, "requests after resuming", int64(len(got)), r.size())
		equal(t, "the event with the lost one's number", got[3].Get("type").Str, "lethe.recovered")
		lacks(t, got[3].header.Get("webhook-id"), lost.header.Get("webhook-id"))
		equal(t, "the other's", dropped.seqs(), nil)
	})
}

func TestSendingGoesOnUnderNewKeys(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	secret := r.create(h.spec("siem"))
	options := r.options()
	options.MasterKey = masterkey.File(filepath.Join(t.TempDir(), "next.key"))
	must(r.store.RotateMasterKey(t.Context(), lethe.RotateOptions{To: options.MasterKey}))(t)
	must(r.log.ChangeSigningKey(t.Context()))(t)
	check(t, r.store.Close())
	r = r.openWith(options)
	r.round()
	got := h.take()
	equal(t, "requests", int64(len(got)), r.size())
	check(t, verify(secret, got[0]))
}

func TestADestroyedLogsDestinationIsNotItsSuccessors(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		r.create(h.personal("siem"))
		must(r.store.DestroyLog(t.Context(), "default"))(t)
		r.log = must(r.store.CreateLog(t.Context(), "default"))(t)
		r.fill(2)
		r.round()
		equal(t, "sent", h.seqs(), nil)
		r.create(h.spec("siem"))
		equal(t, "rows", r.count("lethe_destinations"), 2)

		s := must(server.New(r.store, server.Options{}))(t)
		s.Round(t.Context())
		equal(t, "rows after a sweep", fmt.Sprint(r.count("lethe_destinations"), r.get("siem").Personal), "1 false")
	})
}
