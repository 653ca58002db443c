package main

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/admission"
	"github.com/lethe/lethe/delivery"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/cli/owner"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (i *install) expectKey(r received, works bool) {
	i.t.Helper()
	found, err := i.accounts.Authenticate(i.t.Context(), r.secret)
	if (err == nil) != works || works && (found.ID != r.ID || found.Role != account.Admin || !found.AllLogs) {
		i.t.Fatalf("the key of %s gave %+v and %v", r.Mutation, found, err)
	}
}

func (i *install) fails(cause error) func(delivery.Delivery, error) {
	return func(_ delivery.Delivery, err error) {
		i.t.Helper()
		if !errors.Is(err, cause) {
			i.t.Fatalf("got %v, want %v", err, cause)
		}
	}
}

func TestARecoveryReplacesTheKeyAndIsOpenUntilItIsAcknowledged(t *testing.T) {
	eachInstall(t, func(t *testing.T, i *install) {
		i.fails(owner.ErrNotProvisioned)(i.challenge("early"))
		first := i.receive(i.provision("install", 0))
		i.expectKey(first, true)
		i.fails(owner.ErrProvisioned)(i.provision("again", 0))

		stale := i.receive(i.challenge("stale"))
		i.wait(owner.DefaultCodeLifetime)
		code, spare := i.receive(i.challenge("code")), i.receive(i.challenge("spare"))
		for _, bad := range []string{stale.secret, first.secret, strings.TrimSuffix(code.secret, "code") + "spare", code.secret + "x"} {
			i.fails(owner.ErrBadCode)(i.claim("recovery", bad))
		}
		i.expectKey(first, true)

		second := i.read(i.claim("recovery", code.secret))
		i.expectKey(first, false)
		i.expectKey(second, true)
		i.fails(delivery.ErrConflict)(i.claim("recovery", spare.secret))
		i.fails(owner.ErrRecoveryOpen)(i.claim("other", spare.secret))
		i.receive(i.claim("recovery", code.secret))
		i.fails(owner.ErrBadCode)(i.claim("other", code.secret))

		// A recovery whose file is lost gives way once its key is revoked, or deleted.
		lost := i.read(i.claim("lost", spare.secret))
		testkit.Check(t, os.Remove(lost.File))
		i.fails(delivery.ErrLost)(i.claim("lost", spare.secret))
		_, err := i.accounts.Delete(t.Context(), i.log, lost.ID)
		testkit.Check(t, err)
		last := i.receive(i.claim("last", i.receive(i.challenge("last-code")).secret))
		i.expectKey(second, false)
		i.expectKey(last, true)

		testkit.Check(t, os.Remove(i.dir)) // no refusal left a file
		dump := testdb.Dump(t, i.database)
		for _, r := range []received{first, stale, code, second, last} {
			if bytes.Contains(dump, []byte(r.secret)) {
				t.Errorf("the database holds the secret of %s", r.Mutation)
			}
		}
	})
}

func TestASpentBudgetChangesNothingAndTheRetryHasTheSameKey(t *testing.T) {
	eachInstall(t, func(t *testing.T, i *install) {
		var err error
		i.accounts, err = account.New(i.store, account.Options{PerHour: 1})
		testkit.Check(t, err)
		first := i.receive(i.provision("install", 0))
		i.wait(50 * time.Minute)
		code := i.receive(i.challenge("code"))
		_, err = i.claim("recovery", code.secret)
		if _, refused := errors.AsType[*admission.RefusedError](err); !refused {
			t.Fatalf("got %v", err)
		}
		i.expectKey(first, true)
		i.wait(11 * time.Minute)
		i.random = nil
		i.expectKey(i.receive(i.claim("recovery", code.secret)), true)
	})
}

func TestWhenChallengesAndCredentialsAreDead(t *testing.T) {
	eachInstall(t, func(t *testing.T, i *install) {
		first := i.receive(i.provision("install", 0))
		unused, code := i.receive(i.challenge("unused")), i.receive(i.challenge("code"))
		i.expect(code, gc.Alive)
		i.wait(time.Minute)
		second := i.read(i.claim("recovery", code.secret))
		i.expectWait(code, i.now.Add(30*day))

		i.wait(100 * day)
		i.expect(unused, gc.Collected)
		i.expect(first, gc.Alive) // its latest version works
		i.revoke(second)
		i.wait(100 * day)
		i.expect(first, gc.Alive) // the recovery is open
		second = i.receive(i.claim("recovery", code.secret))
		i.expectWait(first, i.now.Add(30*day))

		i.exec(`DELETE FROM lethe_accounts`) // as a sweep would
		i.wait(31 * day)
		for _, r := range []received{first, code, second} {
			i.expect(r, gc.Collected)
		}
		i.random = nil
		if i.done(i.provision("install", 0)) != first.Delivery || i.done(i.challenge("code")) != code.Delivery || i.done(i.claim("recovery", code.secret)) != second.Delivery {
			t.Fatal("a retry after the collection gave another answer")
		}
		testkit.Check(t, os.Remove(i.dir)) // it is empty
	})
}

func TestTheEndOfACredentialOutlastsItsAccount(t *testing.T) {
	eachInstall(t, func(t *testing.T, i *install) {
		expiring := i.receive(i.provision("install", 50*day))
		i.wait(49 * day)
		i.expect(expiring, gc.Alive)
		i.wait(2 * day)
		i.exec(`DELETE FROM lethe_accounts`)
		i.expect(expiring, gc.Collected)

		revoked := i.receive(i.claim("revoked", i.receive(i.challenge("code-1")).secret))
		i.wait(100 * day)
		i.revoke(revoked)
		i.exec(`DELETE FROM lethe_accounts`)
		i.expectWait(revoked, i.now.Add(30*day))

		// The time of a deletion is the database's own.
		deleted := i.receive(i.claim("deleted", i.receive(i.challenge("code-2")).secret))
		_, err := i.accounts.Delete(t.Context(), i.log, deleted.ID)
		testkit.Check(t, err)
		i.now = time.Now().Add(29 * day)
		i.expect(deleted, gc.Waiting)
		i.wait(2 * day)
		i.expect(deleted, gc.Collected)

		for _, table := range []string{"lethe_delivery_sources", "lethe_delivery_tombstones"} {
			statements := []string{`DELETE FROM ` + table, `UPDATE ` + table + ` SET kind = ''`, `REPLACE INTO ` + table + ` SELECT * FROM ` + table}
			if testdb.IsPostgres(i.database) {
				statements[2] = `TRUNCATE ` + table
			}
			for _, statement := range statements {
				if _, err := i.db.Exec(statement); err == nil || !strings.Contains(err.Error(), "cannot be changed") {
					t.Errorf("%s gave %v", statement, err)
				}
			}
		}
	})
}
