package users

import (
	"path/filepath"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/masterkey"
)

func TestTheDirectoryOutlastsItsEventsAndItsMasterKey(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx, id := t.Context(), r.create(ana).ID
		r.provision(id, "ana")
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"default_role":"reader"`)
		check(t, r.log.SetRetention(ctx, lethe.Retention{Keep: lethe.Day, ArchiveKeep: 2 * lethe.Day}))
		for range 2 {
			r.advance(3 * day)
			must(r.log.Append(ctx, lethe.Event{Action: "tick"}, lethe.Event{Action: "tick"}))(t)
			must(r.log.Checkpoint(ctx))(t)
			must(r.log.Prune(ctx, lethe.PruneOptions{}))(t)
		}
		equal(t, "the directory's events", len(r.search("action:directory.*", 0)), 0)
		token := r.signIn(200, anaClaims).Get("token").Str

		key := masterkey.File(filepath.Join(t.TempDir(), "new.key"))
		must(r.store.RotateMasterKey(ctx, lethe.RotateOptions{To: key}))(t)
		r = r.open(func(o *lethe.Options) { o.MasterKey = key })
		must(r.log.Rebuild(ctx, lethe.RebuildOptions{}))(t)
		r.with(token).ok("GET retention")
		equal(t, "who signs in", r.signIn(200, anaClaims).Get("user").Str, id)
		equal(t, "the feed", r.feed(), []directory.Account{present(id, "ana")})
		must(r.log.Erase(ctx, lethe.Who{Names: []string{ana.Email}}, ""))(t)
		equal(t, "the feed after an erasure", r.feed(), []directory.Account{absent(id)})
	})
}

func TestADestroyedLogTakesItsDirectoryAlong(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		r.provision(r.create(ana).ID, "unixquist")
		r.addProvider(r.as(account.Admin), `"trusted_domains":["example.org"],"default_role":"reader"`)
		user := r.with(r.signIn(200, anaClaims).Get("token").Str)
		must(r.store.DestroyLog(t.Context(), "default"))(t)
		user.want(401, "GET retention")
		r = r.open()
		user.want(401, "GET retention")
		r.forgot("uist")
		equal(t, "the new log's feed", r.feed(), []directory.Account{})
	})
}
