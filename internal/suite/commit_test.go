package suite

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// submit queues an append and does not wait for it.
func (f *fixture) submit(event lethe.Event) *lethe.Bulk {
	f.t.Helper()
	bulk := f.log.Bulk()
	testkit.Check(f.t, bulk.Append(f.ctx, testkit.Must(lethe.NewDraft(event))(f.t)))
	return bulk
}

// together queues appends while no commit can go through. The committer takes the
// first few and then all the rest, so each but the first and last shares a commit.
func (f *fixture) together(events ...lethe.Event) (failures []error) {
	f.t.Helper()
	unlock := f.lockHeads()
	var appends []*lethe.Bulk
	for _, event := range events {
		appends = append(appends, f.submit(event))
	}
	unlock()
	for _, bulk := range appends {
		failures = append(failures, testkit.ErrOf(bulk.Wait(f.ctx)))
	}
	return failures
}

func TestWaitingAppendsShareACommit(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// With a clock that never repeats, a recording time stands for a commit.
		f.clock.onRead.Store(new(func() { f.clock.advance(time.Millisecond) }))
		testkit.Equal(t, "failures", f.together(append(oldEvents(1, 10), oldEvents(9, 10)...)...), make([]error, 12))
		commits := map[time.Time]bool{}
		for _, event := range f.search("") {
			commits[event.RecordedAt] = true
		}
		if len(commits) > 2 {
			t.Errorf("the appends took %d commits, want at most 2", len(commits))
		}
		testkit.Equal(t, "events, without the duplicates", f.info().Events, 10)
		f.verifies()
	})
}

func TestOneFailingAppendDoesNotFailThoseThatShareItsCommit(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.refuse(databaseStep{"INSERT", "lethe_events", "NEW.record LIKE '%poison%'"})
		// It is also the first to name Ana, whose key the next one needs.
		poison := lethe.Event{Action: "poison", Actor: &ana, Targets: []lethe.Party{admin}}
		failures := f.together(by(ben), by(ben), poison, by(ana), by(ben))
		failsSaying(t, failures[2], refusal)
		failures[2] = nil
		testkit.Equal(t, "other failures", failures, make([]error, 5))

		f.reopen()
		f.finds("actor:"+ben.ID, 1, 2, 4)
		f.finds("actor:"+ana.ID, 3)
		failsWith(t, testkit.ErrOf(f.log.Person(f.ctx, who(admin.ID))), lethe.ErrUnknownPerson)
		f.verifies()
	})
}

func TestADamagedLogDoesNotFailTheLogsThatShareItsCommit(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		// On PostgreSQL every fourth log has the same committer.
		for _, name := range []string{"second", "third", "fourth"} {
			f.in(name)
		}
		healthy := f.in("fifth")
		f.fill(1)
		healthy.fill(1)
		f.exec("UPDATE lethe_heads SET token = 7 WHERE log = 1")
		unlock := f.lockHeads()
		before, damaged, after := healthy.submit(by(ana)), f.submit(by(ana)), healthy.submit(by(ana))
		unlock()
		failsWith(t, testkit.ErrOf(damaged.Wait(f.ctx)), lethe.ErrDamaged)
		testkit.Must(before.Wait(f.ctx))(t)
		testkit.Equal(t, "the healthy log's size", testkit.Must(after.Wait(f.ctx))(t).LastSeq, 3)
		healthy.verifies()
	})
}

func TestCloseWaitsForAppendsUnderWay(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		bulk := f.submit(by(ana))
		f.close()
		testkit.Equal(t, "appended", testkit.Must(bulk.Wait(f.ctx))(t).Appended, 1)
		testkit.Equal(t, "the last checkpoint's size", f.parseCheckpoint(f.readFile(f.files(checkpointFile)[0])).Size, 1)
		failsSaying(t, testkit.ErrOf(f.log.Append(f.ctx, by(ana))), "closed")
		testkit.Check(t, f.store.Close())
	})
}

// retry appends an event again, with the id that the error gives it.
func (f *fixture) retry(event lethe.Event, err error) lethe.Appended {
	f.t.Helper()
	event.ID = errorAs[*lethe.UnknownCommitError](f.t, err).IDs[0]
	appended := f.append(event)
	f.reopen()
	f.finds("actor:"+event.Actor.Email, 1)
	testkit.Equal(f.t, "keys", f.count(subjectKeys), 1)
	f.verifies()
	return appended
}

func TestACallerThatGivesUpDuringTheCommitIsToldThatItsOutcomeIsUnknown(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		unlock := f.lockHeads()
		bulk := f.submit(by(ana))
		// The committer reads the clock once it has the head lock.
		committing, resume := make(chan struct{}), make(chan struct{})
		f.clock.onRead.Store(new(sync.OnceFunc(func() {
			close(committing)
			<-resume
		})))
		unlock()
		<-committing
		ended, cancel := context.WithCancel(f.ctx)
		cancel()
		_, err := bulk.Wait(ended)
		close(resume)
		testkit.Equal(t, "the retry", f.retry(by(ana), err), lethe.Appended{Duplicates: 1, LastSeq: 1})
	})
}

// SQLite has no connection to lose.
func TestAConnectionLostAtTheCommitIsReportedAndTheRetryStoresTheEventOnce(t *testing.T) {
	t.Parallel()
	for cut, want := range map[testserver.Verdict]lethe.Appended{testserver.CutBefore: {Appended: 1, LastSeq: 1}, testserver.CutAfter: {Duplicates: 1, LastSeq: 1}} {
		t.Run(string(cut), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testdb.Postgres(t))
			p := testserver.StartPostgresRelay(t, s.database)
			f := s.open(func(o *lethe.Options) { o.Database = p.Database })
			p.CutNext(cut)
			_, err := f.log.Append(f.ctx, by(ana))
			testkit.Equal(t, "the retry", f.retry(by(ana), err), want)
		})
	}
}
