package sourcing

import (
	"context"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// runningTotals notes the tallies' sum at each event, so it shows what state of them it read.
func runningTotals() lethe.Projection {
	return lethe.Projection{
		Name: "running", Log: logName, Reads: []string{"tallies"},
		Schema: "CREATE TABLE running (seq BIGINT, total BIGINT)",
		Handlers: []lethe.Handler{lethe.On(counted, func(tables lethe.Tables, e lethe.Typed[Counted]) error {
			return tables.Exec("INSERT INTO running SELECT $1, coalesce(sum(total), 0) FROM tallies", e.Seq)
		})},
	}
}

func (f *fixture) hasRunTo3() {
	f.t.Helper()
	f.selects("SELECT * FROM running", "1|1", "2|2", "3|3")
	f.isSound()
}

func TestARebuildTakesAlongAProjectionThatReadsTheOneRebuilt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies(), runningTotals())
		f.append(count("a"))
		s.open().append(count("a"), count("a"))
		testkit.Equal(t, "dependents", f.rebuild("tallies").Dependents, []string{"running"})
		f.hasRunTo3()
	})
}

func TestANewVersionTakesAlongAProjectionThatReadsIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.open(tallies(), runningTotals()).append(count("a"))
		s.open().append(count("a"), count("a"))
		s.open(atVersion(2, tallies()), runningTotals()).hasRunTo3()
		failsWith(t, s.refusalOf(atVersion(3, tallies())), lethe.ErrMissingProjection, "running")
	})
}

func TestAProcessWithAnOldVersionLeavesItsReadersAloneToo(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		old := s.open(tallies(), runningTotals())
		old.append(count("a"))
		f := s.open(atVersion(2, tallies()), runningTotals())
		old.append(count("a"), count("a"))
		f.selects("SELECT * FROM running", "1|1")
		testkit.Check(t, f.log.CatchUp(f.ctx))
		f.hasRunTo3()
	})
}

func TestAReaderWhoseParentIsAheadStallsUntilItIsRebuilt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		f := s.open(tallies(), runningTotals())
		f.append(count("a"))
		s.open(tallies()).append(count("a"), count("a"))
		failsOn(t, f.log.CatchUp(f.ctx), "running", 2)
		failsOn(t, f.log.Update(f.ctx, func(context.Context, *lethe.Tx) error { return nil }), "running", 2)
		f.selects("SELECT * FROM running", "1|1")
		f.diagnoses(lethe.SeverityCritical, "projection_stalled")
		f.rebuild("running")
		f.hasRunTo3()
	})
}

func TestAProjectionIsNotDroppedBeforeOneThatReadsIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.open(tallies(), runningTotals()).close()
		f := s.open()
		failsWith(t, f.store.DropProjection(f.ctx, "tallies"), lethe.ErrInvalid, "running")
		testkit.Check(t, f.store.DropProjection(f.ctx, "running"))
		testkit.Check(t, f.store.DropProjection(f.ctx, "tallies"))
	})
}
