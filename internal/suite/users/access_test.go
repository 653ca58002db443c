package users

import (
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

const benClaims = `{"sub":"sub-okafor","email":"ben.okafor@example.org","email_verified":true}`

func (r *replica) group(name string, role account.Role, members ...string) string {
	r.t.Helper()
	change := directory.GroupChange{Name: &name, Role: &role}
	change.Add(members...)
	return testkit.Must(r.users.CreateGroup(r.t.Context(), change))(r.t).ID
}

// faults is what Verify finds, a line each.
func (r *replica) faults() string {
	r.t.Helper()
	var lines []string
	for _, fault := range testkit.Must(r.log.Verify(r.t.Context(), lethe.VerifyOptions{}))(r.t).Faults {
		lines = append(lines, fault.Problem)
	}
	return strings.Join(lines, "\n")
}

func (r *replica) findsFault(part string) {
	r.t.Helper()
	if faults := r.faults(); !strings.Contains(faults, part) {
		r.t.Errorf("verify found %q, want a fault about %s", faults, part)
	}
}

func TestAnAddressThatSCIMChangedFindsNobody(t *testing.T) {
	r := onPostgres(t)
	admin, scim, id := r.as(account.Admin), r.provider("okta"), r.create(directory.Profile{Email: ana.Email}).ID
	r.addProvider(admin, `"trusted_domains":["example.org"],"create_users":true`)
	r.group("Admins", account.Admin, id)
	resource := func(login, email string) string {
		return `{"userName":"` + login + `","emails":[{"value":"` + email + `"}]}`
	}
	scim.want(201, "POST Users", resource(ben.Email, ana.Email))
	r.appends(func() { r.signIn(403, benClaims) })
	scim.ok("PUT Users/"+id, resource(ana.Login, ben.Email))
	r.appends(func() { r.signIn(403, benClaims) })
	admin.ok("PATCH users/"+id, `{"name":"Ana Quist"}`)
	r.signIn(403, benClaims)

	// Her old address may be someone else's by now.
	scim.ok("PUT Users/"+id, resource(ana.Login, ana.Email))
	r.signIn(403, anaClaims)
	confirm := func() { r.update(id, directory.UserChange{Email: &ana.Email}) }
	r.appends(confirm, "user_changed")
	r.appends(confirm)
	scim.ok("PUT Users/"+id, resource("another", strings.ToUpper(ana.Email)))
	testkit.Equal(t, "her role", r.signIn(200, anaClaims).Get("role").Str, "admin")

	made := scim.want(201, "POST Users", resource(ben.Login, ben.Email)).id()
	testkit.Equal(t, "the user whom SCIM made", r.signIn(200, benClaims).Get("user").Str, made)
}

func TestAForgedRowGivesNoRole(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		admin, her, him := r.as(account.Admin), r.create(ana).ID, r.create(ben).ID
		r.addProvider(admin, `"trusted_domains":["example.org"],"default_role":"reader"`)
		admins, staff := r.group("Admins", account.Admin, her), r.group("Staff", "", him)
		signedIn := r.with(r.signIn(200, benClaims).Get("token").Str)
		testkit.Equal(t, "faults", r.faults(), "")
		for _, forgery := range []struct {
			table, change string
			try           func()
		}{
			{"providers", `settings = replace(settings, '"reader"', '"admin"')`, func() {
				testkit.Fails(t, errorOf(r.users.Provider(t.Context(), "okta")), lethe.ErrDamaged)
				_, _, err := r.users.SignIn(t.Context(), directory.Identity{Provider: "okta", Issuer: issuer, OutsideID: "sub-okafor"})
				testkit.Fails(t, err, lethe.ErrDamaged)
			}},
			{"providers", `settings = replace(settings, '"issuer":"', '"issuer":"x')`, func() {
				testkit.Fails(t, errorOf(r.users.ClientSecret(t.Context(), "okta")), lethe.ErrDamaged)
			}},
			{"groups", `role = 'admin'`, func() {
				signedIn.want(500, "GET providers")
				admin.want(500, "PATCH groups/"+staff, `{"name":"All staff"}`)
			}},
			{"members", `group_id = '` + admins + `'`, func() { signedIn.want(500, "GET providers") }},
			{"links", `user_id = '` + her + `'`, func() { r.signIn(500, benClaims) }},
			{"users", `email_key = 'cy@example.org' WHERE id = '` + her + `'`, func() {
				r.signIn(403, `{"sub":"cy","email":"cy@example.org","email_verified":true}`)
			}},
		} {
			r.exec(`UPDATE lethe_directory_` + forgery.table + ` SET ` + forgery.change)
			forgery.try()
			r.findsFault("lethe_directory_" + forgery.table)
			testkit.Must(r.log.Rebuild(t.Context(), lethe.RebuildOptions{}))(t)
		}
		signedIn.want(403, "GET providers")
		testkit.Equal(t, "faults after a rebuild", r.faults(), "")

		testkit.Check(t, r.log.SetRetention(t.Context(), lethe.Retention{Keep: 30 * lethe.Day}))
		r.advance(100 * day)
		testkit.Must(r.log.Prune(t.Context(), lethe.PruneOptions{}))(t)
		testkit.Equal(t, "pruned", testkit.Must(r.log.Info(t.Context()))(t).Pruned > 0, true)
		testkit.Must(r.users.DeleteUser(t.Context(), him, ""))(t)
		testkit.Equal(t, "faults with a snapshot", r.faults(), "")
		testkit.Must(r.log.Rebuild(t.Context(), lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "her role, from the snapshot", r.signIn(200, anaClaims).Get("role").Str, "admin")
	})
}

func TestVerifyFindsARowThatWasPutBack(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, id := t.Context(), r.create(ana).ID
		r.update(id, directory.UserChange{Active: new(false)})
		r.exec(`UPDATE lethe_directory_users SET state = 'active'`)
		r.findsFault("lethe_directory_users")
		reading := r.open(func(o *lethe.Options) { o.ReadOnly = true })
		reading.findsFault("lethe_directory_users")
		testkit.Must(r.log.Rebuild(ctx, lethe.RebuildOptions{}))(t)
		testkit.Must(r.users.DeleteUser(ctx, id, ""))(t)

		accounts := testkit.Must(account.New(r.store, account.Options{}))(t)
		for _, end := range []func(id string) error{
			func(id string) error { return errorOf(accounts.Revoke(ctx, r.log, id)) },
			func(id string) error { return errorOf(accounts.Delete(ctx, r.log, id)) },
		} {
			id := testkit.Must(accounts.Authenticate(ctx, r.as(account.Admin).key))(t).ID
			r.exec(`CREATE TABLE kept AS SELECT * FROM lethe_accounts`)
			testkit.Check(t, end(id))
			testkit.Equal(t, "faults", r.faults(), "")
			r.exec(`DELETE FROM lethe_accounts; INSERT INTO lethe_accounts SELECT * FROM kept; DROP TABLE kept`)
			r.findsFault(id)
			testkit.Check(t, end(id))
		}

		r.exec(`DELETE FROM lethe_cursors`)
		r.findsFault("lethe_directory_users")
	})
}
