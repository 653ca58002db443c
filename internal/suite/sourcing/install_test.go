package sourcing

import (
	"testing"

	"github.com/gofrs/flock"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// installAround starts to install a new version. It stops in its replay, at the log's
// first event, and again in its last transaction, at the event last.
func (s *site) installAround(p lethe.Projection, last int64) (replaying, swapping *stop, installed <-chan error) {
	replaying, swapping = s.newStop(), s.newStop()
	stops := map[int64]*stop{1: replaying, last: swapping}
	p = withHandler(atVersion(2, p), lethe.Handler{Action: "*", Apply: func(_ lethe.Tables, e lethe.StoredEvent) error {
		if at := stops[e.Seq]; at != nil && e.Log == logName {
			at.wait()
		}
		return nil
	}})
	return replaying, swapping, inBackground(func() error { return s.refusalOf(p) })
}

func TestANewVersionLosesNoRowOfALogCreatedDuringItsReplay(t *testing.T) {
	s := postgresSite(t)
	seen := lethe.Projection{
		Name: "seen", Schema: "CREATE TABLE seen (log TEXT, seq BIGINT)",
		Handlers: []lethe.Handler{lethe.On(counted, func(tables lethe.Tables, e lethe.Typed[Counted]) error {
			return tables.Exec("INSERT INTO seen VALUES ($1, $2)", e.Log, e.Seq)
		})},
	}
	old := s.open(seen)
	old.append(count("a"))
	replaying, swapping, installed := s.installAround(seen, 2)
	receive(s, replaying.reached)
	fresh := old.in("fresh")
	fresh.append(count("a"), count("a"))
	old.append(count("a"))
	replaying.resume()

	receive(s, swapping.reached)
	appended := inBackground(func() error { return testkit.ErrOf(fresh.log.Append(s.ctx, count("a"))) })
	s.untilABackendWaitsForALock()
	swapping.resume()
	testkit.Check(t, receive(s, installed))
	testkit.Check(t, receive(s, appended))

	testkit.Check(t, s.open(atVersion(2, seen)).in("fresh").log.CatchUp(s.ctx))
	s.selects("SELECT * FROM seen", "default|1", "default|2", "fresh|1", "fresh|2", "fresh|3")
}

// untilAWriterWaitsAtTheGate waits for a process that is next in line to write to SQLite.
func (s *site) untilAWriterWaitsAtTheGate() {
	s.t.Helper()
	gate := flock.New(s.database + "-gate.lock")
	s.until(func() bool {
		free := testkit.Must(gate.TryLock())(s.t)
		testkit.Check(s.t, gate.Unlock())
		return !free
	})
}

func TestAScrubKeepsTheColumnsOfAVersionInstalledWhileItWaited(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t))
	old := s.open(members())
	old.join(ana, ben)
	wider := members()
	wider.Schema += "; ALTER TABLE members ADD COLUMN extra TEXT"
	wider.Handlers = []lethe.Handler{lethe.On(joined, func(tables lethe.Tables, e lethe.Typed[Joined]) error {
		return tables.Exec("INSERT INTO members (id, subject, name, extra) VALUES ($1, $2, $3, 'kept')", memberOf(e.StoredEvent), e.Subject, e.Value.Name)
	})}
	replaying, swapping, installed := s.installAround(wider, 3)
	receive(s, replaying.reached)

	beforeScrub := s.newStop()
	s.archive.beforeNext(".notice", func() error {
		beforeScrub.wait()
		return nil
	})
	erased := inBackground(func() error { return testkit.ErrOf(old.log.Erase(s.ctx, who(ana.id), "")) })
	receive(s, beforeScrub.reached)
	replaying.resume()
	receive(s, swapping.reached)
	beforeScrub.resume()
	s.untilAWriterWaitsAtTheGate()
	swapping.resume()
	testkit.Check(t, receive(s, installed))
	testkit.Check(t, receive(s, erased))

	s.selects("SELECT name, extra FROM members", ben.name+"|kept", lethe.Redacted+"|kept")
	s.selects("SELECT complete FROM lethe_erasures", "1")
}
