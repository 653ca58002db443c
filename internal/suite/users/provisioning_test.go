package users

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

func TestTheFeedFollowsAUser(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		id, other, agent := r.create(ana).ID, r.create(ben).ID, r.as(account.Agent)
		sees := func(want string) {
			t.Helper()
			page := agent.ok("GET provisioning/feed?agent=host-1")
			testkit.Equal(t, "the feed", page.Get("accounts").Raw, strings.ReplaceAll(want, "ID", id))
			testkit.Equal(t, "behind", agent.ok("POST provisioning/acknowledgements", `{"agent":"host-1","cursor":`, page.Get("cursor").Raw, `}`).Get("behind").Int(), 0)
		}
		const there, gone = `[{"user":"ID","state":"present","name":"ana","ssh_keys":["` + sshKey + `"]}]`, `[{"user":"ID","state":"absent"}]`
		r.appends(func() { sees(`[]`) })
		r.provision(id, "ana")
		r.appends(func() { sees(there) }, "lethe.feed.read", "feed_acknowledged")
		r.appends(func() { sees(`[]`) })
		for _, step := range []struct {
			change directory.UserChange
			want   string
		}{
			{directory.UserChange{Active: new(false)}, gone},
			{directory.UserChange{AccountName: new("renamed")}, `[]`},
			{directory.UserChange{Active: new(true), AccountName: new("ana")}, there},
			{directory.UserChange{Provisioning: new(false)}, gone},
			{directory.UserChange{Provisioning: new(true)}, there},
		} {
			r.update(id, step.change)
			sees(step.want)
		}
		agent.want(400, "POST provisioning/acknowledgements", `{"agent":"host-1","cursor":"9999"}`)
		agent.want(400, "GET provisioning/feed?cursor=-1")

		r.appends(func() {
			testkit.Fails(t, errorOf(r.users.UpdateUser(t.Context(), other, directory.UserChange{Provisioning: new(true), AccountName: new("ana")})), directory.ErrTaken)
			for _, change := range []directory.UserChange{
				{Provisioning: new(true)}, {AccountName: new("../root")}, {SSHKeys: &[]string{"junk\n" + sshKey}},
				{SSHKeys: &[]string{`command="sh" ` + sshKey}}, {SSHKeys: &[]string{"ssh-ed25519 AAAA"}},
			} {
				testkit.Fails(t, errorOf(r.users.UpdateUser(t.Context(), other, change)), lethe.ErrInvalid)
			}
		})
		r.provision(other, "ben")
		testkit.Equal(t, "agents behind", r.as(account.Auditor).ok("GET provisioning/agents").Get("agents.#.behind").Raw, "[1]")
	})
}

// generator is the directory's listener, to be called out of turn.
func generator() lethe.Listener { return directory.With(lethe.Options{}).Listeners[0] }

func TestTheGeneratorRefusesADeletedUser(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		var late func()
		slow := r.open(func(o *lethe.Options) {
			o.Listeners = []lethe.Listener{{Action: generator().Action, Notify: func(ctx context.Context, event lethe.StoredEvent) {
				late = func() { generator().Notify(ctx, event) }
			}}}
		})
		id := slow.create(ana).ID
		slow.provision(id, "ana")
		testkit.Must(r.users.DeleteUser(t.Context(), id, ""))(t)
		r.appends(late)
		// Now no query would leave them out.
		r.exec(`UPDATE lethe_directory_users SET state = 'active', provisioning = 1, account_due = 1`)
		r.appends(func() {
			late()
			testkit.Must(directory.Upkeep(t.Context(), r.store))(t)
		})
		testkit.Equal(t, "the feed", r.feed(), []directory.Account{})
	})
}

func TestGenerationCannotBeAProjection(t *testing.T) {
	r := onPostgres(t).open(func(o *lethe.Options) {
		o.Listeners, o.Projections = nil, append(o.Projections, lethe.Projection{
			Name: "accounts", Schema: `CREATE TABLE accounts (log TEXT)`,
			Handlers: []lethe.Handler{{Action: generator().Action, Apply: func(_ lethe.Tables, event lethe.StoredEvent) error {
				generator().Notify(context.Background(), event) //lethevet:allow it is the mistake that the test makes
				return nil
			}}},
		})
	})
	_, err := r.users.UpdateUser(t.Context(), r.create(ana).ID, directory.UserChange{Provisioning: new(true), AccountName: new("ana")})
	if _, refused := errors.AsType[*lethe.ProjectionError](err); !refused {
		t.Errorf("got %v, want the projection to fail", err)
	}
}

func TestARebuildProvisionsNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		gone, due := r.create(ana).ID, r.create(ben).ID
		r.provision(gone, "ana")
		testkit.Must(r.users.DeleteUser(t.Context(), gone, ""))(t)
		r.open(withoutListeners).provision(due, "ben")
		r.appends(func() { testkit.Must(r.log.Rebuild(t.Context(), lethe.RebuildOptions{}))(t) })
		testkit.Equal(t, "the feed", r.feed(), []directory.Account{absent(gone)})

		testkit.Equal(t, "findings", r.findings(false), []string{"account_due"})
		r.appends(func() { r.server.Round(t.Context()) }, "account_present")
		testkit.Equal(t, "the feed after a round", r.feed(), []directory.Account{absent(gone), present(due, "ben")})
	})
}

func TestDoctorMendsADeletedUsersAccount(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		id := r.create(ana).ID
		testkit.Must(r.users.DeleteUser(t.Context(), id, ""))(t)
		for _, damage := range []string{
			`UPDATE lethe_directory_users SET provisioning = 1 WHERE id = $1`,
			`INSERT INTO lethe_directory_accounts VALUES ('default', $1, 'ana', '')`,
		} {
			r.exec(damage, id)
			r.appends(func() { testkit.Equal(t, "findings", r.findings(false), []string{"deleted_user_provisioned"}) })
			testkit.Equal(t, "findings after a repair", r.findings(true), nil)
		}
		testkit.Equal(t, "what is left", []any{r.feed(), r.user(id).Provisioning.On}, []any{[]directory.Account{absent(id)}, false})
	})
}
