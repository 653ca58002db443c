package account_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/server"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

const day = 24 * time.Hour

func (s *site) options() lethe.Options {
	return account.With(lethe.Options{Dir: s.dir, Database: s.database, Now: func() time.Time { return time.UnixMicro(s.micros.Load()) }})
}

// wantFindings compares the severities and codes of those about accounts, and of any that is critical.
func (p *process) wantFindings(when, want string) {
	p.t.Helper()
	var found []string
	for _, f := range testkit.Must(p.log.Doctor(p.t.Context(), lethe.DoctorOptions{}))(p.t).Findings {
		if strings.HasPrefix(f.Code, "account_") || f.Severity == lethe.SeverityCritical {
			found = append(found, string(f.Severity)+" "+f.Code)
		}
	}
	testkit.Equal(p.t, "the findings "+when, strings.Join(found, ", "), want)
}

func (p *process) repair() {
	p.t.Helper()
	health := testkit.Must(p.log.Doctor(p.t.Context(), lethe.DoctorOptions{Repair: true}))(p.t)
	testkit.Equal(p.t, "a repair passes, and says what it did", health.OK && len(health.Repaired) == 1, true)
	p.wantFindings("after a repair", "")
}

func (p *process) revoke(id string) { testkit.Must(p.Revoke(p.t.Context(), p.log, id))(p.t) }

// prune moves the events so far to the archive, where those of the last call expire.
func (p *process) prune() lethe.LogInfo {
	ctx := p.t.Context()
	testkit.Check(p.t, p.log.SetRetention(ctx, lethe.Retention{Keep: lethe.Day, ArchiveKeep: 3 * lethe.Day}))
	p.advance(2 * day)
	testkit.Must(p.log.Append(ctx, lethe.Event{Action: "day.began"}))(p.t)
	testkit.Must(p.log.Checkpoint(ctx))(p.t)
	testkit.Must(p.log.Prune(ctx, lethe.PruneOptions{}))(p.t)
	return testkit.Must(p.log.Info(ctx))(p.t)
}

func TestTheDoctorFindsAndDeletesAChangedAccount(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		const changed, missing = "critical account_changed", "critical account_missing"
		_, key := p.create(writer)
		for change, want := range map[string]string{
			"name = 'another'": changed, "role = 'admin'": changed, "log = 'nowhere'": changed, "verifier = mac": changed,
			"created_at = 1": changed, "expires_at = 1": changed, "revoked_at = 1": changed, "mac = access_mac": changed,
			"id = 'ana@example.org'": changed + ", " + missing, "": missing,
		} {
			for _, isRevoked := range []bool{false, true} {
				made, _ := p.create(writer)
				if isRevoked {
					p.revoke(made.ID)
				}
				statement := "UPDATE lethe_accounts SET " + change
				if change == "" {
					statement = "DELETE FROM lethe_accounts"
				}
				p.exec(statement+" WHERE id = $1", made.ID)
				p.wantFindings("after "+statement, want)
				p.repair()
			}
		}
		made, _ := p.create(writer)
		p.exec(`UPDATE lethe_accounts SET name = 'another' WHERE id = $1`, made.ID)
		p.revoke(made.ID)
		p.wantFindings("after a changed account is revoked", changed)
		p.repair()
		p.exec(`INSERT INTO lethe_accounts SELECT '01ARZ3NDEKTSV4RRFFQ69G5FAV', log, name, role, verifier, created_at, expires_at, revoked_at, mac, access_mac FROM lethe_accounts`)
		p.wantFindings("after a row is copied", changed)
		p.repair()
		p.wantRows("lethe_accounts", 1)
		p.wantRows("lethe_events WHERE record LIKE '%ana@example%'", 0)
		testkit.Must(p.Authenticate(t.Context(), key))(t)

		testkit.Equal(t, "pruned", p.prune().Pruned > 0, true)
		p.exec(`DELETE FROM lethe_accounts`)
		p.wantFindings("after the row of a pruned event is deleted", missing)
	})
}

func TestHonestUpkeepRaisesNoAlarmAboutAccounts(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		ctx := t.Context()
		p.create(writer)
		p.create(account.Spec{Name: "brief", Role: account.Reader, ExpiresAt: p.store.Now().Add(time.Hour)})
		revoked, _ := p.create(writer)
		p.revoke(revoked.ID)
		p.cycle(1)
		sweeper := testkit.Must(server.New(p.store, server.Options{}))(t)
		for days, rows := range []int{3, 3, 3, 1} {
			p.micros.Store(revoked.CreatedAt.Add(time.Duration(88+days) * day).Add(-time.Minute).UnixMicro())
			sweeper.Round(ctx)
			p.wantRows("lethe_accounts", rows)
			p.wantFindings(fmt.Sprint("after the sweep of day ", 88+days), "")
		}
		p.prune()
		p.wantFindings("after a prune", "")
		testkit.Equal(t, "expired", p.prune().Expired > 0, true)
		p.wantFindings("after an expiry", "")
		key := filepath.Join(t.TempDir(), "next.key")
		testkit.Must(p.store.RotateMasterKey(ctx, lethe.RotateOptions{To: masterkey.File(key), Location: key}))(t)
		p.wantFindings("after a rotation", "")

		own, other := p.log, testkit.Must(p.store.CreateLog(ctx, "other"))(t)
		p.log = other
		p.create(writer)
		testkit.Must(p.store.DestroyLog(ctx, "other"))(t)
		p.log = testkit.Must(p.store.CreateLog(ctx, "other"))(t)
		p.wantFindings("of a log with a destroyed one's name", "")
		p.log = own

		var changing sync.WaitGroup
		changing.Go(func() {
			for range 15 {
				made, _, err := p.Create(ctx, own, writer)
				for _, end := range []ending{p.Revoke, p.Delete} {
					if err == nil {
						_, err = end(ctx, own, made.ID)
					}
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
		defer changing.Wait()
		for range 15 {
			p.wantFindings("while accounts come and go", "")
		}
	})
}

type ending func(context.Context, *lethe.Log, string) (account.Account, error)

func TestARestoreRaisesNoAlarmAboutAccounts(t *testing.T) {
	each(t, func(t *testing.T, p *process) {
		ctx := t.Context()
		p.create(writer)
		revoked, key := p.create(writer)
		deleted, _ := p.create(writer)
		var backup bytes.Buffer
		testkit.Must(p.store.Backup(ctx, &backup, lethe.BackupOptions{}))(t)
		p.create(writer) // the recovery adopts its event
		p.prune()
		p.revoke(revoked.ID)
		testkit.Must(p.Delete(ctx, p.log, deleted.ID))(t)
		testkit.Check(t, p.store.Close())

		testkit.Must(lethe.Restore(ctx, p.options(), bytes.NewReader(backup.Bytes()), lethe.RestoreOptions{}))(t)
		p = p.open(account.Options{})
		p.wantBad("revoked again", key)
		p.wantFindings("after a restore", "warning account_lost")
		p.repair()
		p.exec(`UPDATE lethe_accounts SET revoked_at = revoked_at + 1 WHERE id = $1`, revoked.ID)
		p.wantFindings("after a change to a row that the recovery revoked", "critical account_changed")
		p.repair()
		for range 3 {
			p.prune()
			p.wantFindings("while the recovery's events expire", "")
		}
		p.wantRows("lethe_accounts", 2)
	})
}
