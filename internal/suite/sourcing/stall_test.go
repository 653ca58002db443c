package sourcing

import (
	"context"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func TestAConstraintThatWouldFailOnlyAtTheCommitIsRefused(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		p := tallies()
		p.Schema += "; CREATE TABLE notes (counter TEXT REFERENCES tallies (counter) deferrable\ninitially  deferred)"
		failsWith(t, s.refusalOf(p), lethe.ErrInvalid, "deferred constraint")
	})
}

func TestAPanicAmidAQuerysRowsStallsOnlyItsProjection(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(members(), withHandler(tallies(), lethe.On(counted, func(tables lethe.Tables, _ lethe.Typed[Counted]) error {
			return tables.Query(func(lethe.Row) error { panic(poison) }, "SELECT counter FROM tallies")
		})))
		f.enqueue(count("a"))
		f.join(ana)
		testkit.Equal(t, "events", len(f.search("")), 2)
		f.erase(ana)
		f.hasMembers(ana.erased())
		f.hasTallies()
		f.diagnoses(lethe.SeverityCritical, "projection_stalled")
	})
}

func TestALockTimeoutDoesNotStallAProjection(t *testing.T) {
	s := postgresSite(t)
	s.database += "&lock_timeout=50"
	f := s.open(tallies())
	s.leaveInInbox(count("a"))
	unlock := s.lockTable("tallies")
	testkit.Equal(t, "events", len(f.search("")), 1)
	f.hasTallies()

	unlock()
	// An update catches up, but does not try a stalled projection again.
	testkit.Check(t, f.log.Update(f.ctx, func(context.Context, *lethe.Tx) error { return nil }))
	f.hasTallies("a|1")
}
