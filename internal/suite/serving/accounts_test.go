package serving

import (
	"fmt"
	"testing"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAKeyEndsOnEveryReplicaAtOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b *replica) {
		revoked, deleted := a.newWriter().at(b.client), a.newWriter().at(b.client)
		made := a.want(201, "POST accounts", fmt.Sprintf(`{"name":"brief","role":"writer","expires_at":%q}`, start.Add(time.Hour).Format(time.RFC3339)))
		expiring := b.withKey(made.get("key").Str)
		a.advance(time.Hour - time.Second)
		for caller, end := range map[*client]func(){
			&revoked: func() { a.ok("POST accounts/" + revoked.id + "/revoke") },
			&deleted: func() { a.want(204, "DELETE accounts/"+deleted.id) },
		} {
			caller.ok("POST events", benEvent)
			end()
			caller.refused(401, "unauthorized", "POST events", benEvent)
		}
		expiring.ok("POST events", benEvent)
		a.advance(time.Second)
		expiring.refused(401, "unauthorized", "POST events", benEvent)

		listed := b.ok("GET accounts")
		testkit.Equal(t, "listed", listed.get("accounts.#").Int(), 2)
		testkit.Contains(t, listed.body, revoked.id, "revoked_at", "expires_at")
		testkit.Lacks(t, listed.body, deleted.id, a.id, "lethe_", "verifier")
	})
}

func TestASpentBudgetIs429(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		r := s.serve(server.Options{Accounts: account.Options{PerHour: 3}}) // its own key is the first
		r.advance(10 * time.Minute)
		r.want(204, "DELETE accounts/"+r.newWriter().id)
		r.once("k").want(201, "POST accounts", billing)
		r.once("k").want(201, "POST accounts", billing)
		before := r.size()
		for route, body := range map[string]string{"POST accounts": billing, "POST /v1/logs/lethe/accounts": `{"name":"a","role":"reader","all_logs":true}`} {
			testkit.Equal(t, "Retry-After", r.once("later").refused(429, "budget_spent", route, body).header.Get("Retry-After"), "3000")
		}
		testkit.Equal(t, "events", r.size(), before)
		r.advance(3000 * time.Second)
		r.once("later").want(201, "POST accounts", billing)
	})
}
