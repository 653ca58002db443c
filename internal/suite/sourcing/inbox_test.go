package sourcing

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// onPostgres runs a test of what SQLite, with its one writer, cannot do.
func onPostgres(t *testing.T, run func(f *fixture)) {
	t.Parallel()
	run(newSite(t, testdb.Postgres(t)).open(members(), tallies()))
}

func TestAppendTxAppendsIfAndOnlyIfTheCallerCommits(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.exec(createOrders)
		f.changesNothing(func() {
			tx := f.begin(ben.joins())
			testkit.Must(tx.ExecContext(f.ctx, "INSERT INTO orders VALUES (1)"))(t)
			testkit.Check(t, tx.Rollback())
			testkit.Equal(t, "events", f.search(""), nil)
		})

		tx := testkit.Must(f.store.DB().BeginTx(f.ctx, nil))(t)
		testkit.Must(tx.ExecContext(f.ctx, "INSERT INTO orders VALUES (2)"))(t)
		testkit.Check(t, f.log.AppendTx(f.ctx, tx, ana.joins(), count("a")))
		testkit.Check(t, f.log.AppendTx(f.ctx, tx, ana.becomes("Ana Roth")))
		testkit.Check(t, tx.Commit())
		testkit.Equal(t, "versions", versionsOf(f.search("")), []int64{1, 0, 2})
		f.selects("SELECT * FROM orders", "2")
		f.hasMembers(ana.called("Ana Roth"))
		f.selects("SELECT * FROM lethe_inbox")
		f.isSound()
	})
}

func TestAppendTxTakesAPgxTransaction(t *testing.T) {
	onPostgres(t, func(f *fixture) {
		conn := testkit.Must(pgx.Connect(f.ctx, f.database))(t)
		defer func() { testkit.Check(t, conn.Close(f.ctx)) }()
		failsWith(t, pgx.BeginFunc(f.ctx, conn, func(tx pgx.Tx) error {
			testkit.Check(t, f.log.AppendTx(f.ctx, tx, ben.joins()))
			return errChangedMind
		}), errChangedMind)
		testkit.Check(t, pgx.BeginFunc(f.ctx, conn, func(tx pgx.Tx) error { return f.log.AppendTx(f.ctx, tx, ana.joins()) }))
		testkit.Equal(t, "events", len(f.search("")), 1)
		f.hasMembers(ana)
	})
}

func TestOnPostgreSQLASlowTransactionHoldsUpNoOtherWriter(t *testing.T) {
	onPostgres(t, func(f *fixture) {
		slow := f.begin(ana.joins(), count("a"))
		f.append(ben.joins(), count("a"))
		f.enqueue(cleo.joins())
		f.erase(ben)
		f.pruneAll()
		f.rebuild()
		f.hasMembers(ben.erased(), cleo)
		// Its row is older than one that has been drained, and must not be passed over.
		testkit.Check(t, slow.Commit())
		testkit.Equal(t, "the slow events", len(f.stream(ana.stream(), 0)), 1)
		f.hasTallies("a|2")
		f.isSound()
	})
}

func TestAppendTxRefusesAtOnceWhatCouldNotBeAppended(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		f.loseKey(f.subject(ana))
		elsewhere := testdb.SQLite(t)
		if f.isPostgres() {
			elsewhere = testdb.Postgres(t)
		}
		foreign, reader := newSite(t, elsewhere).open().begin(), f.openReadOnly()
		tx := f.begin()
		failsWith(t, f.log.AppendTx(f.ctx, tx, count("a"), lethe.Event{}), lethe.ErrInvalid, "event 2")
		failsWith(t, f.log.AppendTx(f.ctx, tx, ana.becomes("Ana Roth")), lethe.ErrKeyLost)
		failsWith(t, f.log.AppendTx(f.ctx, f.sql(), count("a")), lethe.ErrInvalid, "*sql.DB")
		failsWith(t, f.log.AppendTx(f.ctx, foreign, count("a")), lethe.ErrInvalid, "another store")
		failsWith(t, reader.log.AppendTx(f.ctx, tx, count("a")), lethe.ErrReadOnly)
		testkit.Check(t, tx.Commit())
		testkit.Equal(t, "events", len(f.search("")), 1)
	})
}

func TestTheInboxIsSealedAndAnyProcessDrainsItOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.leaveInInbox(ana.joins(), count("a"), count("a"))
		s.storeHides(append(ana.values(), "member.joined")...)
		readers := []*fixture{s.open(members(), tallies()), s.open(members(), tallies())}
		f := readers[0]
		testkit.Equal(t, "queued", f.info().Queued, 1)
		f.diagnoses(lethe.SeverityWarning, "inbox_waiting")
		for _, err := range together(6, func(n int) error {
			events, err := collect(readers[n%2].log.Search(s.ctx, lethe.Query{}))
			testkit.Equal(t, "events found", len(events), 3)
			return err
		}) {
			testkit.Check(t, err)
		}
		f.hasMembers(ana)
		f.hasTallies("a|2")
		f.isSound()
	})
}

func TestACommittedEventEntersTheLogWithNoFurtherCall(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		heard := make(chan string, 1)
		s.listeners = []lethe.Listener{lethe.Listen(joined, func(_ context.Context, e lethe.Typed[Joined]) { heard <- e.Value.Name })}
		s.open(members()).enqueue(ana.joins())
		testkit.Equal(t, "the name heard", receive(s, heard), ana.name)
		s.hasMembers(ana)
	})
}

func TestAnErasureDrainsTheInboxFirst(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.leaveInInbox(ana.joins(), ben.joins())
		f.erase(ana)
		f.hasMembers(ana.erased(), ben)
		f.storeHides(ana.values()...)
	})
}

func TestAnEventCommittedAfterAnErasureThatItPrecededIsStoredRedacted(t *testing.T) {
	eachCase(t, map[string]time.Time{"with no time": {}, "with a time": start}, func(t *testing.T, s *site, when time.Time) {
		f := s.open(members())
		f.append(ana.becomes(ana.name))
		event := ana.joins()
		event.Time = when
		// SQLite has no erasure while a transaction is open, so its row is held back by hand.
		tx := f.beginInStoppedProcess(event)
		commit := func() { testkit.Check(t, tx.Commit()) }
		if !f.isPostgres() {
			commit()
			commit = f.backUp("lethe_inbox")
			f.exec("DELETE FROM lethe_inbox")
		}
		f.advance(time.Second)
		f.erase(ana)
		f.advance(time.Second)
		commit()
		testkit.Equal(t, "the value", decode(f, joined, 3).Value, Joined{lethe.Redacted, lethe.Redacted, 0, "basic"})
		f.hasMembers(ana.erased())
		failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(ana.email))), lethe.ErrUnknownPerson)
		f.isSound()
	})
}

func TestAQueuedEventIsStoredAsAnAppendWouldStoreIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		native := lethe.Event{
			Action: "note.left", Actor: &lethe.Party{ID: ana.id, Name: ana.name, Email: ana.email},
			Context: []byte(`{"ip":"192.0.2.7"}`), Data: []byte(`{"to":"ben@example.org","n":1}`),
		}
		typed := on("table/7", booked.New(Booking{ana.id, "a window seat", []Guest{{ben.id, ben.name, ben.age}}}))
		native.ID, native.Time, typed.ID, typed.Time = "e-1", start, "e-2", start
		f.enqueue(native, typed)
		f.enqueue(typed)
		testkit.Equal(t, "events", len(f.search("")), 2)
		testkit.Equal(t, "duplicates", f.append(native, typed).Duplicates, 2)
		f.storeHides("192.0.2.7", "a window seat", ana.name, ben.name, ben.email)
	})
}

func TestARowOfTheInboxThatCannotBeAppendedWaitsAndHoldsUpNoOther(t *testing.T) {
	eachCase(t, map[string]func(*fixture){
		"a lost key": func(f *fixture) { f.loseKey(f.rows("SELECT subject FROM members")[0]) },
		"damage": func(f *fixture) {
			f.exec("UPDATE lethe_inbox SET sealed = $1 WHERE number = 1", []byte("damaged"))
		},
	}, func(t *testing.T, s *site, spoil func(*fixture)) {
		f := s.open(members(), tallies())
		f.join(ana)
		f.leaveInInbox(ana.becomes("Ana Roth"))
		spoil(f)
		f.enqueue(count("a"))
		testkit.Equal(t, "events", len(f.search("")), 2)
		f.hasTallies("a|1")
		testkit.Equal(t, "queued", f.info().Queued, 1)
		f.diagnoses(lethe.SeverityWarning, "inbox_waiting")
	})
}

// The inbox's key outlives every erasure, so a row that stays would bring the person back.
func TestAnErasureReachesAQueuedEventThatWaitsForSomeoneElsesKey(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.becomes(ana.name), ben.joins())
		lost := f.subject(ben)
		f.leaveInInbox(ana.joins(), ben.becomes("Ben Adeyemi"))
		f.loseKey(lost)
		f.advance(time.Second)
		f.erase(ana)
		f.advance(40 * day)
		testkit.Check(t, f.tryPrune()) // ends the late window
		testkit.Must(f.log.AcknowledgeLoss(f.ctx, []string{lost}, ""))(t)
		for _, event := range f.search("") {
			hides(t, "an event", []byte(event.JSON), ana.values()...)
		}
		f.storeHides(ana.values()...)
	})
}
