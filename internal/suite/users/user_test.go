package users

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAUserIsOneKeyAndOwnsEventsFromAnySource(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx := t.Context()
		user := testkit.Must(r.users.CreateUser(lethe.WithCaller(ctx, lethe.Party{Type: "command", ID: "uid:7"}), ana))(t)
		testkit.Equal(t, "keys", r.keys(), 1)
		testkit.Equal(t, "the caller", r.search("", 0)[0].Actor.ID, "uid:7")
		testkit.Equal(t, "the user", testkit.Must(r.users.FindUser(ctx, " ANA.Quist@Example.org"))(t), user)
		other := r.create(ben)

		testkit.Must(r.log.Append(ctx,
			lethe.Event{Source: "billing", Action: "by.id", Actor: &lethe.Party{ID: user.ID, Name: "Ana Q. Billing"}},
			lethe.Event{Source: "wiki", Action: "by.address", Actor: &lethe.Party{ID: "wiki-user-7", Email: "Ana.Quist@example.org"}},
			lethe.Event{Source: "wiki", Action: "by.other", Actor: &lethe.Party{ID: other.ID, Name: "Ben O. Wiki"}},
		))(t)
		testkit.Equal(t, "keys, with the wiki's own subject", r.keys(), 3)
		for _, name := range []string{user.ID, ana.Email, ana.Login} {
			testkit.Equal(t, "their events", len(r.search("action:by.* person:"+name, 0)), 2)
		}

		receipt := testkit.Must(r.users.DeleteUser(ctx, user.ID, "left"))(t)
		testkit.Equal(t, "the receipt", []any{receipt.State, len(receipt.Subjects)}, []any{lethe.ReceiptComplete, 2})
		r.forgot(ana.Name, ana.Email, ana.Login, "Ana Q. Billing", "wiki-user-7")
		testkit.Equal(t, "someone else's event", r.search("action:by.other", 0)[0].Actor.Name, "Ben O. Wiki")
		gone := r.user(user.ID)
		testkit.Equal(t, "the row", []any{gone.State, gone.Profile, gone.ErasedAt.IsZero()},
			[]any{directory.Deleted, directory.Profile{Name: lethe.Redacted, Email: lethe.Redacted, Login: lethe.Redacted}, false})

		testkit.Must(r.log.Append(ctx, lethe.Event{Action: "too.late", Actor: &lethe.Party{ID: user.ID, Name: "Ana Afterwards"}}))(t)
		r.forgot("Ana Afterwards")
		again := r.create(ana)
		testkit.Equal(t, "the same address again", []any{again.Profile, again.ID == user.ID, r.keys()}, []any{ana, false, 4})
		testkit.Fails(t, errorOf(r.users.UpdateUser(ctx, user.ID, directory.UserChange{Active: new(true)})), directory.ErrDeleted)
		testkit.Equal(t, "verified", testkit.Must(r.log.Verify(ctx, lethe.VerifyOptions{}))(t).OK, true)
	})
}

func TestAddressesAndLoginsAreUnique(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		var made atomic.Int32
		var creating sync.WaitGroup
		for range 6 {
			creating.Go(func() {
				if _, err := r.users.CreateUser(t.Context(), directory.Profile{Email: "STRASSE@example.org", Login: "Jörg"}); err == nil {
					made.Add(1)
				} else {
					testkit.Fails(t, err, directory.ErrTaken)
				}
			})
		}
		creating.Wait()
		testkit.Equal(t, "users made at once", made.Load(), 1)
		other := r.create(ben)
		r.appends(func() {
			for _, p := range []directory.Profile{{Email: "straße@EXAMPLE.org"}, {Login: "JO\u0308RG"}, {Login: "strasse@example.org"}} {
				testkit.Fails(t, errorOf(r.users.CreateUser(t.Context(), p)), directory.ErrTaken)
				testkit.Fails(t, errorOf(r.users.UpdateUser(t.Context(), other.ID, directory.UserChange{Email: &p.Email, Login: &p.Login, Active: new(false)})), directory.ErrTaken)
			}
			for _, p := range []directory.Profile{
				{}, {Name: "Only Quist"}, {Email: "quist"}, {Email: "Quist <q@example.org>"}, {Login: "quist\x00"}, {Login: "quist\xff"},
				{Login: "[Redacted]"}, {Login: strings.Repeat("quist", 200)},
			} {
				err := errorOf(r.users.CreateUser(t.Context(), p))
				testkit.Fails(t, err, lethe.ErrInvalid)
				testkit.Lacks(t, strings.ToLower(fmt.Sprint(err)), "quist")
			}
			testkit.Fails(t, errorOf(r.users.FindUser(t.Context(), "a\x00")), directory.ErrNoUser)
			r.update(other.ID, directory.UserChange{Name: &ben.Name, Active: new(true)})
		})
		testkit.Equal(t, "keys", r.keys(), 2)
		elsewhere := directory.Of(testkit.Must(r.store.CreateLog(t.Context(), "other"))(t))
		testkit.Must(elsewhere.CreateUser(t.Context(), ben))(t)
		testkit.Fails(t, errorOf(elsewhere.DeleteUser(t.Context(), other.ID, "")), directory.ErrNoUser)
	})
}

func TestAnAddressThatWasPassedOnIsLeftInDoubt(t *testing.T) {
	r := onPostgres(t)
	first := r.create(directory.Profile{Name: ana.Name, Email: "sales@example.org", Login: "desk"})
	testkit.Must(r.log.Append(t.Context(), lethe.Event{Action: "by.address", Actor: &lethe.Party{Email: "sales@example.org"}}))(t)
	r.update(first.ID, directory.UserChange{Email: &ana.Email, Login: &ana.Login})
	second := r.create(directory.Profile{Name: ben.Name, Email: "sales@example.org", Login: "desk"})

	receipt := testkit.Must(r.users.DeleteUser(t.Context(), first.ID, ""))(t)
	testkit.Equal(t, "erased, and in doubt", []any{receipt.Subjects, len(receipt.Doubtful)}, []any{[]string{first.ID}, 1})
	testkit.Equal(t, "the other user", r.user(second.ID), second)
	testkit.Equal(t, "findings", r.findings(false), []string{"doubtful_subjects"})
}

func TestALogWithoutUsersPaysNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		ctx := t.Context()
		testkit.Must(directory.Of(testkit.Must(r.store.CreateLog(ctx, "other"))(t)).CreateUser(ctx, ben))(t)
		testkit.Check(t, r.users.SetPolicy(ctx, directory.Policy{}))
		testkit.Fails(t, errorOf(r.users.CreateUser(ctx, directory.Profile{})), lethe.ErrInvalid)
		testkit.Must(r.log.Append(ctx, lethe.Event{Action: "a", Actor: &lethe.Party{Email: ana.Email}}))(t)
		testkit.Equal(t, "cursors", r.count("lethe_cursors"), 1)

		plain := r.open(withoutDirectory)
		testkit.Equal(t, "an erasure", testkit.Must(plain.log.Erase(ctx, lethe.Who{Names: []string{ana.Email}}, ""))(t).State, lethe.ReceiptComplete)
		testkit.Check(t, plain.log.SetRetention(ctx, lethe.Retention{Keep: lethe.Day}))
		r.advance(3 * day)
		testkit.Must(plain.log.Checkpoint(ctx))(t)
		testkit.Equal(t, "pruned by a program without the directory", testkit.Must(plain.log.Prune(ctx, lethe.PruneOptions{}))(t).Pruned > 0, true)

		user := r.create(ana)
		testkit.Must(r.log.Rebuild(ctx, lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "the first user, after a rebuild", r.user(user.ID), user)
	})
}

func TestAStoreThatNeverHadTheDirectoryCanBeReadWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	testkit.Check(t, s.open(withoutDirectory).store.Close())
	r := s.open(func(o *lethe.Options) { o.ReadOnly = true })
	testkit.Equal(t, "findings", r.findings(false), nil)
	testkit.Equal(t, "deleted", testkit.Must(directory.Upkeep(t.Context(), r.store))(t), 0)
}
