package expiring

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/account"
	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/masterkey"
)

func TestDestroyingALog(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		other, replica := f.in("other"), f.open(members)
		other.append(cleo.does("user.login"))
		accounts := testkit.Must(account.New(f.store, account.Options{}))(t)
		_, key, err := accounts.Create(f.ctx, f.log, account.Spec{Name: "tenant-pipeline", Role: account.Admin})
		testkit.Check(t, err)
		f.exec(`INSERT INTO lethe_sign_ins VALUES ('s', $1, 'signed-in-user', 'p', 'admin', 1, $2, 1, 1)`, logName, []byte{1})
		f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day, ContextKeep: lethe.Year})
		f.segment(ben.does("member.joined"))
		f.advance(9 * day)
		f.segment(ana.does("member.joined"))
		f.append(ana.does("member.joined"), lethe.Event{Action: "secret.project_named", Stream: "stream-of-the-tenant"})
		f.erase(ben)
		shows(t, replica.text(""), ana.name)
		id, publicKey := f.info().ID, f.log.PublicKey()
		testkit.Check(t, f.archive.Put(f.ctx, "logs/"+id+"/1/data/left-by-a-crash.ndjson.zst", strings.NewReader("x"), 1))

		hold := f.hold(ana.who())
		failsWith(t, testkit.ErrOf(f.store.DestroyLog(f.ctx, logName)), lethe.ErrHeld)
		f.release(hold)
		failsWith(t, testkit.ErrOf(f.store.DestroyLog(f.ctx, lethe.OwnLogName)), lethe.ErrInvalid)
		events := f.info().Events
		destroyed := testkit.Must(f.store.DestroyLog(f.ctx, logName))(t)
		testkit.Equal(t, "what is said of it", destroyed, lethe.Destroyed{Log: logName, ID: id, Events: events + 1, Notice: f.files(destroyed.Notice)[0], PublicKey: publicKey})

		hides(t, string(testdb.Dump(t, f.database)), append(ana.values(), "tenant-pipeline", "signed-in-user", "secret.project_named", "stream-of-the-tenant")...)
		testkit.Equal(t, "data files", f.files("/data/"), nil)
		for _, wrapped := range f.column(`SELECT wrapped FROM lethe_keys WHERE log IN (SELECT number FROM lethe_logs WHERE id = $1)`, id) {
			testkit.Equal(t, "what is left of a key", strings.Trim(wrapped, "\x00"), "")
		}
		testkit.Equal(t, "faults in the archive", f.verifyArchive(publicKey).Faults, []lethe.Fault{})
		failsWith(t, testkit.ErrOf(accounts.Authenticate(f.ctx, key)), account.ErrBadKey)
		failsWith(t, testkit.ErrOf(collect(replica.log.Search(f.ctx, lethe.Query{}))), lethe.ErrNoLog)
		failsWith(t, testkit.ErrOf(replica.log.Append(f.ctx, ana.does("user.login"))), lethe.ErrNoLog)
		failsWith(t, testkit.ErrOf(f.store.DestroyLog(f.ctx, logName)), lethe.ErrNoLog)
		shows(t, other.text(""), cleo.values()...)
		shows(t, (&fixture{f.site, f.store, testkit.Must(f.store.OwnLog(f.ctx))(t)}).text("action:lethe.log.destroyed"), id)
		testkit.Must(other.log.Checkpoint(f.ctx))(t)
		other.isSound()

		again := replica.in(logName)
		testkit.Equal(t, "the new log's first event", again.append(ana.does("member.joined")).LastSeq, 1)
		failsWith(t, testkit.ErrOf(accounts.Authenticate(f.ctx, key)), account.ErrBadKey)
		failsWith(t, testkit.ErrOf(f.log.Append(f.ctx, ana.does("user.login"))), lethe.ErrNoLog)
		testkit.Must(again.log.Checkpoint(f.ctx))(t)
		again.isSound()
		testkit.Check(t, f.store.Close())
	}, members)
}

func TestAnIdleReplicaFindsTheLogThatHasTakenTheName(t *testing.T) {
	f := onPostgres(t).open()
	replica := f.open()
	replica.append(ana.does("user.login"))
	testkit.Must(f.store.DestroyLog(f.ctx, logName))(t)
	testkit.Equal(t, "the first event", replica.in(logName).append(ben.does("user.login")).LastSeq, 1)
}

func TestAMinutesWorkClearsUpAfterADestruction(t *testing.T) {
	f, minutes := onPostgres(t).open(), make(chan time.Time)
	replica := testkit.Must(engine.Open(f.ctx, engine.Config{
		Database: f.database, Archive: f.archive, MasterKey: masterkey.File(filepath.Join(f.dir, "master.key")), Now: f.now, Ticks: minutes,
	}))(t)
	defer func() { testkit.Check(t, replica.Close()) }()
	testkit.Must(replica.Log(f.ctx, logName))(t)
	late := testkit.Must(testdb.Open(t, f.database).BeginTx(f.ctx, nil))(t)
	testkit.Check(t, f.log.AppendTx(f.ctx, late, ana.does("user.login")))
	testkit.Must(f.store.DestroyLog(f.ctx, logName))(t)
	testkit.Check(t, f.store.Close())
	testkit.Check(t, late.Commit())
	testkit.Equal(t, "rows in the inbox", f.count("lethe_inbox"), "1")
	minutes <- start
	minutes <- start // which is taken once the first is done
	testkit.Equal(t, "rows in the inbox", f.count("lethe_inbox"), "0")
	failsWith(t, testkit.ErrOf(replica.Log(f.ctx, logName)), lethe.ErrNoLog)
}

func TestADestructionIsFinishedAfterAFailureAtAnyStep(t *testing.T) {
	process := onPostgres(t).open()
	for nth, failed := int64(2), true; failed; nth++ {
		name := fmt.Sprint("log", nth)
		f := process.in(name)
		f.keep(tenDays)
		f.segment(ana.does("user.login"))
		f.append(ben.does("user.login"))
		id, publicKey := f.info().ID, f.log.PublicKey()
		hasFailed := f.archive.failFrom(nth/2, nth%2 == 1)
		_, err := f.store.DestroyLog(f.ctx, name)
		failed = hasFailed()
		f.archive.mend()
		testkit.Equal(t, "faults after the failure", f.verifyArchive(publicKey).Faults, []lethe.Fault{})
		if err != nil {
			restarted := f.open()
			testkit.Must(restarted.store.DestroyLog(f.ctx, name))(t)
			testkit.Check(t, restarted.store.Close())
		}
		testkit.Equal(t, "data files", f.files(id+"/1/data/"), nil)
		testkit.Equal(t, "expired", f.verifyArchive(publicKey).Expired, 2)
		testkit.Equal(t, "aliases", f.count("lethe_aliases"), "0")
		testkit.Equal(t, "the new log's events", f.in(name).info().Events, 0)
	}
}

// The statement that fails stands for a crash in the transaction that has it.
func TestADestructionIsFinishedAfterAFailureInTheDatabase(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.does("member.joined"))
		for i, table := range []string{"lethe_aliases", "lethe_events", "lethe_heads"} {
			mend := f.refuse("DELETE", table)
			shows(t, fmt.Sprint(testkit.ErrOf(f.store.DestroyLog(f.ctx, logName))), "refused")
			mend()
			if _, err := collect(f.log.Search(f.ctx, lethe.Query{})); i == 0 {
				testkit.Check(t, err)
			} else {
				failsWith(t, err, lethe.ErrNoLog)
			}
		}
		testkit.Must(f.store.DestroyLog(f.ctx, logName))(t)
		hides(t, string(testdb.Dump(t, f.database)), ana.name, `"member.joined"`)
	}, members)
}

func TestAnExpiryThatFailsInTheDatabaseChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		first := f.twoSegments()
		f.advance(time.Second)
		mend := f.refuse("DELETE", "lethe_aliases")
		shows(t, fmt.Sprint(testkit.ErrOf(f.tryPrune())), "refused")
		mend()
		shows(t, f.open().text(""), ana.values()...)
		f.isSound()
		testkit.Equal(t, "expired", f.prune().Expired, first)
	})
}

// refuse fails each statement of a kind on a table.
func (s *site) refuse(statement, table string) (mend func()) {
	s.t.Helper()
	if !testdb.IsPostgres(s.database) {
		s.exec(fmt.Sprintf(`CREATE TRIGGER refuse BEFORE %s ON %s BEGIN SELECT RAISE(ABORT, 'refused'); END`, statement, table))
		return func() { s.exec(`DROP TRIGGER refuse`) }
	}
	s.exec(fmt.Sprintf(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
		CREATE TRIGGER refuse BEFORE %s ON %s FOR EACH ROW EXECUTE FUNCTION refuse()`, statement, table))
	return func() { s.exec(`DROP FUNCTION refuse CASCADE`) }
}
