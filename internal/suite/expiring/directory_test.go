package expiring

import (
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/export"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// signIn makes someone a user of the directory, who has signed in.
func (f *fixture) signIn(p person) (user, token string) {
	f.t.Helper()
	const issuer = "https://id.example.org"
	users := directory.Of(f.log)
	testkit.Check(f.t, users.SetProvider(f.ctx, directory.Provider{
		Name: "sso", Issuer: issuer, ClientID: "lethe", TrustedDomains: []string{"example.org"}, CreateUsers: true, DefaultRole: account.Reader,
	}, "client-secret"))
	signIn, token, err := users.SignIn(f.ctx, directory.Identity{Provider: "sso", Issuer: issuer, OutsideID: p.id, Name: p.name, Email: p.email, EmailVerified: true})
	testkit.Check(f.t, err)
	return signIn.User, token
}

func TestAHeldLeaverLosesAccessAndKeepsTheirName(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		site := newSite(t, database)
		f := site.openWith(directory.With(site.options()))
		users := directory.Of(f.log)
		id, token := f.signIn(ana)
		_, bensToken := f.signIn(ben)
		hold := f.hold(ana.who())
		testkit.Equal(t, "the receipt", testkit.Must(users.DeleteUser(f.ctx, id, "left"))(t).State, lethe.ReceiptHeld)
		failsWith(t, testkit.ErrOf(directory.Authenticate(f.ctx, f.store, token)), account.ErrBadKey)
		user := testkit.Must(users.User(f.ctx, id))(t)
		testkit.Equal(t, "the user", []any{user.State, user.Name, user.ErasedAt.IsZero()}, []any{directory.Deleted, ana.name, true})
		copied := f.export(ana, export.JSON)
		shows(t, copied, "lethe_directory_users", ana.name, ana.id)
		hides(t, copied, ben.values()...)
		shows(t, f.export(ana, export.HTML), "Directory users", "<bdi>Deleted at</bdi></dt><dd><bdi>1 June 2026, 12:00:00 UTC")

		testkit.Equal(t, "the erasure", f.release(hold)[0].State, lethe.ReceiptComplete)
		user = testkit.Must(users.User(f.ctx, id))(t)
		testkit.Equal(t, "the user", []any{user.Name, user.ErasedAt.IsZero()}, []any{lethe.Redacted, false})
		hides(t, f.text("")+string(testdb.Dump(t, database)), ana.values()...)

		// Ben is a user for longer than his events last.
		f.keep(tenDays)
		f.segment(cleo.does("user.login"))
		f.advance(20 * day)
		testkit.Equal(t, "subjects that expired", f.prune().ExpiredSubjects, 1)
		testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "Ben's name", testkit.Must(users.FindUser(f.ctx, ben.email))(t).Name, ben.name)
		f.isSound()
		f.advance(-22 * day)
		testkit.Must(directory.Authenticate(f.ctx, f.store, bensToken))(t)
		testkit.Must(f.store.DestroyLog(f.ctx, logName))(t)
		failsWith(t, testkit.ErrOf(directory.Authenticate(f.ctx, f.store, bensToken)), account.ErrBadKey)
		hides(t, string(testdb.Dump(t, database)), ben.values()...)
	})
}
