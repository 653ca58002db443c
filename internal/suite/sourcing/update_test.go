package sourcing

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

var errChangedMind = errors.New("the caller changed its mind")

const createOrders = "CREATE TABLE orders (id INTEGER PRIMARY KEY)"

// order does the application's SQL around an append.
func order(ctx context.Context, tx *lethe.Tx, events ...lethe.Event) error {
	return errors.Join(
		testkit.ErrOf(tx.ExecContext(ctx, "INSERT INTO orders VALUES ($1)", 1)),
		testkit.ErrOf(tx.Append(ctx, events...)),
		testkit.ErrOf(tx.ExecContext(ctx, "INSERT INTO orders VALUES ($1)", 2)))
}

func TestUpdateCommitsTheCallersSQLWithItsAppends(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.exec(createOrders)
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error {
			testkit.Check(t, order(ctx, tx, ana.joins(), count("a")))
			testkit.Equal(t, "the outcome", testkit.Must(tx.AppendStream(ctx, ana.stream(), 1, ana.becomes("Ana Roth")))(t), lethe.Appended{Appended: 1, LastSeq: 3, StreamVersion: 2})
			var name string
			testkit.Check(t, tx.QueryRowContext(ctx, "SELECT name FROM members WHERE id = $1", ana.id).Scan(&name))
			testkit.Equal(t, "the name inside the transaction", name, "Ana Roth")
			f.hasMembers()
			return nil
		}))
		f.selects("SELECT * FROM orders", "1", "2")
		f.hasMembers(ana.called("Ana Roth"))
		f.rebuildsTheSame()
		f.isSound()
	})
}

func TestAnUpdateThatFailsLeavesNothing(t *testing.T) {
	eachCase(t, map[string]func(context.Context, *lethe.Tx) error{
		"an error": func(context.Context, *lethe.Tx) error { return errChangedMind },
		"a panic":  func(context.Context, *lethe.Tx) error { panic(errChangedMind) },
		"a failed statement": func(ctx context.Context, tx *lethe.Tx) error {
			return testkit.ErrOf(tx.ExecContext(ctx, "INSERT INTO orders VALUES (1)"))
		},
		"a failed projection that the caller ignores": func(ctx context.Context, tx *lethe.Tx) error {
			_, _ = tx.Append(ctx, count(poison))
			return nil
		},
		"a failed projection's statement that the caller ignores": func(ctx context.Context, tx *lethe.Tx) error {
			_, _ = tx.Append(ctx, ana.joins())
			return nil
		},
	}, func(t *testing.T, s *site, fail func(context.Context, *lethe.Tx) error) {
		heard := s.listen("*")
		broken, _ := brittle()
		f := s.open(members(), broken)
		f.exec(createOrders)
		f.changesNothing(func() {
			defer func() { _ = recover() }()
			if f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error {
				testkit.Check(t, order(ctx, tx, ana.joins(), count("a")))
				return fail(ctx, tx)
			}) == nil {
				t.Error("the update succeeds")
			}
		})
		testkit.Equal(t, "events heard", heard(), nil)
		// The key that was made and rolled back must not be used again.
		f.appendTo(ana.stream(), 0, ana.joins())
		f.reopen(members(), broken)
		testkit.Equal(t, "the name", decode(f, joined, 1).Value.Name, ana.name)
		f.isSound()
	})
}

func TestAnUpdateGoesOnAfterARefusal(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error {
			conflict := errorAs[*lethe.ConflictError](t, testkit.ErrOf(tx.AppendStream(ctx, ana.stream(), 7, ana.joins())))
			failsWith(t, testkit.ErrOf(tx.Append(ctx, lethe.Event{})), lethe.ErrInvalid)
			return testkit.ErrOf(tx.AppendStream(ctx, ana.stream(), conflict.Actual, ana.joins()))
		}))
		f.reopen(members(), tallies())
		f.hasMembers(ana)
		f.rebuildsTheSame()
		f.isSound()
	})
}

// register appends a person unless their address is taken.
func register(ctx context.Context, log *lethe.Log, p person) error {
	return log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
		var taken int
		if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM members WHERE email = $1", p.email).Scan(&taken); err != nil || taken > 0 {
			return err
		}
		return testkit.ErrOf(tx.Append(ctx, p.joins()))
	})
}

func TestACheckMadeInAnUpdateStillHoldsAtItsCommit(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		logs := []*lethe.Log{f.log, f.open(members(), tallies()).log}
		testkit.Check(t, errors.Join(together(12, func(n int) error {
			return register(f.ctx, logs[n%2], person{fmt.Sprint("m", n), ana.name, ana.email, ana.age})
		})...))
		f.selects("SELECT email FROM members", ana.email)
	})
}

func TestAnUpdateSeesWhatOtherProcessesHaveCommitted(t *testing.T) {
	eachCase(t, map[string]func(*site){
		"without the projection": func(s *site) { s.open().join(ana) },
		"through AppendTx":       func(s *site) { s.leaveInInbox(ana.joins()) },
	}, func(t *testing.T, s *site, commit func(*site)) {
		f := s.open(members())
		commit(s)
		testkit.Check(t, register(f.ctx, f.log, person{"m9", "Another Ana", ana.email, 20}))
		testkit.Check(t, f.log.CatchUp(f.ctx))
		f.hasMembers(ana)
	})
}

func TestUsingTheStoreInsideAnUpdateIsAnErrorAndNoDeadlock(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.join(ana)
		testkit.Check(t, f.log.Update(f.ctx, func(ctx context.Context, _ *lethe.Tx) error {
			for _, err := range []error{
				testkit.ErrOf(f.log.Append(ctx, count("a"))),
				testkit.ErrOf(f.log.Erase(ctx, who(ana.id), "")),
				testkit.ErrOf(f.log.Rebuild(ctx, lethe.RebuildOptions{})),
				f.log.CatchUp(ctx),
				f.log.Update(ctx, func(context.Context, *lethe.Tx) error { return nil }),
			} {
				failsWith(t, err, lethe.ErrInvalid, "inside Update")
			}
			return nil
		}))
		testkit.Equal(t, "events", f.info().Events, 1)
	})
}

func TestAStoreOpensOnTheApplicationsDatabaseWithNoNameInCommon(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		own := map[string]bool{"events": true, "keys": true, "logs": true, "streams": true, "inbox": true, "goose_db_version": true}
		for name := range own {
			s.exec("CREATE TABLE " + name + " (n INTEGER); INSERT INTO " + name + " VALUES (7)")
		}
		f := s.open(tallies())
		f.append(on("cart", count("a")))
		f.pruneAll()
		f.rebuild()
		for _, table := range testkit.Must(f.store.Tables(f.ctx))(t) {
			switch {
			case own[table.Name]:
				f.selects("SELECT * FROM "+table.Name, "7")
				testkit.Equal(t, "the class of "+table.Name, table.Class, "")
			case table.Name == "tallies":
				testkit.Equal(t, "the projection's table", table, lethe.Table{Name: "tallies", Class: lethe.ClassDerived, Projection: "tallies", Columns: []string{"counter", "total"}})
			default:
				testkit.Equal(t, "the start of "+table.Name, table.Name[:6], "lethe_")
			}
		}
		var total int
		testkit.Check(t, f.store.DB().QueryRowContext(f.ctx, "SELECT total * n FROM tallies, events").Scan(&total))
		testkit.Equal(t, "a join through the store's connections", total, 7)
	})
}
