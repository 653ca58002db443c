package restoring

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/directory"
	"github.com/lethe/lethe/internal/testkit"
)

// history is a store in which much has happened since a copy of its database.
type history struct {
	*site
	putBack            func(*site)
	publicKey, account string
	policy             lethe.Retention
	holds              []string
}

func newHistory(s *site) *history {
	t := s.t
	s.projections = []lethe.Projection{people}
	f := s.open()
	h := &history{site: s, publicKey: f.log.PublicKey(), policy: lethe.Retention{Keep: 9 * lethe.Day, LateWindow: 3 * lethe.Day}}
	hold := func(name string) string { return testkit.Must(f.log.PlaceHold(f.ctx, who(name), "about "+name))(t).ID }
	release := func(id string) { testkit.Must(f.log.ReleaseHold(f.ctx, id))(t) }
	accounts := testkit.Must(account.New(f.store, account.Options{}))(t)
	writer, key, err := accounts.Create(f.ctx, f.log, account.Spec{Name: "app", Role: account.Writer})
	testkit.Check(t, err)
	f.keep(lethe.Retention{Keep: lethe.Day})
	f.add("ana", "ben", "cyd", "dee")
	testkit.Must(f.log.AppendStream(f.ctx, "team-1", 0, signIn("dee")))(t)
	early := hold("dee")
	testkit.Must(f.store.DB().Exec(`INSERT INTO lethe_sign_ins VALUES ('s', 'default', 'u', 'p', 'admin', 1, $1, 0, 0)`, []byte{1}))(t)
	f.in("destroyed").add("ana")
	f.close()
	h.putBack, h.account = s.plainCopy(), key

	f = s.open()
	accounts = testkit.Must(account.New(f.store, account.Options{}))(t)
	testkit.Must(f.log.AppendStream(f.ctx, "team-1", 1, signIn("eve")))(t)
	f.erase("ana")
	release(early)
	f.prune()
	h.holds = append(h.holds, hold("ben"))
	testkit.Equal(t, "Ben's erasure", f.erase("ben").State, lethe.ReceiptHeld)
	late := hold("dee")
	f.add("dee")
	f.prune()
	// The rest is in no segment.
	release(late)
	f.erase("cyd")
	f.add("fay")
	h.holds = append(h.holds, hold("fay"))
	testkit.Must(accounts.Revoke(f.ctx, f.log, writer.ID))(t)
	f.keep(h.policy)
	testkit.Must(f.store.DestroyLog(f.ctx, "destroyed"))(t)
	f.in("destroyed").add("gus")
	f.close()
	return h
}

func (h *history) checkRecovered(s *site) {
	t, f := s.t, s.open()
	testkit.Equal(t, "the names", f.names(), "- ben - dee dee - dee")
	testkit.Equal(t, "the projection", f.projected(), "- ben - dee dee - dee")
	testkit.Equal(t, "the policy", testkit.Must(f.log.Retention(f.ctx))(t), h.policy)
	var holds []string
	for _, hold := range testkit.Must(f.log.Holds(f.ctx))(t) {
		holds = append(holds, hold.ID)
	}
	testkit.Equal(t, "the holds", holds, h.holds)
	testkit.Equal(t, "the sign-ins", f.column(`SELECT id FROM lethe_sign_ins`), nil)
	fails(t, testkit.ErrOf(testkit.Must(account.New(f.store, account.Options{}))(t).Authenticate(f.ctx, h.account)), account.ErrBadKey, "")
	testkit.Must(f.log.AppendStream(f.ctx, "team-1", 2, signIn("dee")))(t)
	testkit.Must(f.log.ReleaseHold(f.ctx, h.holds[0]))(t)
	testkit.Equal(t, "while the hold on Fay, whose key is lost, is on the log", f.names(), "- ben - dee dee - dee dee")
	testkit.Must(f.log.ReleaseHold(f.ctx, h.holds[1]))(t)
	testkit.Equal(t, "once both are released", f.names(), "- - - dee dee - dee dee")
	report := f.verify(h.publicKey)
	testkit.Equal(t, "the lost keys", len(report.LostKeys), 2)
	testkit.Equal(t, "the log whose name was used again", f.in("destroyed").size(), 0)
	testkit.Equal(t, "its rows", f.in("destroyed").projected(), "")
	f.close()
}

func TestRecoveryAppliesAllThatTheArchiveKnows(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		h := newHistory(s)
		// The second is from the same copy, and gives up what the first did.
		for range 2 {
			h.putBack(s)
			f := s.connect()
			var outcomes []string
			for _, r := range f.recover() {
				outcomes = append(outcomes, fmt.Sprintf("%s %v %v", r.Log, r.Destroyed, r.Gone))
			}
			if got := strings.Join(outcomes, ", "); !strings.HasPrefix(got, "default false false, destroyed true false") || !strings.HasSuffix(got, "lethe false true") {
				t.Errorf("the outcomes are %s", got)
			}
			f.close()
		}
		h.checkRecovered(s)
		f := s.open()
		s.advance(10 * day)
		f.prune()
		testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{FromArchive: true}))(t)
		testkit.Equal(t, "rebuilt", f.projected(), f.names())
		testkit.Equal(t, "losses", len(f.verify(h.publicKey).Losses), 2)
	})
}

func TestRecoveryAfterExpiry(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.projections = []lethe.Projection{people}
		f := s.open()
		f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: 5 * lethe.Day, ContextKeep: lethe.Day})
		f.add("ana")
		publicKey, file := f.log.PublicKey(), f.backup()
		for _, name := range []string{"ben", "cyd", "ana", "ana", "ana"} {
			event := signIn(name)
			event.Context = []byte(`{"ip":"203.0.113.7"}`)
			testkit.Must(f.log.Append(f.ctx, event))(t)
			f.prune()
		}
		info, names := testkit.Must(f.log.Info(f.ctx))(t), f.names()
		if info.Expired == 0 {
			t.Fatal("nothing has expired")
		}
		for range 2 {
			s.restore(file)
			testkit.Equal(t, "expired", testkit.Must(f.log.Info(f.ctx))(t).Expired, info.Expired)
			testkit.Equal(t, "the names", f.names(), names)
			testkit.Equal(t, "the projection", f.projected(), "ana - - ana ana ana")
			f.verify(publicKey)
			file = f.backup()
		}
		f.add("ana")
		f.prune()
		f.verify(publicKey)
	})
}

func TestAProjectionThatIsNewerThanTheBackup(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: 3 * lethe.Day})
		for _, name := range []string{"ana", "ben"} {
			f.add(name)
			f.prune()
		}
		file := f.backup()
		s.projections = []lethe.Projection{people}
		f = s.open()
		testkit.Equal(t, "from what has not expired", f.projected(), "ben")
		testkit.Equal(t, "unbuilt", s.restore(file).Unbuilt, nil)
		testkit.Equal(t, "after the restore", f.projected(), "ben")
	})
}

func TestSigningKeys(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, replica := s.open(), s.open()
		f.keep(lethe.Retention{Keep: lethe.Day})
		f.add("ana", "ben")
		first, oldest, kept := f.log.PublicKey(), f.backup(), [][]byte{f.checkpoint()}
		f.prune()
		second := testkit.Must(f.log.ChangeSigningKey(f.ctx))(t)
		replica.erase("ana")
		testkit.Equal(t, "the replica's key", replica.log.PublicKey(), second)
		file := f.backup()
		kept = append(kept, replica.checkpoint())
		f.add("ben")
		f.prune()
		f.verify(second, kept...)

		restored := s.restore(file).Recoveries[0]
		testkit.Equal(t, "unvouched", restored.Unvouched, false)
		f.verify(first, append(kept, f.checkpoint())...)

		restored = s.restore(oldest).Recoveries[0]
		testkit.Equal(t, "unvouched, from before the change", restored.Unvouched, true)
		testkit.Equal(t, "the names", replica.names(), "- ben ben")
		f.verify(restored.PublicKey, kept...)
		if testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{PublicKey: first}))(t).OK {
			t.Error("the first key vouches for one that nothing has signed")
		}
		fails(t, testkit.ErrOf(s.tryRestore(oldest)), nil, "has not signed it")
	})
}

func TestNoRestoreGivesADeletedUserAnAccount(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open(directory.With)
		users, on := directory.Of(f.log), true
		create := func(name string) string {
			id := testkit.Must(users.CreateUser(f.ctx, directory.Profile{Name: name, Email: address(name)}))(t).ID
			testkit.Must(users.UpdateUser(f.ctx, id, directory.UserChange{Provisioning: &on, AccountName: &name}))(t)
			return id
		}
		f.keep(lethe.Retention{Keep: lethe.Day})
		deleted := []string{create("ana"), create("ben"), create("cyd")}
		create("dee")
		file := f.backup()
		testkit.Must(users.DeleteUser(f.ctx, deleted[0], ""))(t)
		deleted = append(deleted, create("eve"))
		f.prune()
		testkit.Must(f.log.PlaceHold(f.ctx, who("cyd"), "case 7"))(t)
		for _, id := range deleted[1:] {
			testkit.Must(users.DeleteUser(f.ctx, id, ""))(t)
		}
		// The first restoring program lacks the directory.
		for _, options := range []lethe.Options{s.options(), directory.With(s.options())} {
			testkit.Must(lethe.Restore(f.ctx, options, strings.NewReader(string(file)), lethe.RestoreOptions{}))(t)
			var present []string
			for _, a := range testkit.Must(users.Feed(f.ctx, "", 100))(t).Accounts {
				if a.State == directory.Present {
					present = append(present, a.Name)
				}
			}
			testkit.Equal(t, "the accounts", present, []string{"dee"})
			f.verify(f.log.PublicKey())
		}
	})
}

func TestARevokedAccountOfAllLogsStaysOut(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		admin, key, err := testkit.Must(account.New(f.store, account.Options{}))(t).Create(f.ctx, testkit.Must(f.store.OwnLog(f.ctx))(t), account.Spec{Name: "ops", Role: account.Admin, AllLogs: true})
		testkit.Check(t, err)
		f.close()
		putBack := s.plainCopy()
		f = s.open()
		testkit.Must(testkit.Must(account.New(f.store, account.Options{}))(t).Revoke(f.ctx, testkit.Must(f.store.OwnLog(f.ctx))(t), admin.ID))(t)
		f.close()
		putBack(s)

		f = s.open()
		accounts := testkit.Must(account.New(f.store, account.Options{}))(t)
		fails(t, testkit.ErrOf(accounts.Authenticate(f.ctx, key)), lethe.ErrBehindArchive, "lethe recover")
		f.recover()
		fails(t, testkit.ErrOf(accounts.Authenticate(f.ctx, key)), account.ErrBadKey, "")
	})
}

func TestRestoreWithANewerProjection(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.projections = []lethe.Projection{people}
		f := s.open()
		f.add("ana", "ben")
		file := f.backup()
		f.erase("ana")
		f.close()
		s.projections[0].Version = 2
		s.restore(file)
		testkit.Equal(t, "the projection", s.open().projected(), "- ben")
	})
}
