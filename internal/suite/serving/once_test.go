package serving

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

const billing = `{"name":"billing","role":"writer"}`

func eachPair(t *testing.T, run func(t *testing.T, a, b *replica)) {
	eachSite(t, func(t *testing.T, s *site) { run(t, s.serve(server.Options{}), s.serve(server.Options{})) })
}

func TestARepeatGetsTheFirstAnswer(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		doomed := a.as(account.Writer)
		for _, c := range []struct{ route, body, other string }{
			{"POST events", anaEvent, benEvent},
			{"PATCH retention", `{"keep":"90d"}`, `{"keep":"91d"}`},
			{"POST erasures", eraseAna, `{"alias":"ana@example.org"}`},
			{"POST prune", `{}`, `{"dry_run":true}`},
			{"POST /v1/logs", `{"name":"one"}`, `{"name":"two"}`},
			{"POST repair", "", ""},
			{"POST rebuild", "", `{"from_archive":true}`},
			{"POST accounts/" + doomed.id + "/revoke", "", ""},
			{"DELETE accounts/" + doomed.id, "", ""},
		} {
			caller := a.once(c.route)
			first := caller.call(c.route, c.body)
			a.ok("POST events", benEvent) // the same answer must not come about by chance
			a.advance(time.Minute)
			before := a.size()
			again := caller.at(b.client).want(first.status, c.route, c.body)
			testkit.Equal(t, c.route, []string{again.body, again.header.Get("Idempotent-Replayed"), first.header.Get("Idempotent-Replayed")}, []string{first.body, "true", ""})
			if c.other != "" {
				caller.refused(422, "idempotency_key_reused", c.route, c.other)
			}
			testkit.Equal(t, "events after "+c.route, a.size(), before)
		}
		// The same key and the same id, but another request.
		a.once("POST accounts/"+doomed.id+"/revoke").refused(422, "idempotency_key_reused", "DELETE accounts/"+doomed.id)
		a.once(strings.Repeat("k", 256)).refused(400, "invalid", "POST events", benEvent)
	})
}

func TestAnAnswerLastsADayForOneCaller(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		caller, other := r.once("k"), r.as(account.Writer).once("k")
		lastSeq := func(c client, event string) int64 { return c.ok("POST events", event).get("last_seq").Int() }
		caller.refused(400, "invalid", "POST events", "{}")
		testkit.Equal(t, "after a refusal, which is not kept", lastSeq(caller, anaEvent), 2)
		testkit.Equal(t, "another caller's", lastSeq(other, anaEvent), 3)
		r.advance(day - time.Second)
		testkit.Equal(t, "within the day", lastSeq(caller, anaEvent), 2)
		r.advance(time.Second)
		testkit.Equal(t, "after the day", lastSeq(caller, benEvent), 4)
		testkit.Equal(t, "and again", lastSeq(caller, benEvent), 4)
	})
}

func TestRepeatsAtOnceWriteOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		for _, c := range []struct {
			route, body string
			status      int
		}{{"POST events", anaEvent, 200}, {"POST accounts", billing, 201}, {"POST erasures", eraseAna, 200}} {
			before, keys := a.size(), 0
			answers := atOnce(t, 12, func(i int) (answer, error) {
				return a.once(c.route).at([]client{a.client, b.client}[i%2]).try(c.route, c.body)
			})
			for _, got := range answers {
				const identity = "[appended,last_seq,id,seq]"
				testkit.Equal(t, c.route, []any{got.status, got.get(identity).Raw}, []any{c.status, answers[0].get(identity).Raw})
				if got.get("key").Exists() {
					keys++
				}
			}
			testkit.Equal(t, "new events", a.size()-before, 1)
			testkit.Equal(t, "one key is shown for an account", keys == 1, c.status == 201)
			testkit.Equal(t, "no more than one", keys <= 1, true)
		}
		// Requests with keys of their own share commits, which a repeat must not spoil.
		before := a.size()
		for _, got := range atOnce(t, 32, func(i int) (answer, error) { return a.once(string(rune('a'+i/2))).try("POST events", benEvent) }) {
			testkit.Equal(t, got.body, got.get("appended").Int(), 1)
		}
		testkit.Equal(t, "new events", a.size()-before, 16)
	})
}

func TestAnswersHoldNoSecretAndNothingPersonal(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.once("for ana@example.org").ok("POST events", anaEvent)
		first := r.once("account").want(201, "POST accounts", billing)
		again := r.once("account").want(201, "POST accounts", billing)
		testkit.Equal(t, "the repeat", again.get("{id,key}").Raw, first.get("{id}").Raw)
		key := first.get("key").Str
		r.withKey(key).ok("POST events", benEvent)
		r.once("erasure").ok("POST erasures", `{"alias":"ana@example.org","reason":"Ana Quist asked"}`)

		testkit.Equal(t, "answers", r.text(`SELECT count(*) FROM lethe_answers`), "3")
		digest := func(text string) string { sum := sha256.Sum256([]byte(text)); return string(sum[:]) }
		secrets := []string{key[len(key)-32:], r.key[len(r.key)-32:], digest(key), digest(anaEvent), digest("for ana@example.org")}
		dump := string(testdb.Dump(t, r.database))
		testkit.Contains(t, dump, `"last_seq":1`)
		testkit.Lacks(t, dump+r.logged.String(), append(secrets, personal...)...)
	})
}
