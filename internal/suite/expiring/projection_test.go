package expiring

import (
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func (f *fixture) rebuildsTheMembers(want ...string) {
	f.t.Helper()
	f.exec(`DELETE FROM members`)
	shows(f.t, testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(f.t).Note, "have expired")
	testkit.Equal(f.t, "members", f.column(`SELECT name FROM members ORDER BY seq`), want)
}

func TestTheNewestSnapshotStays(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		f.advance(time.Second)
		f.prune()
		f.rebuildsTheMembers(ana.name, ben.name, cleo.name)
		failsWith(t, testkit.ErrOf(f.log.Rebuild(f.ctx, lethe.RebuildOptions{FromArchive: true})), lethe.ErrExpired)

		f.advance(100 * day)
		f.prune()
		testkit.Equal(t, "expired", f.info().Expired, f.info().Pruned)
		testkit.Equal(t, "data files", len(f.files("/data/")), 1)
		f.erase(ben)
		f.rebuildsTheMembers(ana.name, lethe.Redacted, cleo.name)
		f.isSound()

		kept := f.files("/data/")[0]
		f.segment(ben.does("member.joined"))
		testkit.Equal(t, "the snapshot that a newer one replaces", f.files(kept), nil)
		f.rebuildsTheMembers(ana.name, lethe.Redacted, cleo.name, ben.name)
		f.isSound()
	}, members)
}

func TestProjectionsThatAreNewAfterAnExpiry(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		f.advance(time.Second)
		f.append(ana.does("member.joined"))
		f.prune()

		// One that reads another starts at that one's snapshot.
		f = f.open(members, counter("alone"), counter("reading", "members"))
		counts := func() []string { return []string{f.count("members"), f.count("alone"), f.count("reading")} }
		testkit.Equal(t, "rows", counts(), []string{"4", "2", "1"})
		testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "rows after a rebuild", counts(), []string{"4", "2", "1"})

		f.segment(ben.does("member.joined"))
		f.advance(100 * day)
		f.prune()
		testkit.Equal(t, "expired", f.info().Expired, f.info().Pruned)
		testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(t)
		testkit.Equal(t, "rows from the snapshot", counts(), []string{"5", "3", "2"})
		f.isSound()
	}, members)
}

func TestEventsStayUntilASnapshotCanStandInForThem(t *testing.T) {
	f := onPostgres(t).open(members)
	f.keep(tenDays)
	first := f.segment(ana.does("member.joined"))
	f.append(lethe.Event{Action: "from.the.future", Time: start.AddDate(1, 0, 0)})
	f.keep(lethe.Retention{Keep: 10 * lethe.Day, ArchiveKeep: 10 * lethe.Day})
	testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{FromArchive: true}))(t)
	f.advance(9 * day)
	pruned := f.prune()
	testkit.Equal(t, "expired", pruned.Expired, 0)
	shows(t, pruned.Kept, "snapshot")
	f.advance(2 * day)
	testkit.Equal(t, "expired after a new snapshot", f.prune().Expired, first)
	f.rebuildsTheMembers(ana.name)
}

// Either would leave a projection with neither its events nor a snapshot.
func TestAReplayThatAnExpiryOvertakesLosesNothing(t *testing.T) {
	for _, version := range []int{1, 2} {
		t.Run([]string{1: "rebuild", 2: "new version"}[version], func(t *testing.T) {
			f := onPostgres(t).open(members)
			f.twoSegments()
			f.advance(time.Second)
			slow := members
			slow.Version, slow.Handlers = version, append([]lethe.Handler{{Action: "user.login", Apply: func(lethe.Tables, lethe.StoredEvent) error {
				return testkit.ErrOf(f.tryPrune()) //lethevet:allow the test lets an expiry overtake a replay
			}}}, members.Handlers...)
			if version == 1 {
				failsWith(t, testkit.ErrOf(f.open(slow).log.Rebuild(f.ctx, lethe.RebuildOptions{FromArchive: true})), lethe.ErrExpired)
			} else {
				f.open(slow)
				slow.Handlers = members.Handlers
				f = f.open(slow)
				testkit.Must(f.log.RebuildAfterExpiry(f.ctx, lethe.FromOldSnapshot, lethe.RebuildOptions{}))(t)
			}
			f.rebuildsTheMembers(ana.name, ben.name, cleo.name)
		})
	}
}
