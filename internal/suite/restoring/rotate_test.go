package restoring

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/settings"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
	"github.com/lethe/lethe/masterkey"
)

func (f *fixture) column(query string) (values [][]byte) {
	f.t.Helper()
	rows, err := f.store.DB().Query(query)
	testkit.Check(f.t, err)
	defer rows.Close()
	for rows.Next() {
		values = append(values, nil)
		testkit.Check(f.t, rows.Scan(&values[len(values)-1]))
	}
	testkit.Check(f.t, rows.Err())
	return values
}

func withoutFinding(options lethe.Options) lethe.Options {
	options.FindMasterKey = func(string) (masterkey.Source, error) { return nil, errors.New("not from here") }
	return options
}

func TestTwoRotations(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, replica, stale := s.open(), s.open(), s.open(withoutFinding)
		_, key, err := testkit.Must(account.New(f.store, account.Options{}))(t).Create(f.ctx, f.log, account.Spec{Name: "app", Role: account.Writer})
		testkit.Check(t, err)
		stale.add("ana", "ben")
		replica.erase("ben")
		const selectRecords, selectHashes = `SELECT record FROM lethe_events WHERE log = 1 ORDER BY seq`, `SELECT hash FROM lethe_aliases`
		file, records := f.backup(), f.column(selectRecords)
		for _, next := range []string{"second.key", "third.key"} {
			hashes := f.column(selectHashes)
			rotated := f.rotate(next)
			for _, wrapped := range f.column(`SELECT wrapped FROM lethe_keys`) {
				if !bytes.Contains(wrapped, []byte(rotated.To)) && len(bytes.Trim(wrapped, "\x00")) > 0 {
					t.Errorf("a key is not under %s", next)
				}
			}
			if now := f.column(selectHashes); len(now) != 1 || bytes.Equal(now[0], hashes[0]) {
				t.Errorf("the aliases' hashes were %s, and are %s", hashes, now)
			}
			fails(t, testkit.ErrOf(stale.log.Append(f.ctx, signIn("cyd"))), lethe.ErrWrongMasterKey, "not from here")
		}
		testkit.Equal(t, "the records", f.column(selectRecords), records)
		if again := f.rotate("third.key"); again.From != again.To || again.Keys != 0 {
			t.Errorf("a rotation to the same key did %+v", again)
		}
		late := signIn("ben")
		late.Time = start.Add(-day)
		testkit.Must(replica.log.Append(f.ctx, late, signIn("ana")))(t)

		f = s.open()
		testkit.Equal(t, "the names", f.names(), "ana - - ana")
		testkit.Must(testkit.Must(account.New(f.store, account.Options{}))(t).Authenticate(f.ctx, key))(t)
		f.verify(f.log.PublicKey())
		fails(t, testkit.ErrOf(s.tryRestore(file)), lethe.ErrWrongMasterKey, "the backup was made with")
		s.key = "master.key"
		fails(t, testkit.ErrOf(lethe.Open(s.ctx, s.options())), lethe.ErrWrongMasterKey, "was rotated to")
		s.restore(file)
		testkit.Equal(t, "restored with the old key", s.open().names(), "ana -")
	})
}

// The replica must not take the alias key that it knows for that of the same generation.
func TestRotatingAgainAfterARestore(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, replica := s.open(), s.open()
		f.add("ana")
		file := f.backup()
		f.rotate("second.key")
		testkit.Equal(t, "Ana", replica.subject("ana"), f.subject("ana"))
		s.key = "master.key"
		s.restore(file)
		f = s.open()
		f.rotate("second.key")
		testkit.Equal(t, "Ana", replica.subject("ana"), f.subject("ana"))
	})
}

func TestAKeyThatAReplicaLacksIsNoDamage(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, replica := s.open(), s.open()
		f.add("ana")
		f.rotate("second.key")
		// The replica has never had the second key, and the third has only just been named.
		began := false
		testkit.Must(f.store.RotateMasterKey(f.ctx, lethe.RotateOptions{To: masterkey.File(s.path("third.key")), Location: s.path("third.key"), Progress: func(done, _ int64) {
			if done == 0 {
				began = true
				fails(t, testkit.ErrOf(replica.search("")), lethe.ErrWrongMasterKey, "restart it")
				fails(t, testkit.ErrOf(replica.store.Backup(f.ctx, io.Discard, lethe.BackupOptions{})), nil, "not finished")
			}
		}}))(t)
		testkit.Equal(t, "began", began, true)
		testkit.Equal(t, "afterwards", replica.names(), "ana")
	})
}

func TestWorkRacesARotation(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana")
		var ended atomic.Bool
		var workers errgroup.Group
		var rounds [2]int
		for i := range rounds {
			replica := s.open()
			workers.Go(func() error {
				for n := &rounds[i]; !ended.Load(); *n++ {
					stays, leaves := fmt.Sprintf("stays%d-%d", i, *n), fmt.Sprintf("leaves%d-%d", i, *n)
					_, err := replica.log.Append(f.ctx, signIn("ana"), signIn(stays), signIn(leaves))
					err = errors.Join(err, testkit.ErrOf(replica.log.Erase(f.ctx, who(leaves), "")))
					if found, failed := replica.search("actor:" + address(stays)); err != nil || len(found) != 1 {
						return fmt.Errorf("found %d events of %s: %w", len(found), stays, errors.Join(err, failed))
					}
				}
				return nil
			})
		}
		err := errors.Join(testkit.ErrOf(f.tryRotate(f.ctx, "second.key")), testkit.ErrOf(f.log.ChangeSigningKey(f.ctx)), testkit.ErrOf(f.tryRotate(f.ctx, "third.key")))
		ended.Store(true)
		testkit.Check(t, errors.Join(err, workers.Wait()))

		s.key = "third.key"
		f = s.open(withoutFinding)
		names, all := f.names(), rounds[0]+rounds[1]
		testkit.Equal(t, "those who stay, and leave", [2]int{strings.Count(names, "stays"), strings.Count(names, "leaves")}, [2]int{all, 0})
		testkit.Equal(t, "Ana's subjects", len(testkit.Must(f.log.Person(f.ctx, who("ana")))(t).Subjects), 1)
		f.verify(f.log.PublicKey())
	})
}

const selectKeys = `SELECT substr(wrapped, -32) FROM lethe_keys WHERE purpose = 'subject'`

// addMany adds enough people for their keys to fill several pages.
func (f *fixture) addMany() []string {
	var names []string
	for i := range 400 {
		names = append(names, fmt.Sprint("user", i))
	}
	f.add(names...)
	return names
}

// eraseAllAndFind fails if SQLite's files hold any of some keys once everyone is erased.
func (f *fixture) eraseAllAndFind(keys [][]byte) {
	t := f.t
	var subjects []string
	for _, subject := range f.column(`SELECT subject FROM lethe_keys WHERE purpose = 'subject'`) {
		subjects = append(subjects, string(subject))
	}
	testkit.Equal(t, "the erasure", testkit.Must(f.log.Erase(f.ctx, lethe.Who{Names: subjects}, ""))(t).State, lethe.ReceiptComplete)
	files := testdb.Dump(t, f.database)
	for i, key := range keys {
		if bytes.Contains(files, key) {
			t.Fatalf("SQLite's files still hold key %d of %d", i, len(keys))
		}
	}
}

func TestARotationLeavesNoCopyOfAKey(t *testing.T) {
	t.Parallel()
	f := newSite(t, testdb.SQLite(t)).open()
	f.addMany()
	keys := f.column(selectKeys)
	f.rotate("second.key")
	keys = append(keys, f.column(selectKeys)...)
	f.restore(f.backup())
	if !bytes.Contains(testdb.Dump(t, f.database), keys[len(keys)-1]) {
		t.Fatal("a live key is not found")
	}
	f.eraseAllAndFind(keys)
}

// Vault's keys have longer ids, so each row grows, which makes SQLite move it.
func TestFromAFileToVault(t *testing.T) {
	server := testserver.StartVault(t)
	each(t, func(t *testing.T, s *site) { fromAFileToVault(t, s, server) })
}

func fromAFileToVault(t *testing.T, s *site, server *testserver.Vault) {
	name := server.Key(t)
	testkit.Check(t, os.WriteFile(s.path("token"), []byte(server.Token(t, name)), 0o600))
	location := strings.Replace(server.URL, "http", "vault", 1) + "/transit/" + name + "?tls=false&token-file=" + s.path("token")
	finding := func(options lethe.Options) lethe.Options {
		options.FindMasterKey = settings.MasterKeyAt
		return options
	}
	f, replica := s.open(), s.open(finding)
	names := f.addMany()
	keys := f.column(selectKeys)
	vault := testkit.Must(settings.MasterKeyAt(location))(t)
	testkit.Must(f.store.RotateMasterKey(f.ctx, lethe.RotateOptions{To: vault, Location: location}))(t)
	keys = append(keys, f.column(selectKeys)...)
	testkit.Equal(t, "through the replica", replica.names(), strings.Join(names, " "))

	replica.eraseAllAndFind(keys)
	options := s.options()
	options.MasterKey, options.Database = vault, testdb.SQLite(t)
	testkit.Must(lethe.Restore(f.ctx, options, bytes.NewReader(replica.backup()), lethe.RestoreOptions{}))(t)
}
