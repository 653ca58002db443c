package sourcing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// moreThanThePool is a number of callers that PostgreSQL's connections do not suffice for.
const moreThanThePool = 20

func TestRowsLeftOpenInAnUpdateHoldNothingAfterIt(t *testing.T) {
	const query = "SELECT seq FROM lethe_events"
	eachCase(t, map[string]func(context.Context, *lethe.Tx) error{
		"rows": func(ctx context.Context, tx *lethe.Tx) error {
			rows, err := tx.QueryContext(ctx, query)
			if err != nil {
				return err
			}
			rows.Next()
			return rows.Err()
		},
		"a row": func(ctx context.Context, tx *lethe.Tx) error { return tx.QueryRowContext(ctx, query).Err() },
	}, func(t *testing.T, s *site, leaveOpen func(context.Context, *lethe.Tx) error) {
		f, other := s.open(tallies()), s.open(tallies())
		f.append(count("before"), count("before"))
		for _, outcome := range []error{errors.New("an early return"), nil} {
			err := receive(s, inBackground(func() error {
				return f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error {
					return errors.Join(testkit.ErrOf(tx.Append(ctx, count("update"))), leaveOpen(ctx, tx), outcome)
				})
			}))
			if !errors.Is(err, outcome) {
				t.Fatalf("got the error %v, want %v", err, outcome)
			}
			other.append(count("after"))
			f.append(count("after"))
		}
		f.hasTallies("after|4", "before|2", "update|1")
	})
}

func TestAnUpdateTakesNoStatementWhileItsRowsAreOpen(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(count("a"), count("b"))
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error {
			rows, err := tx.QueryContext(ctx, "SELECT counter FROM tallies")
			testkit.Check(t, err)
			rows.Next()
			failsWith(t, testkit.ErrOf(tx.Append(ctx, count("a"))), lethe.ErrInvalid, "must be closed")
			failsWith(t, testkit.ErrOf(tx.ExecContext(ctx, "DELETE FROM tallies")), lethe.ErrInvalid, "must be closed")
			failsWith(t, tx.QueryRowContext(ctx, "SELECT 1").Scan(new(int)), lethe.ErrInvalid, "must be closed")
			return errors.Join(rows.Err(), rows.Close(), testkit.ErrOf(tx.Append(ctx, count("b"))))
		}))
		f.hasTallies("a|1", "b|2")
	})
}

func TestNoWriteOfTheStoreWaitsForTheUpdateThatItIsIn(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.open(tallies()).in("unopened").close()
		f := s.open()
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, _ *lethe.Tx) error {
			failsWith(t, testkit.ErrOf(f.store.CreateLog(ctx, "new")), lethe.ErrInvalid, "inside Update")
			failsWith(t, f.store.DropProjection(ctx, "tallies"), lethe.ErrInvalid, "inside Update")
			failsWith(t, testkit.ErrOf(f.log.Prune(ctx, lethe.PruneOptions{})), lethe.ErrInvalid, "inside Update")
			return testkit.ErrOf(f.store.Log(ctx, "unopened"))
		}))
	})
}

func TestCloseWaitsForAnUpdateAndCoversItWithACheckpoint(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		inside := f.newStop()
		work := func(ctx context.Context, tx *lethe.Tx) error {
			defer inside.wait()
			return testkit.ErrOf(tx.Append(ctx, count("a")))
		}
		updated := inBackground(func() error { return f.log.Update(f.ctx, work) })
		receive(f.site, inside.reached)
		closed := inBackground(f.store.Close)
		f.until(func() bool { return errors.Is(testkit.ErrOf(f.store.Log(f.ctx, logName)), lethe.ErrClosed) })
		inside.resume()
		testkit.Check(t, receive(f.site, updated))
		testkit.Check(t, receive(f.site, closed))

		testkit.Equal(t, "the checkpoint's size", f.openReadOnly().doctor().Checkpoint, 1)
		failsWith(t, f.log.Update(f.ctx, work), lethe.ErrClosed)
	})
}

func TestWaitingUpdatesLeaveConnectionsForReads(t *testing.T) {
	t.Parallel()
	for name, logs := range map[string]int{"of one log": 1, "each of its own log": moreThanThePool} {
		t.Run(name, func(t *testing.T) {
			f := postgresSite(t).open()
			var tenants []*lethe.Log
			for n := range logs {
				tenants = append(tenants, f.in(fmt.Sprint("tenant-", n)).log)
			}
			inside := f.newStop()
			updates := f.crowd(moreThanThePool, func(ctx context.Context, n int) error {
				log := tenants[n%logs]
				return log.Update(ctx, func(ctx context.Context, _ *lethe.Tx) error {
					inside.wait()
					return testkit.ErrOf(collect(log.ReadStream(ctx, "orders", 0)))
				})
			})
			receive(f.site, inside.reached)
			testkit.Equal(t, "an append to another log", f.append(count("a")).LastSeq, 1)
			testkit.Equal(t, "a read of it", f.info().Events, 1)
			inside.resume()
			for _, update := range updates {
				testkit.Check(t, receive(f.site, update))
			}
		})
	}
}

func TestASubscriptionsLockDoesNotHoldBackVacuum(t *testing.T) {
	f := postgresSite(t).open()
	f.append(count("a"))
	handling, errEnough := f.newStop(), errors.New("enough")
	subscribed := inBackground(func() error {
		return f.log.Subscribe(f.ctx, "mail", "", func(context.Context, lethe.StoredEvent) error {
			handling.wait()
			return errEnough
		})
	})
	receive(f.site, handling.reached)
	f.selects("SELECT backend_xmin::text FROM "+ownBackends+" AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')", "NULL")
	handling.resume()
	failsWith(t, receive(f.site, subscribed), errEnough)
}

func TestACommitThatPostgreSQLHoldsUpEndsAfterItsContext(t *testing.T) {
	f := postgresSite(t).open(tallies())
	f.append(count("a"))
	event := count("b")
	event.ID = "7f3c9a"
	unlock := f.lockTable("lethe_events")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	updated := inBackground(func() error {
		return f.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error { return testkit.ErrOf(tx.Append(ctx, event)) })
	})
	f.untilABackendWaitsForALock()
	cancel()
	testkit.Equal(t, "ids", errorAs[*lethe.UnknownCommitError](t, receive(f.site, updated)).IDs, []string{event.ID})

	unlock()
	f.append(event)
	f.hasTallies("a|1", "b|1")
}

func TestOnSQLiteNoWriteComesBetweenATransactionsReadAndItsAppendTx(t *testing.T) {
	t.Parallel()
	f := newSite(t, testdb.SQLite(t)).open(tallies())
	rival := testkit.Must(f.sql().Conn(f.ctx))(t)
	defer rival.Close()
	testkit.Must(rival.ExecContext(f.ctx, "PRAGMA busy_timeout = 0"))(t)
	read := func(options *sql.TxOptions) *sql.Tx {
		tx := testkit.Must(f.store.DB().BeginTx(f.ctx, options))(t)
		testkit.Check(t, tx.QueryRowContext(f.ctx, "SELECT count(*) FROM tallies").Scan(new(int)))
		return tx
	}

	tx := read(nil)
	failsSaying(t, testkit.ErrOf(rival.ExecContext(f.ctx, "CREATE TABLE rival (n INTEGER)")), "locked")
	testkit.Check(t, f.log.AppendTx(f.ctx, tx, count("a")))
	testkit.Check(t, tx.Commit())

	// One that only reads holds up no writer.
	tx = read(&sql.TxOptions{ReadOnly: true})
	f.append(count("a"))
	testkit.Check(t, tx.Rollback())
	f.hasTallies("a|2")
}
