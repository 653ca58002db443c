package sourcing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAProjectionHoldsPlaintextAsSoonAsTheAppendReturns(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.append(ana.joins(), ana.becomes("Ana Lind"), count("a"))
		f.hasMembers(ana.called("Ana Lind"))
		f.selects("SELECT subject FROM members", f.subject(ana))
		f.in("other").append(ben.joins(), count("a"))
		f.hasTallies("a|1")
		hides(t, "the records", fmt.Sprint(f.rows("SELECT record FROM lethe_events")), "Ana Lind", ana.name, ana.email)
	})
}

func TestAFailingProjectionFailsThatAppendAlone(t *testing.T) {
	eachCase(t, map[string]func(lethe.Tables, string) error{
		"an error": func(lethe.Tables, string) error { return errPoison },
		"a panic":  func(_ lethe.Tables, name string) error { panic(name) },
		"a broken constraint": func(tables lethe.Tables, name string) error {
			return tables.Exec("INSERT INTO tallies VALUES ($1, 1), ($1, 1)", name)
		},
		"a null, with the error ignored": func(tables lethe.Tables, name string) error {
			_ = tables.Exec("INSERT INTO tallies VALUES ($1, NULL)", name)
			return nil
		},
		"a value of the wrong type": func(tables lethe.Tables, name string) error {
			return tables.QueryRow("SELECT CAST($1 AS TEXT)", name).Scan(new(int))
		},
		"a failed cast": func(tables lethe.Tables, name string) error {
			return errors.Join(
				tables.Exec("UPDATE tallies SET total = CAST(CAST($1 AS TEXT) AS INTEGER)", name),
				tables.Exec("UPDATE tallies SET total = NULL"))
		},
		"an argument that cannot be sent": func(tables lethe.Tables, name string) error {
			return tables.Exec("UPDATE tallies SET total = $1", Renamed{name})
		},
		"bad SQL": func(tables lethe.Tables, name string) error { return tables.Exec("UPDATE absent SET n = $1", name) },
	}, func(t *testing.T, s *site, fail func(lethe.Tables, string) error) {
		f := s.open(members(), withHandler(tallies(), lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
			if e.Value.Name == ana.name {
				return fail(tables, e.Value.Name)
			}
			return nil
		})))
		// Appends that arrive while an update has the lock share the next commit.
		const writers, culprit = 9, 4
		outcome, arrived := make(chan []error), make(chan struct{}, writers)
		testkit.Check(t, f.log.Update(f.ctx, func(context.Context, *lethe.Tx) error {
			go func() {
				outcome <- together(writers, func(n int) error {
					events := []lethe.Event{on("cart", count("a"))}
					if arrived <- struct{}{}; n == culprit {
						events = append(events, ana.joins())
					}
					return testkit.ErrOf(f.log.Append(f.ctx, events...))
				})
			}()
			for range writers {
				<-arrived
			}
			return nil
		}))
		errs := <-outcome
		testkit.Equal(t, "the projection blamed", errorAs[*lethe.ProjectionError](t, errs[culprit]).Projection, "tallies")
		hides(t, "the error", errs[culprit].Error(), ana.values()...)
		testkit.Check(t, errors.Join(slices.Delete(errs, culprit, culprit+1)...))
		f.hasTallies("a|8")
		f.hasMembers()
		testkit.Equal(t, "versions", versionsOf(f.search("")), span(1, writers-1))
		failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(ana.id))), lethe.ErrUnknownPerson)
		f.isSound()
	})
}

func TestAProjectionErrorWrapsTheHandlersOwn(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		broken, _ := brittle()
		f := s.open(broken)
		err := testkit.ErrOf(f.log.Append(f.ctx, count("a"), count(poison)))
		failsWith(t, err, errPoison)
		failsOn(t, err, "tallies", 2)
		f.hasTallies()
	})
}

// leaders reads tallies, and notes each counter's total after every event.
func leaders() lethe.Projection {
	return lethe.Projection{
		Name: "leaders", Log: logName, Reads: []string{"tallies"},
		Schema: "CREATE TABLE leaders (seq INTEGER, counter TEXT, total INTEGER)",
		Handlers: []lethe.Handler{{Action: "thing.*", Apply: func(tables lethe.Tables, e lethe.StoredEvent) error {
			if err := tables.QueryRow("SELECT seq FROM leaders WHERE seq = $1", e.Seq).Scan(new(int)); !errors.Is(err, sql.ErrNoRows) {
				return fmt.Errorf("the event is there already: %w", err)
			}
			return tables.Query(func(row lethe.Row) error {
				var counter string
				var total int
				if err := row.Scan(&counter, &total); err != nil {
					return err
				}
				return tables.Exec("INSERT INTO leaders VALUES ($1, $2, $3)", e.Seq, counter, total)
			}, "SELECT counter, total FROM tallies ORDER BY counter")
		}}},
	}
}

func TestAHandlerReadsAnEarlierProjectionAsItWasAtItsEvent(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		want := []string{"1|a|1", "2|a|1", "2|b|1", "3|a|2", "3|b|1"}
		f := s.open(tallies())
		f.append(count("a"))
		f.reopen(tallies(), leaders())
		s.open().append(count("b"))
		f.append(count("a"))
		f.selects("SELECT * FROM leaders", want...)
		f.rebuild("leaders")
		f.selects("SELECT * FROM leaders", want...)
		f.pruneAll()
		f.rebuildsTheSame()
	})
}

func TestAProjectionThatIsBehindOneItReadsStallsUntilItIsRebuilt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies(), leaders())
		s.open(tallies()).append(count("a"), count("a"))
		failsOn(t, f.log.CatchUp(f.ctx), "leaders", 1)
		f.diagnoses(lethe.SeverityCritical, "projection_stalled")
		f.rebuild("leaders")
		f.selects("SELECT * FROM leaders", "1|a|1", "2|a|2")
	})
}

func TestAReplayCannotReachTablesThatAreNotItsOwn(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.exec(createOrders)
		f := s.open(withHandler(tallies(), lethe.On(counted, func(tables lethe.Tables, _ lethe.Typed[Counted]) error {
			return tables.Exec("DELETE FROM orders")
		})))
		f.append(count("a"))
		f.exec("INSERT INTO orders VALUES (1)")
		failsOn(t, f.tryRebuild(), "tallies", 1)
		f.selects("SELECT * FROM orders", "1")
	})
}

func TestAValueDerivedFromAPersonalOneIsRedactedLiveAndInAReplay(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		f := s.open(withHandler(members(), lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
			return tables.Exec("UPDATE members SET name = $1, age = age + 1 WHERE subject = $2", strings.ToUpper(e.Value.Name), e.Subject)
		})))
		f.join(ana)
		f.erase(ana)
		f.hasMembers(ana.erased())
		f.rebuildsTheSame()
	})
}

func TestEachOwnerOfARowIsRedactedAlone(t *testing.T) {
	seats := lethe.Projection{
		Name: "seats", Log: logName, Schema: "CREATE TABLE seats (host TEXT, wish TEXT, guest TEXT, name TEXT)",
		Personal: []lethe.PersonalColumns{{Table: "seats", Subject: "host", Columns: []string{"wish"}}, {Table: "seats", Subject: "guest", Columns: []string{"name"}}},
		Handlers: []lethe.Handler{lethe.On(booked, func(tables lethe.Tables, e lethe.Typed[Booking]) error {
			return tables.Exec("INSERT INTO seats VALUES ($1, $2, $3, $4)", e.Subject, e.Value.Wish, e.SubjectOf("guests.0.name"), e.Value.Guests[0].Name)
		})},
	}
	eachSite(t, func(_ *testing.T, s *site) {
		f := s.open(seats)
		f.append(booked.New(Booking{ana.id, "window", []Guest{{ben.id, ben.name, 0}}}), booked.New(Booking{ben.id, "terrace", []Guest{{ana.id, ana.name, 0}}}))
		f.pruneAll()
		f.erase(ana)
		f.selects("SELECT wish, name FROM seats", "[redacted]|Ben Okafor", "terrace|[redacted]")
		f.rebuildsTheSame()
	})
}

// roster follows every log.
func roster() lethe.Projection {
	return lethe.Projection{
		Name: "roster", Schema: "CREATE TABLE roster (log TEXT NOT NULL, subject TEXT, name TEXT)",
		Personal: []lethe.PersonalColumns{{Table: "roster", Subject: "subject", Columns: []string{"name"}}},
		Handlers: []lethe.Handler{lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
			return tables.Exec("INSERT INTO roster VALUES ($1, $2, $3)", e.Log, e.Subject, e.Value.Name)
		})},
	}
}

func TestAProjectionOverManyLogsKeepsThemApart(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const query = "SELECT log, name FROM roster"
		f := s.open()
		f.join(ana)
		f.in("acme").join(ana)
		f.reopen(roster(), tallies())
		acme, later := f.in("acme"), f.in("later")
		later.join(ben)
		f.erase(ana)
		want := []string{"acme|Ana Müller", "default|[redacted]", "later|Ben Okafor"}
		f.selects(query, want...)
		f.pruneAll()
		acme.pruneAll()

		f.exec("UPDATE roster SET name = 'damaged'")
		testkit.Equal(t, "rebuilt", acme.rebuild().Projections, []string{"roster"})
		f.selects(query, "acme|Ana Müller", "default|damaged", "later|damaged")
		f.reopen(atVersion(2, roster()), tallies())
		f.selects(query, want...)
		f.isSound()
		f.in("acme").isSound()
	})
}
