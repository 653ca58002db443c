package account_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (p *process) wantBad(why, key string) {
	p.t.Helper()
	if got, err := p.Authenticate(p.t.Context(), key); !errors.Is(err, account.ErrBadKey) {
		p.t.Errorf("%s: got %+v, %v", why, got, err)
	}
}

func TestOnlyTheWholeKeyAuthenticates(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		made, key := p.create(writer)
		other, _ := p.create(writer)
		p = p.restart()
		if got, err := p.Authenticate(t.Context(), key); err != nil || got != made {
			t.Fatalf("got %+v, %v, want %+v", got, err, made)
		}
		for i := range key {
			p.wantBad("a changed letter", key[:i]+string(key[i]^1)+key[i+1:])
			p.wantBad("a part", key[:i])
		}
		p.wantBad("a longer one", key+"A")
		p.wantBad("another account's id", strings.Replace(key, made.ID, other.ID, 1))
		if dump := testdb.Dump(t, p.database); !bytes.Contains(dump, []byte(made.ID)) || bytes.Contains(dump, []byte(key[len(key)-16:])) {
			t.Error("the database should hold the id, and not the secret")
		}
	})
}

func TestChangingARowWidensNothing(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		for _, change := range []string{"role = 'admin'", "log = 'lethe'", "expires_at = 0", "name = 'another'"} {
			made, key := p.create(account.Spec{Name: "audit", Role: account.Reader, ExpiresAt: p.store.Now().Add(time.Hour)})
			p.exec("UPDATE lethe_accounts SET "+change+" WHERE id = $1", made.ID)
			p.wantBad(change, key)
		}
		made, key := p.create(writer)
		for range 2 {
			_, err := p.Revoke(t.Context(), p.log, strings.ToLower(made.ID))
			testkit.Check(t, err)
		}
		p.wantRows("lethe_events WHERE record LIKE '%lethe.account.revoked%'", 1)
		p.exec("UPDATE lethe_accounts SET revoked_at = 0")
		p.wantBad("a revocation taken back", key)
	})
}

func TestExistCountsOnlyGoodKeys(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		p.create(account.Spec{Name: "brief", Role: account.Admin, ExpiresAt: p.store.Now().Add(time.Hour)})
		for _, want := range []bool{true, false} {
			if got, err := p.Exist(t.Context()); got != want || err != nil {
				t.Errorf("got %v, %v, want %v", got, err, want)
			}
			p.advance(time.Hour)
		}
	})
}

func TestARefusedAccountLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		for _, spec := range []account.Spec{
			{Name: " ", Role: account.Writer}, {Name: strings.Repeat("a", 129), Role: account.Writer}, {Name: "a\nb", Role: account.Writer},
			{Name: "a\xff", Role: account.Writer}, {Name: "ana@example.org", Role: account.Writer}, {Name: "a"}, {Name: "a", Role: "Admin"},
			{Name: "a", Role: account.Admin, AllLogs: true}, {Name: "a", Role: account.Writer, ExpiresAt: p.store.Now()},
			{Name: "a", Role: account.Writer, ExpiresAt: p.store.Now().AddDate(300_000, 0, 0)},
		} {
			if _, _, err := p.Create(t.Context(), p.log, spec); !errors.Is(err, lethe.ErrInvalid) {
				t.Errorf("%+v: got %v", spec, err)
			}
		}
		for _, table := range []string{"lethe_accounts", "lethe_admissions", "lethe_events"} {
			p.wantRows(table, 0)
		}
	})
}
