package admission_test

import (
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/admission"
	"github.com/lethe/lethe/internal/testdb"
)

var _ admission.Tx = (*lethe.Tx)(nil)

// The ledger's name needs quoting.
const ledger, quotedLedger = `Sign "ups"; --`, `"Sign ""ups""; --"`

type replica struct {
	*testing.T
	db     *sql.DB
	budget *admission.Budget
	now    time.Time
}

func start(t *testing.T, database string, limit int) *replica {
	r := &replica{T: t, db: testdb.Open(t, database), now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	var err error
	r.budget, err = admission.New(admission.Options{Table: ledger, Limit: limit, Window: time.Hour, Now: func() time.Time { return r.now }})
	r.must(err)
	if !testdb.IsPostgres(database) {
		r.exec(`PRAGMA journal_mode = WAL`)
	}
	r.must(r.budget.Create(t.Context(), r.db))
	r.exec(`CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY)`)
	return r
}

func (r *replica) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *replica) exec(statement string) {
	r.Helper()
	_, err := r.db.Exec(statement)
	r.must(err)
}

func (r *replica) transact(work func(*sql.Tx) error) error {
	tx, err := r.db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// create takes the budget first, so that nothing but its own lock orders the callers.
func (r *replica) create(name string) error {
	return r.transact(func(tx *sql.Tx) error {
		if err := r.budget.Take(r.Context(), tx); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO accounts VALUES ($1)`, name)
		return err
	})
}

func (r *replica) fill(successes ...time.Time) {
	r.Helper()
	r.must(r.transact(func(tx *sql.Tx) error { return r.budget.Fill(r.Context(), tx, successes) }))
}

func (r *replica) wantRows(table string, want int) {
	r.Helper()
	var got int
	r.must(r.db.QueryRow(`SELECT count(*) FROM ` + table).Scan(&got))
	if got != want {
		r.Fatalf("%s has %d rows, want %d", table, got, want)
	}
}

func (r *replica) wantRefusal(wait time.Duration) {
	r.Helper()
	err := r.create("refused")
	if refused, ok := errors.AsType[*admission.RefusedError](err); !ok || refused.RetryAfter != wait {
		r.Fatalf("got %v, want a refusal for %s", err, wait)
	}
}

func TestDeletionRefundsNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		r := start(t, database, 100)
		for range 100 {
			r.must(r.create("ana"))
			r.exec(`DELETE FROM accounts`)
		}
		r.wantRefusal(time.Hour)

		r.must(r.db.Close())
		r = start(t, database, 100)
		r.wantRefusal(time.Hour)

		r.now = r.now.Add(3601 * time.Second)
		r.must(r.create("ana"))
		r.wantRows(quotedLedger, 1)
	})
}

func TestAttemptsAtOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		replicas := []*replica{start(t, database, 100), start(t, database, 100), start(t, database, 100)}
		for _, r := range replicas {
			r.db.SetMaxOpenConns(8)
			r.db.SetMaxIdleConns(8)
		}
		var refusals atomic.Int32
		var attempts sync.WaitGroup
		for i := range 115 {
			attempts.Go(func() {
				err := replicas[i%len(replicas)].create(strconv.Itoa(i))
				if _, refused := errors.AsType[*admission.RefusedError](err); refused {
					refusals.Add(1)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
		attempts.Wait()
		if refusals.Load() != 15 {
			t.Errorf("%d were refused, want 15", refusals.Load())
		}
		replicas[0].wantRows("accounts", 100)
		replicas[0].wantRows(quotedLedger, 100)
	})
}

func TestFailuresTakeNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		r := start(t, database, 2)
		r.must(r.create("ana"))
		if err := r.create("ana"); err == nil || !strings.Contains(strings.ToLower(err.Error()), "unique") {
			t.Fatalf("got %v, want a conflict", err)
		}
		tx, err := r.db.Begin()
		r.must(err)
		r.must(r.budget.Take(t.Context(), tx))
		r.must(tx.Rollback())

		r.must(r.create("ben"))
		r.wantRefusal(time.Hour)
		r.wantRows(quotedLedger, 2)
	})
}

func TestTheWindowRolls(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		r := start(t, database, 2)
		first := r.now
		r.must(r.create("ana"))
		r.now = first.Add(20 * time.Minute)
		r.must(r.create("ben"))
		r.wantRefusal(40 * time.Minute)

		r.now = first.Add(-5 * time.Hour)
		r.wantRefusal(6 * time.Hour)

		r.now = first.Add(time.Hour - time.Microsecond)
		r.wantRefusal(time.Second)
		r.now = first.Add(time.Hour)
		r.must(r.create("cy"))
		r.wantRefusal(20 * time.Minute)

		lowered := start(t, database, 1)
		lowered.now = r.now
		lowered.wantRefusal(time.Hour)
	})
}

func TestPruningIsBounded(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		r := start(t, database, 2)
		r.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
			INSERT INTO ` + quotedLedger + ` SELECT i, i FROM n`)
		r.must(r.create("ana"))
		r.wantRows(quotedLedger, 201)
		r.must(r.create("ben"))
		r.wantRows(quotedLedger, 2)
	})
}

func TestFill(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database string) {
		r := start(t, database, 3)
		ago := func(minutes time.Duration) time.Time { return r.now.Add(-minutes * time.Minute) }
		r.fill(ago(60), ago(90))
		r.wantRows(quotedLedger, 0)

		for range 2 {
			r.fill(ago(10), ago(50), ago(-5), ago(70), ago(30))
			r.wantRows(quotedLedger, 3)
			r.wantRefusal(30 * time.Minute)
		}

		rows, err := r.db.Query(`SELECT * FROM ` + quotedLedger)
		r.must(err)
		defer rows.Close()
		if columns, _ := rows.Columns(); !slices.Equal(columns, []string{"seq", "admitted_at"}) {
			t.Errorf("the ledger holds %v", columns)
		}
		r.must(rows.Err())
	})
}

func TestWhatCannotHoldTheLockIsRefused(t *testing.T) {
	r := start(t, testdb.Postgres(t), 2)
	if err := r.budget.Take(t.Context(), r.db); err == nil || !strings.Contains(err.Error(), "pass the transaction") {
		t.Errorf("with a pool: %v", err)
	}
	for _, level := range []sql.IsolationLevel{sql.LevelRepeatableRead, sql.LevelSerializable} {
		tx, err := r.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
		r.must(err)
		if err := r.budget.Take(t.Context(), tx); err == nil || !strings.Contains(err.Error(), "begin it as READ COMMITTED") {
			t.Errorf("%s: %v", level, err)
		}
		r.must(tx.Commit())
	}
	r.wantRows(quotedLedger, 0)
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]admission.Options{
		"not a table's name": {Limit: 1, Window: time.Hour},
		"the limit is 0":     {Table: "t", Window: time.Hour},
		"the window is 3.6":  {Table: "t", Limit: 1, Window: 3600},
	} {
		if _, err := admission.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
