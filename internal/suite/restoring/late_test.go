package restoring

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/engine"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func (f *fixture) exec(query string, args ...any) {
	f.t.Helper()
	testkit.Must(f.store.DB().Exec(query, args...))(f.t)
}

func (f *fixture) count(from string) (count int) {
	f.t.Helper()
	testkit.Check(f.t, f.store.DB().QueryRow(`SELECT count(*) FROM `+from).Scan(&count))
	return count
}

// addEarly appends a sign-in from before any erasure.
func (f *fixture) addEarly(name string) {
	f.t.Helper()
	event := signIn(name)
	event.Time = start.Add(-time.Hour)
	testkit.Must(f.log.Append(f.ctx, event))(f.t)
}

// queued returns the row that a sign-in has in the inbox, and leaves nothing there.
func (f *fixture) queued(name string) (row []byte) {
	f.t.Helper()
	tx := testkit.Must(f.store.DB().Begin())(f.t)
	defer func() { testkit.Check(f.t, tx.Rollback()) }()
	testkit.Check(f.t, f.log.AppendTx(f.ctx, tx, signIn(name)))
	testkit.Check(f.t, tx.QueryRow(`SELECT sealed FROM lethe_inbox`).Scan(&row))
	return row
}

const enqueue = `INSERT INTO lethe_inbox (log, sealed) VALUES (1, $1)`

func (s *site) lateFiles() int {
	return len(testkit.Must(filepath.Glob(s.path("archive/logs/*/*/data/late/*")))(s.t))
}

func TestSomeoneWhoIsNewerThanTheBackupStaysErased(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ben")
		row, publicKey := f.queued("cyd"), f.log.PublicKey()
		f.close()
		f = s.connect()
		f.exec(enqueue, row)
		f.close()
		putBack := s.plainCopy()
		f = s.open()
		f.addEarly("ana")
		f.erase("ana")
		f.erase("cyd")
		f.close()

		putBack(s)
		s.connect().recover()
		f = s.open()
		f.addEarly("ana")
		testkit.Equal(t, "one from the backup's inbox, and one sent again", f.names(), "ben - -")
		f.verify(publicKey)
		testkit.Equal(t, "files of late hashes", s.lateFiles(), 2)
		s.advance(31 * day)
		testkit.Must(engine.Of(f.store).ExpireLateHashes(f.ctx))(t)
		testkit.Equal(t, "after the window", s.lateFiles()+f.count("lethe_late"), 0)
	})
}

func TestAKeyThatWasGivenUpDoesNotComeBack(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana", "ben")
		file, subject := f.backup(), f.subject("ana")
		f.exec(`DELETE FROM lethe_keys WHERE subject = $1`, subject)
		testkit.Must(f.log.AcknowledgeLoss(f.ctx, []string{subject}, ""))(t)
		f.close()
		s.restore(file)
		testkit.Equal(t, "the names", s.open().names(), "- ben")
	})
}

func TestALateKeyOutlastsARotationOnlyByItsWindows(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana", "ben")
		f.erase("ana")
		s.advance(20 * day)
		f.rotate("second.key")
		f.erase("ben")
		f.addEarly("ana")
		f.addEarly("ben")
		testkit.Equal(t, "late events under both keys", f.names(), "- - - -")
		isDestroyed := func() bool {
			var wrapped []byte
			testkit.Check(t, f.store.DB().QueryRow(`SELECT wrapped FROM lethe_keys WHERE log = 1 AND purpose = 'late' AND subject = ''`).Scan(&wrapped))
			return wrapped[0] == 0
		}
		testkit.Equal(t, "the first key is destroyed within its window", isDestroyed(), false)
		s.advance(11 * day)
		testkit.Must(engine.Of(f.store).ExpireLateHashes(f.ctx))(t)
		testkit.Equal(t, "and after it", isDestroyed(), true)
		f = s.open()
		f.addEarly("ben")
		testkit.Equal(t, "the later window", f.names(), "- - - - -")
		f.verify(f.log.PublicKey())
	})
}

func TestTheNewKeyOpensNoOldRowOfTheInbox(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		waiting, copied := f.queued("ana"), f.queued("ben")
		f.exec(enqueue, waiting)
		f.rotate("second.key")
		f.close()
		testkit.Check(t, os.Remove(s.path("master.key")))
		f = s.open()
		f.exec(enqueue, copied)
		testkit.Equal(t, "the names", f.names(), "ana")
	})
}

// onPostgres is for work beside a caller's transaction, which on SQLite holds the only write lock.
func onPostgres(t *testing.T, run func(s *site)) {
	t.Parallel()
	run(newSite(t, testdb.Postgres(t)))
}

func TestARotationWaitsForACallersTransaction(t *testing.T) {
	onPostgres(t, func(s *site) {
		f := s.open()
		tx := testkit.Must(f.store.DB().Begin())(t)
		defer func() { _ = tx.Rollback() }()
		testkit.Check(t, f.log.AppendTx(f.ctx, tx, signIn("ana")))
		ctx, cancel := context.WithCancel(f.ctx)
		ended := make(chan error, 1)
		go func() { ended <- testkit.ErrOf(f.tryRotate(ctx, "second.key")) }()
		for len(ended) == 0 && f.count(`pg_stat_activity WHERE query LIKE 'SELECT virtualtransaction%ANY%'`) == 0 {
			time.Sleep(time.Millisecond)
		}
		cancel()
		fails(t, <-ended, context.Canceled, "not finished")
		testkit.Check(t, tx.Commit())
		f.rotate("second.key")
		testkit.Equal(t, "rows in the inbox", f.count("lethe_inbox"), 0)
	})
}

func TestARowIsSealedAnewIfARotationOvertakesIt(t *testing.T) {
	onPostgres(t, func(s *site) {
		f, other := s.open(), s.open()
		// AppendTx reads the clock after the head, and before it inserts.
		s.onStep.Store(new(func() error {
			s.onStep.Store(nil)
			return testkit.ErrOf(other.tryRotate(f.ctx, "second.key"))
		}))
		row := f.queued("ana")
		s.key = "second.key"
		f = s.open()
		f.exec(enqueue, row)
		testkit.Equal(t, "with the new key alone", f.names(), "ana")
	})
}

func TestAChangedCountOfKeysHidesNoErasure(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f, replica := s.open(), s.open()
		f.add("ana")
		replica.names()
		numbers := func() (token, changes int64) {
			testkit.Check(t, f.store.DB().QueryRow(`SELECT token, key_changes FROM lethe_heads WHERE log = 1`).Scan(&token, &changes))
			return token, changes
		}
		token, changes := numbers()
		f.erase("ana")
		next, _ := numbers()
		f.exec(`UPDATE lethe_heads SET key_changes = $1 WHERE log = 1`, token+changes-next)
		testkit.Equal(t, "the names", replica.names(), "-")
	})
}
