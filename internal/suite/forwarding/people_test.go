package forwarding

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/forward"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (r *replica) erase(person lethe.Party) {
	r.t.Helper()
	testkit.Must(r.log.Erase(r.t.Context(), lethe.Who{Names: []string{person.Email}}, "asked by letter"))(r.t)
}

func TestPeopleGoOutAsPseudonymsAndSoDoErasures(t *testing.T) {
	r, h := onPostgres(t), newHook(t)
	_, _, err := r.Create(lethe.WithCaller(t.Context(), ben), r.log, h.spec("siem"))
	testkit.Check(t, err)
	r.append(lethe.Event{Action: "doc.shared", Actor: &ana, Context: []byte(`{"ip":"203.0.113.77"}`), Data: []byte(`{"with":"ben.okafor@example.org"}`)})
	r.round()
	r.erase(ana)
	r.round()
	got := h.take()
	testkit.Equal(t, "requests", len(got), 3)
	for _, one := range got {
		testkit.Lacks(t, one.body, "quist", "Quist", "kafor", "203.0.113.77", "letter")
	}
	subject := got[1].Get("data.actor.subject").Str
	testkit.Equal(t, "the length of a pseudonym", len(subject), 26)
	testkit.Equal(t, "the erasure", got[2].Get("[type,data.targets.0.subject]").Raw, `["lethe.erased","`+subject+`"]`)
	testkit.Equal(t, "records of a disclosure", len(r.search("action:lethe.destination.disclosed")), 0)
}

func TestPersonalValuesAreRecordedWithoutALoop(t *testing.T) {
	r, first, second := onPostgres(t), newHook(t), newHook(t)
	r.create(first.personal("first"))
	r.create(second.personal("second"))
	id := r.get("first").ID
	first.on(func(_ http.ResponseWriter, got request) {
		if got.Get("data.actor.email").Exists() && len(r.search("action:lethe.destination.disclosed target:"+id)) == 0 {
			t.Error("a personal value went out before its record")
		}
	})
	r.fill(2)
	r.round()
	testkit.Contains(t, first.take()[2].body, ana.Email, ana.Name)
	r.fill(1)
	for range 3 {
		r.round()
		r.advance(2 * time.Hour)
	}
	records := r.search("action:lethe.destination.disclosed")
	testkit.Equal(t, "records, one for each destination", len(records), 2)
	testkit.Equal(t, "a record", records[0].Get("[actor.type,data.first]").Raw, `["destination",3]`)
	testkit.Equal(t, "the summary", testkit.Must(r.Summary(t.Context()))(t), forward.Summary{})
	r.fill(1)
	r.round()
	testkit.Equal(t, "records an hour later", len(r.search("action:lethe.destination.disclosed")), 4)
}

func TestAnErasureReachesEventsThatWait(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		r.create(h.personal("siem"))
		r.fill(3)
		arrived, letGo := h.hangAt(t, 2)
		wait := meanwhile(r.round)
		<-arrived
		testkit.Contains(t, h.take()[1].body, ana.Email)
		r.erase(ana)
		letGo()
		wait()
		got := h.take()
		testkit.Equal(t, "requests after the erasure", len(got), 2)
		for _, one := range got {
			testkit.Equal(t, "the actor", one.Get("data.actor.email").Str, lethe.Redacted)
		}
	})
}

func TestAnErasureReachesABatchThatIsAlreadyRead(t *testing.T) {
	s, h := newSite(t, testdb.Postgres(t)), newHook(t)
	var r *replica
	options := s.options()
	options.Listeners = []lethe.Listener{{Action: "lethe.destination.disclosed", Notify: func(context.Context, lethe.StoredEvent) { r.erase(ana) }}}
	r = s.openWith(options)
	h.collector(http.StatusOK, 0)
	r.create(forward.Spec{Name: "splunk", Kind: forward.Splunk, URL: h.URL, Secret: "token", Personal: true})
	r.fill(3)
	r.round()
	r.round()
	got := h.take()
	testkit.Equal(t, "requests", len(got), 1)
	testkit.Lacks(t, got[0].body, ana.Email)
	testkit.Contains(t, got[0].body, lethe.Redacted, "lethe.erased")
}

func TestSecretsAreWrappedAndSettingsCannotBeForged(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		h := newHook(t)
		secret := r.create(h.spec("siem"))
		r.fill(1)
		stored := string(testdb.Dump(t, r.database))
		for _, event := range r.search("") {
			stored += event.Raw
		}
		testkit.Lacks(t, stored, secret[len("whsec_"):], pathSecret)

		r.exec(`UPDATE lethe_destinations SET settings = '{"personal":true}'`)
		r.round()
		testkit.Equal(t, "sent", h.seqs(), nil)
		testkit.Contains(t, r.get("siem").LastFailure, "not as they were saved")
		_, _, err := r.Change(t.Context(), r.log, "siem", forward.Change{Paused: new(false)})
		testkit.Fails(t, err, lethe.ErrDamaged)
		testkit.Must(r.Delete(t.Context(), r.log, "siem"))(t)
	})
}
