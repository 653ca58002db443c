package users

import (
	"path/filepath"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func TestTheDirectoryOutlastsItsEventsAndItsMasterKey(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, id := t.Context(), r.create(ana).ID
		r.provision(id, "ana")
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"default_role":"reader"`)
		testkit.Check(t, r.log.SetRetention(ctx, lethe.Retention{Keep: lethe.Day, ArchiveKeep: 2 * lethe.Day}))
		for range 2 {
			r.advance(3 * day)
			testkit.Must(r.log.Append(ctx, lethe.Event{Action: "tick"}, lethe.Event{Action: "tick"}))(t)
			testkit.Must(r.log.Checkpoint(ctx))(t)
			testkit.Must(r.log.Prune(ctx, lethe.PruneOptions{}))(t)
		}
		testkit.Equal(t, "the directory's events", len(r.search("action:directory.*", 0)), 0)
		token := r.signIn(200, anaClaims).Get("token").Str

		key := masterkey.File(filepath.Join(t.TempDir(), "new.key"))
		testkit.Must(r.store.RotateMasterKey(ctx, lethe.RotateOptions{To: key}))(t)
		r = r.open(func(o *lethe.Options) { o.MasterKey = key })
		testkit.Must(r.log.Rebuild(ctx, lethe.RebuildOptions{}))(t)
		r.with(token).ok("GET retention")
		testkit.Equal(t, "who signs in", r.signIn(200, anaClaims).Get("user").Str, id)
		testkit.Equal(t, "the feed", r.feed(), []directory.Account{present(id, "ana")})
		testkit.Must(r.log.Erase(ctx, lethe.Who{Names: []string{ana.Email}}, ""))(t)
		testkit.Equal(t, "the feed after an erasure", r.feed(), []directory.Account{absent(id)})
	})
}

func TestADestroyedLogTakesItsDirectoryAlong(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.provision(r.create(ana).ID, "unixquist")
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"default_role":"reader"`)
		user := r.with(r.signIn(200, anaClaims).Get("token").Str)
		testkit.Must(r.store.DestroyLog(t.Context(), "default"))(t)
		user.want(401, "GET retention")
		r = r.open()
		user.want(401, "GET retention")
		r.forgot("uist")
		testkit.Equal(t, "the new log's feed", r.feed(), []directory.Account{})
	})
}
