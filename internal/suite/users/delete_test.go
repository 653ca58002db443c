package users

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTeardownComesFirstOnEveryPath(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx := t.Context()
		for _, erase := range []func(id string) error{
			func(id string) error { return errorOf(r.users.DeleteUser(ctx, id, "")) },
			func(string) error { return errorOf(r.log.Erase(ctx, lethe.Who{Names: []string{ana.Email}}, "")) },
			func(string) error { return errorOf(r.log.Erase(ctx, lethe.Who{Names: []string{ana.Login}}, "")) },
		} {
			id := r.create(ana).ID
			r.appends(func() { r.provision(id, "quistlocal") }, "provisioning_set", "account_present")
			cursor := testkit.Must(r.users.Feed(ctx, "", 0))(t).Cursor
			// Nothing follows the erasure: the deletion schedules no sync.
			r.appends(func() { testkit.Check(t, erase(id)) }, "account_absent", "user_deleted", "lethe.erased")
			testkit.Equal(t, "the feed", testkit.Must(r.users.Feed(ctx, cursor, 0))(t).Accounts, []directory.Account{absent(id)})
			testkit.Equal(t, "provisioning", r.user(id).Provisioning.On, false)
		}
		r.forgot("quistlocal", sshKey)
		testkit.Equal(t, "findings", r.findings(false), nil)
	})
}

func TestAHoldEndsAccessAndKeepsTheName(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, id := t.Context(), r.create(ana).ID
		r.provision(id, "ana")
		hold := testkit.Must(r.log.PlaceHold(ctx, lethe.Who{Names: []string{id}}, "a lawsuit"))(t)
		held := testkit.Must(r.users.DeleteUser(ctx, id, ""))(t)
		user := r.user(id)
		testkit.Equal(t, "while held", []any{held.State, user.State, user.Profile, user.ErasedAt.IsZero()}, []any{lethe.ReceiptHeld, directory.Deleted, ana, true})
		testkit.Equal(t, "the feed", r.feed(), []directory.Account{absent(id)})
		r.appends(func() {
			testkit.Equal(t, "a second receipt", testkit.Must(r.users.DeleteUser(ctx, id, ""))(t), held)
			testkit.Fails(t, errorOf(r.users.UpdateUser(ctx, id, directory.UserChange{Provisioning: new(true)})), directory.ErrDeleted)
		})
		successor := r.create(directory.Profile{Email: ana.Email})

		r.appends(func() { testkit.Must(r.log.ReleaseHold(ctx, hold.ID))(t) }, "lethe.hold_released", "lethe.erased")
		r.forgot(ana.Name, ana.Login)
		testkit.Equal(t, "the address's next user", r.user(successor.ID), successor)
	})
}

func TestAnErasureWithoutTheTeardownStillEndsTheAccount(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx := t.Context()
		asked, lost, alsoLost := r.create(ana).ID, r.create(ben).ID, r.create(directory.Profile{Login: "third"}).ID
		r.provision(asked, "ana")
		r.provision(lost, "ben")
		r.provision(alsoLost, "third")
		receipt := testkit.Must(r.open(withoutDirectory).log.Erase(ctx, lethe.Who{Names: []string{ana.Email}}, ""))(t)
		testkit.Equal(t, "the receipt", receipt.State, lethe.ReceiptPending)
		testkit.Equal(t, "the state", r.user(asked).State, directory.Deleted)
		testkit.Equal(t, "findings", r.findings(true), nil)
		r.forgot(ana.Name)

		cursor := testkit.Must(r.users.Feed(ctx, "", 0))(t).Cursor
		r.exec(`DELETE FROM lethe_keys WHERE subject IN ($1, $2)`, lost, alsoLost)
		r = r.open()
		r.appends(func() { testkit.Must(r.log.AcknowledgeLoss(ctx, []string{lost, alsoLost}, ""))(t) }, "lethe.loss_acknowledged")
		testkit.Equal(t, "a page of one, of two accounts that ended together", len(testkit.Must(r.users.Feed(ctx, cursor, 1))(t).Accounts), 2)
		for _, wanted := range r.feed() {
			testkit.Equal(t, "an account", []any{wanted, r.user(wanted.User).State}, []any{absent(wanted.User), directory.Deleted})
		}
	})
}

func TestAUserWhoseKeyIsLostCanBeDeleted(t *testing.T) {
	r := onPostgres(t)
	id := r.create(ana).ID
	r.provision(id, "ana")
	r.exec(`DELETE FROM lethe_keys WHERE subject = $1`, id)
	r = r.open()
	testkit.Must(r.users.DeleteUser(t.Context(), id, ""))(t)
	testkit.Equal(t, "the feed", r.feed(), []directory.Account{absent(id)})
}

func TestNoRestoreGivesADeletedUserAnAccount(t *testing.T) {
	t.Parallel()
	for name, recoverer := range map[string]func(*lethe.Options){"with the teardown": withoutListeners, "without": withoutDirectory} {
		t.Run(name, func(t *testing.T) {
			ctx, r := t.Context(), newSite(t, testdb.SQLite(t)).open()
			erased, held := r.create(ana).ID, r.create(ben).ID
			r.provision(erased, "ana")
			r.provision(held, "ben")
			r.open(withoutListeners).provision(erased, "due")
			backup := filepath.Join(t.TempDir(), "backup.db")
			r.exec(`VACUUM INTO $1`, backup)
			testkit.Must(r.log.PlaceHold(ctx, lethe.Who{Names: []string{held}}, "a lawsuit"))(t)
			testkit.Must(r.users.DeleteUser(ctx, erased, ""))(t)
			testkit.Must(r.users.DeleteUser(ctx, held, ""))(t)

			restored := &site{t: t, dir: r.dir, database: backup, start: r.start}
			r = restored.open()
			testkit.Equal(t, "accounts in the restored table", r.count("lethe_directory_accounts"), 2)
			testkit.Fails(t, errorOf(r.users.Feed(ctx, "", 0)), lethe.ErrBehindArchive)
			testkit.Fails(t, errorOf(r.users.User(ctx, erased)), lethe.ErrBehindArchive)
			testkit.Fails(t, errorOf(directory.Upkeep(ctx, r.store)), lethe.ErrBehindArchive)

			testkit.Must(restored.open(recoverer).store.Recover(ctx, lethe.RecoverOptions{}))(t)
			for _, step := range []func() error{
				func() error { return nil },
				func() error { return errorOf(directory.Upkeep(ctx, r.store)) },
				func() error { return errorOf(r.log.Rebuild(ctx, lethe.RebuildOptions{FromArchive: true})) },
			} {
				testkit.Check(t, step())
				testkit.Equal(t, "the feed", r.feed(), []directory.Account{absent(erased), absent(held)})
				testkit.Equal(t, "states", []any{r.user(erased).State, r.user(held).State}, []any{directory.Deleted, directory.Deleted})
			}
			r.forgot(ana.Name)
		})
	}
}

// failKeys makes the destruction of any key fail, until mend is called.
func (r *replica) failKeys() (mend func()) {
	if !testdb.IsPostgres(r.database) {
		r.exec(`CREATE TRIGGER stuck BEFORE UPDATE ON lethe_keys BEGIN SELECT RAISE(ABORT, 'stuck'); END`)
		return func() { r.exec(`DROP TRIGGER stuck`) }
	}
	r.exec(`CREATE OR REPLACE FUNCTION stuck() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''stuck''; END'`)
	r.exec(`CREATE TRIGGER stuck BEFORE UPDATE ON lethe_keys EXECUTE FUNCTION stuck()`)
	return func() { r.exec(`DROP TRIGGER stuck ON lethe_keys`) }
}

func TestDeletionByTheAPIAndBySCIM(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		okta, other := r.provider("okta"), testkit.Must(r.store.CreateLog(t.Context(), "other"))(t)
		stranger := r.named("okta", account.SCIM, other).want(201, "POST /scim/v2/other/Users", anaBySCIM).id()
		for _, way := range []struct {
			path                   string
			right, wrong           client
			malformed, done, again int
		}{
			{"/v1/logs/default/users/", r.as(account.Privacy), okta, 400, 200, 200},
			{"/scim/v2/default/Users/", okta, r.as(account.Privacy), 404, 204, 404},
		} {
			id := okta.want(201, "POST Users", anaBySCIM).id()
			r.provision(id, "ana")
			before, feed, route, auditor := r.user(id), r.feed(), "DELETE "+way.path, r.as(account.Auditor)
			r.appends(func() {
				r.with("").want(401, route+id)
				way.wrong.want(403, route+id)
				auditor.want(403, route+id)
				testkit.Lacks(t, way.right.want(way.malformed, route+ana.Email).Raw, ana.Email)
				missing := way.right.want(404, route+nobody).Raw
				testkit.Equal(t, "another log's user", way.right.want(404, route+stranger).Raw, missing)
				testkit.Equal(t, "another log", way.right.want(404, strings.Replace(route, "default", "other", 1)+stranger).Raw, missing)

				mend := r.failKeys()
				way.right.want(503, route+id)
				mend()
			})
			testkit.Equal(t, "after a failed key step", []any{r.user(id), r.feed(), r.search("person:"+id, 0)[0].Erased}, []any{before, feed, false})
			okta.ok("GET Users/" + id)

			var first answer
			r.appends(func() { first = way.right.want(way.done, route+id) }, "account_absent", "user_deleted", "lethe.erased")
			r.appends(func() {
				if second := way.right.want(way.again, route+id); way.again == 200 {
					testkit.Equal(t, "the second receipt", second.Raw, first.Raw)
				}
				okta.want(404, "GET Users/"+id)
			})
			testkit.Equal(t, "the row", r.user(id).Email, lethe.Redacted)
		}
		testkit.Equal(t, "the other log's user", testkit.Must(directory.Of(other).User(t.Context(), stranger))(t).Name, ana.Name)
	})
}

func TestDisabledUsersAreErasedOnlyByPolicy(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		gone, back, admin := r.create(ana).ID, r.create(ben).ID, r.as(account.Admin)
		r.update(gone, directory.UserChange{Active: new(false)})
		r.update(back, directory.UserChange{Active: new(false)})
		r.advance(29 * day)
		r.appends(func() { r.server.Round(t.Context()) })
		admin.want(400, "PUT directory", `{"erase_disabled_after":"6m"}`)
		admin.want(400, "PUT directory", `{}`)
		admin.ok("PUT directory", `{"erase_disabled_after":"30d"}`)
		r.update(back, directory.UserChange{Active: new(true)})
		r.update(back, directory.UserChange{Active: new(false)})
		r.appends(func() { r.server.Round(t.Context()) })
		r.advance(day)
		r.appends(func() { r.server.Round(t.Context()) }, "user_deleted", "lethe.erased")
		testkit.Equal(t, "states", []any{r.user(gone).State, r.user(back).State}, []any{directory.Deleted, directory.Disabled})
		r.forgot(ana.Name)
	})
}

func TestAUserWhoIsEnabledDuringTheRoundIsNotErased(t *testing.T) {
	r := onPostgres(t)
	ids := []string{r.create(ana).ID, r.create(ben).ID}
	for _, id := range ids {
		r.update(id, directory.UserChange{Active: new(false)})
	}
	testkit.Check(t, r.users.SetPolicy(t.Context(), directory.Policy{EraseDisabledAfter: lethe.Day}))
	r.advance(day)
	// Both are chosen, and the first one's deletion is the moment at which the other is enabled.
	working := r.open(func(o *lethe.Options) {
		o.Listeners = append(o.Listeners, lethe.Listener{Action: "directory.user_deleted", Notify: func(context.Context, lethe.StoredEvent) {
			for _, id := range ids {
				if _, err := r.users.UpdateUser(t.Context(), id, directory.UserChange{Active: new(true)}); err != nil && !errors.Is(err, directory.ErrDeleted) {
					t.Error(err)
				}
			}
		}})
	})
	testkit.Equal(t, "deleted", testkit.Must(directory.Upkeep(t.Context(), working.store))(t), 1)
	testkit.Equal(t, "active", len(testkit.Must(r.users.Users(t.Context(), directory.Active, directory.Page{}))(t)), 1)
}
