package users

import (
	"bytes"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// backUp returns what restores the store as it is now into a new database, and recovers.
func (r *replica) backUp() (restore func(...func(*lethe.Options)) *replica) {
	t := r.t
	var backup bytes.Buffer
	testkit.Must(r.store.Backup(t.Context(), &backup, lethe.BackupOptions{}))(t)
	return func(changes ...func(*lethe.Options)) *replica {
		restored := &site{t: t, dir: r.dir, database: testdb.SQLite(t), start: r.start}
		if testdb.IsPostgres(r.database) {
			restored.database = testdb.Postgres(t)
		}
		options := directory.With(lethe.Options{Dir: r.dir, Database: restored.database, Now: restored.now})
		for _, change := range changes {
			change(&options)
		}
		testkit.Equal(t, "restored", testkit.Must(lethe.Restore(t.Context(), options, bytes.NewReader(backup.Bytes()), lethe.RestoreOptions{}))(t).Done, true)
		return restored.open()
	}
}

func TestNoRestoreGivesAccessBack(t *testing.T) { each(t, noRestoreGivesAccessBack) }

func noRestoreGivesAccessBack(t *testing.T, r *replica) {
	ctx := t.Context()
	admin, scim := r.as(account.Admin), r.provider("hr")
	user := func(name string) string {
		id := r.create(directory.Profile{Email: name + "@example.org"}).ID
		r.provision(id, name)
		return id
	}
	disabled, off, rekeyed, moved := user("disabled"), user("off"), user("rekeyed"), user("moved")
	her := r.create(ana).ID
	r.addProvider(admin, `"trusted_domains":["example.org"],"default_role":"admin"`)
	r.signIn(200, anaClaims)
	scim.want(201, "POST Users", `{"userName":"`, ana.Email, `"}`)
	testkit.Check(t, r.users.SetProvider(ctx, directory.Provider{Name: "old", Issuer: issuer, ClientID: clientID}, "its secret"))
	left, lowered, deleted := r.group("Left", account.Admin, her, moved), r.group("Lowered", account.Admin, her), r.group("Deleted", account.Admin, her)
	restore := r.backUp()

	r.update(disabled, directory.UserChange{Active: new(false)})
	r.update(off, directory.UserChange{Provisioning: new(false)})
	r.update(rekeyed, directory.UserChange{SSHKeys: &[]string{}})
	r.update(moved, directory.UserChange{Email: new("elsewhere@example.org")})
	admin.ok("PATCH groups/"+left, `{"remove":["`, her, `"]}`)
	admin.ok("PATCH groups/"+lowered, `{"role":"reader"}`)
	testkit.Check(t, r.users.DeleteGroup(ctx, "", deleted))
	testkit.Check(t, r.users.RemoveLink(ctx, "hr", her))
	testkit.Check(t, r.users.RemoveProvider(ctx, "old"))
	r.addProvider(admin, `"trusted_domains":["example.org"]`)
	for _, event := range r.search("action:lethe.access.withdrawn", 0) {
		testkit.Equal(t, "a notice has sealed values", event.Unsealed, false)
		testkit.Lacks(t, string(event.JSON), "example.org", sshKey)
	}

	stillEnded := func() {
		t.Helper()
		states := map[string]directory.AccountState{}
		for _, account := range r.feed() {
			states[account.User] = account.State
		}
		testkit.Equal(t, "accounts", states, map[string]directory.AccountState{disabled: "absent", off: "absent", rekeyed: "absent", moved: "present"})
		testkit.Equal(t, "users", []any{r.user(disabled).State, r.user(off).Provisioning.On, len(r.user(rekeyed).Provisioning.SSHKeys)}, []any{directory.Disabled, false, 0})
		testkit.Fails(t, errorOf(r.users.Link(ctx, "hr", her)), directory.ErrNoUser)
		testkit.Fails(t, errorOf(r.users.Provider(ctx, "old")), directory.ErrNoProvider)
		testkit.Equal(t, "findings", r.findings(false), []string{"provider_suspended"})
		r.signIn(403, anaClaims)
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"]`)
		testkit.Equal(t, "her role", r.signIn(200, anaClaims).Get("role").Str, "reader")
		r.signIn(403, `{"sub":"its next owner","email":"moved@example.org","email_verified":true}`)
		testkit.Equal(t, "faults", r.faults(), "")
	}
	r = restore(withoutDirectory)
	var secret string
	for _, event := range r.search("action:directory.provider_set data.provider.name:old", 0) {
		secret = gjson.GetBytes(event.Data, "secret").Str
	}
	testkit.Fails(t, errorOf(r.log.ReadSecret(ctx, secret)), lethe.ErrKeyLost)
	stillEnded()
	r = restore()
	stillEnded()

	// What the backup has had, and has undone, is left alone.
	r.update(disabled, directory.UserChange{Active: new(true)})
	restore = r.backUp()
	r.update(moved, directory.UserChange{Active: new(false)})
	r = restore()
	testkit.Equal(t, "states", []any{r.user(disabled).State, r.user(moved).State}, []any{directory.Active, directory.Disabled})
}

func TestARestoreErasesNobodyWhoWasEnabledSince(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, policy := t.Context(), directory.Policy{EraseDisabledAfter: lethe.Day}
		testkit.Check(t, r.users.SetPolicy(ctx, policy))
		her := r.create(ana).ID
		r.update(her, directory.UserChange{Active: new(false)})
		restore := r.backUp()
		r.update(her, directory.UserChange{Active: new(true)})
		testkit.Must(r.log.Checkpoint(ctx))(t)
		r.start = r.start.Add(48 * time.Hour)

		r = restore()
		stateAfterUpkeep := func() directory.State {
			testkit.Must(directory.Upkeep(ctx, r.store))(t)
			return r.user(her).State
		}
		testkit.Equal(t, "after the recovery", stateAfterUpkeep(), directory.Disabled)
		testkit.Equal(t, "findings", r.findings(false), []string{"policy_suspended"})
		testkit.Check(t, r.users.SetPolicy(ctx, policy))
		testkit.Equal(t, "once the policy is set again", stateAfterUpkeep(), directory.Deleted)
	})
}
