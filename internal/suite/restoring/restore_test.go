package restoring

import (
	"bytes"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAnaStaysErased(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"backup", "plain copy"} {
		t.Run(way, func(t *testing.T) { each(t, func(t *testing.T, s *site) { anaStaysErased(t, s, way == "backup") }) })
	}
}

func anaStaysErased(t *testing.T, s *site, byBackup bool) {
	s.projections = []lethe.Projection{people}
	f := s.open()
	f.keep(lethe.Retention{Keep: lethe.Day})
	f.add("ana", "ben")
	firstKey, before, file := f.log.PublicKey(), f.checkpoint(), f.backup()
	f.close()
	putBack := s.plainCopy()

	// This replica sees nothing of what follows, so its head never goes backwards.
	idle := s.open()
	testkit.Equal(t, "before", idle.names(), "ana ben")
	f = s.open()
	f.add("cyd", "ana", "ben")
	cyd := f.subject("cyd")
	f.erase("ana")
	f.prune()
	archived := testkit.Must(f.log.Info(f.ctx))(t).Pruned
	hold := testkit.Must(f.log.PlaceHold(f.ctx, who("ben"), "case 7"))(t)
	f.add("dee")
	after, last := f.checkpoint(), f.size()

	var done []lethe.Recovery
	if byBackup {
		done = s.restore(file).Recoveries
		testkit.Equal(t, "through the idle replica", idle.names(), "- ben - - ben")
	} else {
		putBack(s)
		for _, replica := range []*fixture{idle, f, s.open()} {
			fails(t, testkit.ErrOf(replica.search("")), lethe.ErrBehindArchive, "lethe recover")
			fails(t, testkit.ErrOf(replica.log.Append(f.ctx, signIn("eve"))), lethe.ErrBehindArchive, "lethe recover")
		}
		if !s.isPostgres() {
			f = s.open()
		}
		planned := testkit.Must(f.store.Recover(f.ctx, lethe.RecoverOptions{DryRun: true}))(t)
		fails(t, testkit.ErrOf(f.search("")), lethe.ErrBehindArchive, "lethe recover")
		done = s.connect().recover()
		testkit.Equal(t, "the loss that was planned", planned[0].Loss, done[0].Loss)
	}
	loss := lethe.Loss{Epoch: 1, First: archived + 1, Last: last}
	testkit.Equal(t, "the names", f.names(), "- ben - - ben")
	testkit.Equal(t, "the recovery", done, []lethe.Recovery{{Log: "default", Adopted: archived - 3, Loss: loss, PublicKey: f.log.PublicKey(), Erased: 1, LostKeys: 1, Holds: 1}})
	testkit.Equal(t, "the projection", f.projected(), "- ben - - ben")
	fails(t, testkit.ErrOf(f.log.Person(f.ctx, who("ana"))), lethe.ErrUnknownPerson, "")
	if bytes.Contains(testdb.Dump(t, s.database), []byte(address("ana"))) {
		t.Error("the database holds Ana's address")
	}
	holds := testkit.Must(f.log.Holds(f.ctx))(t)
	if len(holds) != 1 || holds[0].ID != hold.ID || holds[0].Reason != "case 7" {
		t.Errorf("the holds are %+v", holds)
	}
	f.add("cyd")
	testkit.Equal(t, "after an append", f.names(), "- ben - - ben cyd")
	testkit.Equal(t, "Ben's erasure", f.erase("ben").State, lethe.ReceiptHeld)

	report := f.verify(firstKey, before, f.checkpoint())
	testkit.Equal(t, "the lost events", report.Losses, []lethe.Loss{loss})
	testkit.Equal(t, "the lost keys", report.LostKeys, []string{cyd})
	if report := testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{Checkpoint: after}))(t); report.OK {
		t.Error("the log is said to extend a checkpoint of events that were lost")
	}
	testkit.Equal(t, "another recovery", f.recover(), []lethe.Recovery{})
}

func TestABackupMovesBetweenDatabases(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.projections = []lethe.Projection{people}
		f := s.open()
		f.keep(lethe.Retention{Keep: lethe.Day})
		f.add("ana", "ben")
		f.prune()
		f.erase("ana")
		f.in("other").add("ana")
		testkit.Must(f.log.AppendStream(f.ctx, "team-1", 0, signIn("cyd")))(t)
		tx := testkit.Must(f.store.DB().BeginTx(f.ctx, nil))(t)
		testkit.Check(t, f.log.AppendTx(f.ctx, tx, signIn("dee")))
		testkit.Check(t, tx.Commit())
		file, publicKey, kept := f.backup(), f.log.PublicKey(), f.checkpoint()
		proof := testkit.Must(f.log.ProveInclusion(f.ctx, 2))(t)
		f.close()

		if s.isPostgres() {
			s.database = testdb.SQLite(t)
		} else {
			s.database = testdb.Postgres(t)
		}
		// The restoring program lacks the projection.
		s.projections = nil
		restored := s.restore(file)
		testkit.Equal(t, "recoveries", restored.Recoveries, []lethe.Recovery{})
		testkit.Equal(t, "unbuilt", restored.Unbuilt, []string{"people"})
		bare := s.open()
		testkit.Equal(t, "the same proof", testkit.Must(bare.log.ProveInclusion(f.ctx, 2))(t), proof)
		bare.erase("cyd")
		s.advance(2 * day)
		fails(t, testkit.ErrOf(bare.log.Prune(f.ctx, lethe.PruneOptions{})), lethe.ErrMissingProjection, "people")

		s.projections = []lethe.Projection{people}
		f = s.open()
		testkit.Equal(t, "the projection", f.projected(), "- ben - dee")
		testkit.Equal(t, "the other log's", f.in("other").projected(), "ana")
		testkit.Must(f.log.AppendStream(f.ctx, "team-1", 1, signIn("ben")))(t)
		f.in("new").add("eve")
		f.prune()
		testkit.Equal(t, "the names", f.names(), "- ben - dee ben")
		testkit.Equal(t, "losses", f.verify(publicKey, kept).Losses, nil)
		for _, statement := range []string{`DELETE FROM lethe_events`, `UPDATE lethe_events SET tag = 0`} {
			fails(t, testkit.ErrOf(f.store.DB().Exec(statement)), nil, "lethe: events")
		}
	})
}

func TestARestoreRefusesBeforeItChangesAnything(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		f := s.open()
		f.add("ana")
		file := f.backup()
		f.add("ben")
		fails(t, testkit.ErrOf(s.tryRestore(file[:len(file)-1])), nil, "damaged or cut short")

		other := newSite(t, testdb.SQLite(t))
		other.open().close()
		fails(t, testkit.ErrOf(other.tryRestore(file)), lethe.ErrWrongMasterKey, "the backup was made with")
		other.dir = s.dir
		fails(t, testkit.ErrOf(other.tryRestore(file)), nil, "the database holds store")
		noArchive := s.options()
		noArchive.Archive, noArchive.Dir = nil, t.TempDir()
		fails(t, testkit.ErrOf(lethe.Restore(s.ctx, noArchive, bytes.NewReader(file), lethe.RestoreOptions{})), lethe.ErrWrongArchive, "empty or missing")

		planned := testkit.Must(lethe.Restore(s.ctx, s.options(), bytes.NewReader(file), lethe.RestoreOptions{DryRun: true}))(t)
		testkit.Equal(t, "what it would undo", planned.Behind, []lethe.Behind{{Log: "default", Events: 1, Newest: 2}})
		testkit.Equal(t, "the names", f.names(), "ana ben")
		f.in("new").checkpoint()
		elsewhere := s.options()
		elsewhere.Database = testdb.SQLite(t)
		planned = testkit.Must(lethe.Restore(s.ctx, elsewhere, bytes.NewReader(file), lethe.RestoreOptions{DryRun: true}))(t)
		testkit.Equal(t, "what the archive alone says", planned.Behind, []lethe.Behind{{Log: "new", Gone: true}})

		// No checkpoint has Ben's event, and the restore still counts it.
		later := f.backup()
		testkit.Equal(t, "the loss", s.restore(file).Recoveries[0].Loss, lethe.Loss{Epoch: 1, First: 2, Last: 2})
		f.add("cyd")
		fails(t, testkit.ErrOf(s.tryRestore(later)), nil, "an earlier recovery gave up")
		testkit.Equal(t, "the names", f.names(), "ana cyd")
	})
}

func TestARestoreThatFailsLeavesTheStore(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.projections = []lethe.Projection{people}
		f := s.open()
		f.add("ana")
		file := f.backup()
		f.add("ben")
		// This is found only once the events have been replaced.
		testkit.Must(f.store.DB().Exec(`ALTER TABLE lethe_upkeep RENAME COLUMN fault TO other`))(t)
		restored, err := s.tryRestore(file)
		fails(t, err, nil, "column fault")
		testkit.Equal(t, "done", restored.Done, false)
		testkit.Equal(t, "the names", f.names()+", "+f.projected(), "ana ben, ana ben")
		fails(t, testkit.ErrOf(f.store.DB().Exec(`DELETE FROM lethe_events`)), nil, "lethe: events")
	})
}
