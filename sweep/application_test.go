package sweep_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/sweep"
)

func TestTheApplicationsDeleteFunction(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer, team text, at timestamp, body text, PRIMARY KEY (team, id)); CREATE TABLE gone (id integer)`)
		f.fill("t", 7, "i, 'red', "+old+", 'first'")
		broken := errors.New("the file store is down")
		rule := endsAt("t", "at")
		rule.Delete = func(ctx context.Context, tx sweep.Tx, key []any) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM t WHERE team = $1 AND id = $2`, key...)
			f.must(err)
			_, err = tx.ExecContext(ctx, `INSERT INTO gone VALUES ($1)`, key[1])
			f.must(err)
			switch key[1] {
			case int64(1):
				_, err = tx.ExecContext(ctx, `UPDATE t SET body = 'edited' WHERE id = 2`)
			case int64(4):
				err = broken
			case int64(5):
				err = sweep.ErrSkip
			}
			return err
		}
		registry := f.registry(10, rule)
		report, err := registry.Run(f.Context(), sweep.RunOptions{})
		if !errors.Is(err, broken) || report.Purged != (sweep.Purged{Deleted: 4, Skipped: 3}) {
			f.Fatalf("got %+v, %v", report.Purged, err)
		}
		f.want(`SELECT id FROM t`, "2 4 5")
		f.want(`SELECT id FROM gone`, "1 3 6 7")

		broken = nil
		f.run(registry, sweep.RunOptions{}, sweep.Purged{Deleted: 2, Skipped: 1})
		f.want(`SELECT id FROM t`, "5")
	})
}

func TestTransactionsOfTheApplication(t *testing.T) {
	onBoth(t, func(f fixture) {
		pool := f.db.DB
		pool.SetMaxOpenConns(1)
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp); CREATE TABLE child (t integer REFERENCES t)`)
		f.fill("t", 8, "i, "+old)
		f.exec(`INSERT INTO child VALUES (2)`)
		renewal := `UPDATE t SET at = ` + recent + ` WHERE id = 1 AND at = ` + old
		transact := func(ctx context.Context, work func(context.Context, sweep.Tx) error) error {
			f.exec(renewal) // after the row was found due, where reads do not come this way
			tx, err := pool.BeginTx(ctx, nil)
			f.must(err)
			if err := work(ctx, tx); err != nil {
				return errors.Join(err, tx.Rollback())
			}
			return tx.Commit()
		}
		f.db.Transact = transact
		if !f.postgres {
			_, err := f.registry(3, endsAt("t", "at")).Run(f.Context(), sweep.RunOptions{})
			wantError(f.T, err, "foreign keys are off")
			f.exec(`PRAGMA foreign_keys = ON; UPDATE t SET at = ` + old)
		}
		f.sweep(endsAt("t", "at"), sweep.Purged{Deleted: 6, Skipped: 1})
		f.want(`SELECT id FROM t`, "1 2")

		f.exec(`DELETE FROM child`)
		alone := &sweep.Database{Transact: transact}
		_, err := alone.Participant(endsAt("t", "at")).Purge(f.Context(), cutoff, 3)
		f.must(err)
		f.want(`SELECT id FROM t`, "1")
	})
}

func TestUnderALogsLock(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, database string) {
		f := fixture{T: t}
		store, err := lethe.Open(t.Context(), lethe.Options{Dir: t.TempDir(), Database: database})
		f.must(err)
		defer func() { f.must(store.Close()) }()
		log, err := store.CreateLog(t.Context(), "default")
		f.must(err)
		f.db = &sweep.Database{DB: store.DB(), Transact: func(ctx context.Context, work func(context.Context, sweep.Tx) error) error {
			return log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error { return work(ctx, tx) })
		}}
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp);
			CREATE TABLE child (plain integer REFERENCES t, late integer REFERENCES t DEFERRABLE INITIALLY DEFERRED)`)
		f.fill("t", 8, "i, "+old)
		f.exec(`INSERT INTO child VALUES (2, 7)`)
		f.sweep(endsAt("t", "at"), sweep.Purged{Deleted: 6, Skipped: 2})
		f.want(`SELECT id FROM t`, "2 7")
	})
}

func TestAnInterruptionUndoesOneRow(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.db.DB.SetMaxOpenConns(1)
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp)`)
		f.fill("t", 4, "i, "+old)
		ctx, interrupt := context.WithCancel(f.Context())
		defer interrupt()
		rule := endsAt("t", "at")
		rule.Delete = func(ctx context.Context, tx sweep.Tx, key []any) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM t WHERE id = $1`, key...)
			if key[0] == int64(3) {
				interrupt()
			}
			return errors.Join(err, ctx.Err())
		}
		registry := f.registry(10, rule)
		report, err := registry.Run(ctx, sweep.RunOptions{})
		if !errors.Is(err, context.Canceled) || report.Purged != (sweep.Purged{Deleted: 2, More: true}) {
			f.Fatalf("got %+v, %v", report.Purged, err)
		}
		f.want(`SELECT id FROM t`, "3 4")
		if !f.postgres {
			f.want(`PRAGMA foreign_keys`, "0")
		}
		f.exec(`DELETE FROM t WHERE id = 3`) // which waits for the rollback
		f.run(registry, sweep.RunOptions{}, sweep.Purged{Deleted: 1})
	})
}

func TestReplicasAtOnce(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.exec(`CREATE TABLE t (id integer PRIMARY KEY, at timestamp)`)
		f.fill("t", 300, "i, CASE WHEN i = 150 THEN "+recent+" ELSE "+old+" END"+map[bool]string{true: "::timestamp"}[f.postgres])
		first := f.registry(20, endsAt("t", "at"))
		var deleted atomic.Int64
		var runs sync.WaitGroup
		for _, registry := range []*sweep.Registry{first, first, newFixture(f.T, f.location).registry(20, endsAt("t", "at"))} {
			runs.Go(func() {
				report, err := registry.Run(f.Context(), sweep.RunOptions{})
				if deleted.Add(report.Deleted); err != nil {
					f.Error(err)
				}
			})
		}
		runs.Wait()
		f.want(`SELECT id FROM t`, "150")
		if deleted.Load() != 299 {
			f.Errorf("they counted %d rows, want 299", deleted.Load())
		}
	})
}
