package expiring

import (
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// membersAt is members, with one more column.
func membersAt(version int) lethe.Projection {
	changed := members
	changed.Version = version
	changed.Schema = `CREATE TABLE members (seq BIGINT PRIMARY KEY, plan TEXT NOT NULL DEFAULT 'unknown', subject TEXT NOT NULL, name TEXT NOT NULL)`
	changed.Handlers = []lethe.Handler{{Action: "member.joined", Apply: func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO members VALUES ($1, 'free', $2, $3)`, event.Seq, event.Actor.Subject, event.Actor.Name)
	}}}
	return changed
}

func (f *fixture) plans() string {
	return strings.Join(f.column(`SELECT name || ':' || plan FROM members ORDER BY seq`), ", ")
}

// expireTheFirst leaves Ana and Ben only in the snapshot, Cleo also in a segment, and Ana once more in the database.
func (f *fixture) expireTheFirst() {
	f.twoSegments()
	f.advance(time.Second)
	f.append(ana.does("member.joined"))
	f.prune()
}

func (f *fixture) tryStart(start lethe.AfterExpiry) (lethe.Rebuilt, error) {
	return f.log.RebuildAfterExpiry(f.ctx, start, lethe.RebuildOptions{Projections: []string{"members"}})
}

func (f *fixture) awaitsAStart() {
	f.t.Helper()
	testkit.Equal(f.t, "rows", f.count("members"), "0")
	shows(f.t, f.findings(), "projection_needs_start")
	_, err := f.log.Rebuild(f.ctx, lethe.RebuildOptions{})
	failsWith(f.t, err, lethe.ErrExpired)
	shows(f.t, err.Error(), `projection "members"`, "--after-expiry old-snapshot", "--after-expiry remaining")
}

func TestANewVersionAfterAnExpiryWaitsForItsStart(t *testing.T) {
	for start, want := range map[lethe.AfterExpiry]string{
		lethe.FromOldSnapshot: "Ana Müller:unknown, [redacted]:unknown, Cleo Varga:unknown, Ana Müller:free, Cleo Varga:free",
		lethe.FromRemaining:   "Cleo Varga:free, Ana Müller:free, Cleo Varga:free",
	} {
		t.Run(string(start), func(t *testing.T) {
			each(t, func(t *testing.T, f *fixture) {
				f.expireTheFirst()
				failsWith(t, testkit.ErrOf(f.tryStart(start)), lethe.ErrInvalid)
				projections := []lethe.Projection{membersAt(2), counter("reading", "members"), counter("alone")}
				f.open(projections...)
				f = f.open(projections...)
				failsWith(t, f.log.CatchUp(f.ctx), lethe.ErrExpired)
				f.erase(ben)
				f.append(cleo.does("member.joined"))
				testkit.Equal(t, "rows of the projection beside it", f.count("alone"), "5")
				f.awaitsAStart()
				expired := f.info().Expired
				f.advance(100 * day)
				_, _ = f.tryPrune()
				testkit.Equal(t, "expired meanwhile", f.info().Expired, expired)

				failsWith(t, testkit.ErrOf(f.tryStart("latest")), lethe.ErrInvalid)
				shows(t, testkit.Must(f.tryStart(start))(t).Note, "it starts from")
				testkit.Equal(t, "members", f.plans(), want)
				testkit.Equal(t, "rows of the one that reads it", int(f.count("reading")[0]-'0'), strings.Count(want, ":"))
				failsWith(t, testkit.ErrOf(f.tryStart(lethe.FromRemaining)), lethe.ErrInvalid)

				f = f.open(projections...)
				testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(t)
				testkit.Equal(t, "members after a rebuild", f.plans(), want)
				f.segment(ana.does("user.login"))
				f.advance(100 * day)
				f.prune()
				testkit.Equal(t, "expired at last", f.info().Expired, f.info().Pruned)
				testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))(t)
				testkit.Equal(t, "members from their own snapshot", f.plans(), want)
				f.isSound()
			}, members, counter("reading", "members"), counter("alone"))
		})
	}
}

func TestAStartIsForOneVersion(t *testing.T) {
	f := onPostgres(t).open(members)
	f.expireTheFirst()
	testkit.Must(f.open(membersAt(2)).tryStart(lethe.FromOldSnapshot))(t)
	f = f.open(membersAt(3))
	f.awaitsAStart()
	f = f.open(membersAt(3), counter("reading", "members"))
	testkit.Must(f.tryStart(lethe.FromOldSnapshot))(t)
	testkit.Equal(t, "rows", []string{f.count("members"), f.count("reading")}, []string{"4", "1"})
}

func TestOnlyTheLogThatHasExpiredWaits(t *testing.T) {
	everywhere := counter("members")
	everywhere.Log, everywhere.Schema = "", `CREATE TABLE members (log TEXT NOT NULL, seq BIGINT NOT NULL)`
	everywhere.Handlers[0].Apply = func(tables lethe.Tables, event lethe.StoredEvent) error {
		return tables.Exec(`INSERT INTO members VALUES ($1, $2)`, event.Log, event.Seq)
	}
	f := onPostgres(t).open(everywhere)
	f.expireTheFirst()
	f.in("other").append(ben.does("member.joined"))
	everywhere.Version = 2
	f = f.open(everywhere)
	testkit.Equal(t, "logs with rows", f.column(`SELECT log FROM members`), []string{"other"})
	testkit.Must(f.in("other").log.Checkpoint(f.ctx))(t)
	f.in("other").isSound()
}

func TestAnOldSnapshotHidesNobodyFromErasure(t *testing.T) {
	undeclared := members
	undeclared.Personal = nil
	f := onPostgres(t).open(undeclared)
	f.expireTheFirst()
	f.erase(ana)

	renamed := members
	renamed.Version, renamed.Schema = 2, strings.Replace(members.Schema, "subject TEXT NOT NULL", "owner TEXT NOT NULL DEFAULT ''", 1)
	renamed.Personal = []lethe.PersonalColumns{{Table: "members", Subject: "owner", Columns: []string{"name"}}}
	_, err := f.open(renamed).tryStart(lethe.FromOldSnapshot)
	failsWith(t, err, lethe.ErrInvalid)
	shows(t, err.Error(), "members.owner")

	f = f.open(membersAt(3))
	testkit.Must(f.tryStart(lethe.FromOldSnapshot))(t)
	shows(t, f.plans(), "[redacted]:unknown, ", "Cleo Varga:unknown, [redacted]:free")
	hides(t, f.plans(), ana.name)
}
