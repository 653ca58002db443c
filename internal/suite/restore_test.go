package suite

import (
	"os"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

// backUpClosed closes the store and copies it: SQLite as a file, PostgreSQL as rows.
func (f *fixture) backUpClosed() (restore func()) {
	f.t.Helper()
	f.close()
	if f.isPostgres() {
		return f.backUp()
	}
	content := testkit.Must(os.ReadFile(f.database))(f.t)
	return func() { testkit.Check(f.t, os.WriteFile(f.database, content, 0o600)) }
}

func (f *fixture) refusesReadsAndWrites() {
	f.t.Helper()
	f.changesNothing(func() {
		for _, err := range append(f.reads(), f.writes()...) {
			failsWith(f.t, err, lethe.ErrBehindArchive)
		}
	})
	testkit.Equal(f.t, "verification passes", f.verify().OK, false)
}

func TestADatabaseBehindItsArchiveRefusesReadsAndWrites(t *testing.T) {
	eachCase(t, map[string]func(*fixture){
		"an append":  func(f *fixture) { f.fill(1) },
		"an erasure": eraseAna,
		"a prune":    func(f *fixture) { f.prune() },
	}, func(t *testing.T, f *fixture, lost func(*fixture)) {
		f.readyToPrune(4)
		f.in("idle").fill(1)
		restore := f.backUpClosed()
		f = f.open()
		lost(f)
		f.close()
		restore()

		f = f.open()
		f.refusesReadsAndWrites()
		failsWith(t, f.open(readOnly).reads()[0], lethe.ErrBehindArchive)
		f.in("idle").verifies()
	})
}

func TestADatabaseRolledBackUnderAnOpenStoreIsRefused(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.fill(4)
		restore := f.backUp()
		f.erase(ana.ID)
		restore()
		f.refusesReadsAndWrites()
	})
}

func TestADatabaseWithAnotherHistoryOfTheSameLengthIsRefused(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(4)
		restore := f.backUpClosed()
		fork := t.TempDir()
		testkit.Check(t, os.CopyFS(fork, os.DirFS(f.archiveDir())))
		f = f.open()
		f.erase(ana.ID)
		f.close()
		restore()

		// The restored database goes on beside an old copy of the archive.
		forked := f.open(withArchive(fork))
		forked.fill(1)
		forked.close()
		f.open().refusesReadsAndWrites()
	})
}

func TestADatabaseFromBeforeALogWasCreatedDoesNotCreateItAgain(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		restore := f.backUpClosed()
		f = f.open()
		f.in("later").fill(1)
		f.close()
		restore()

		f = f.open()
		f.changesNothing(func() {
			failsWith(t, testkit.ErrOf(f.store.Log(f.ctx, "later")), lethe.ErrBehindArchive)
			failsWith(t, testkit.ErrOf(f.store.CreateLog(f.ctx, "later")), lethe.ErrBehindArchive)
		})
	})
}
