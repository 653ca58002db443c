package sourcing

import (
	"database/sql"
	"iter"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

func (f *fixture) append(events ...lethe.Event) lethe.Appended {
	f.t.Helper()
	return testkit.Must(f.log.Append(f.ctx, events...))(f.t)
}

// enqueue commits events through AppendTx.
func (f *fixture) enqueue(events ...lethe.Event) {
	f.t.Helper()
	testkit.Check(f.t, f.begin(events...).Commit())
}

// begin returns an open transaction of the application that has appended events.
func (f *fixture) begin(events ...lethe.Event) *sql.Tx {
	f.t.Helper()
	tx := testkit.Must(f.sql().BeginTx(f.ctx, nil))(f.t)
	f.t.Cleanup(func() { _ = tx.Rollback() })
	testkit.Check(f.t, f.log.AppendTx(f.ctx, tx, events...))
	return tx
}

// leaveInInbox commits events through AppendTx in a process that stops at once,
// so that they wait until another drains them. The inbox must be empty before.
func (s *site) leaveInInbox(events ...lethe.Event) {
	s.t.Helper()
	testkit.Check(s.t, s.beginInStoppedProcess(events...).Commit())
}

func (s *site) beginInStoppedProcess(events ...lethe.Event) *sql.Tx {
	s.t.Helper()
	f := s.open()
	tx := f.begin(events...)
	f.close()
	return tx
}

func (f *fixture) info() lethe.LogInfo {
	f.t.Helper()
	return testkit.Must(f.log.Info(f.ctx))(f.t)
}

func collect(from iter.Seq2[lethe.StoredEvent, error]) (events []lethe.StoredEvent, err error) {
	for event, err := range from {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

// search returns what matches, oldest first.
func (f *fixture) search(text string) []lethe.StoredEvent {
	f.t.Helper()
	return testkit.Must(collect(f.log.Search(f.ctx, lethe.Query{Text: text, OldestFirst: true})))(f.t)
}

func (f *fixture) event(seq int64) lethe.StoredEvent {
	f.t.Helper()
	events := f.search("")
	if int64(len(events)) < seq {
		f.t.Fatalf("the log has %d events, want event %d", len(events), seq)
	}
	return events[seq-1]
}

func decode[T any](f *fixture, eventType *lethe.Type[T], seq int64) lethe.Typed[T] {
	f.t.Helper()
	return testkit.Must(eventType.Decode(f.event(seq)))(f.t)
}

func who(name string) lethe.Who { return lethe.Who{Names: []string{name}} }

// subject returns the pseudonym of someone who is one subject.
func (f *fixture) subject(p person) string {
	f.t.Helper()
	subjects := testkit.Must(f.log.Person(f.ctx, who(p.id)))(f.t).Subjects
	if len(subjects) != 1 {
		f.t.Fatalf("%s leads to %d subjects, want 1", p.id, len(subjects))
	}
	return subjects[0].ID
}

func (f *fixture) erase(people ...person) {
	f.t.Helper()
	for _, p := range people {
		if receipt := testkit.Must(f.log.Erase(f.ctx, who(p.id), ""))(f.t); receipt.State != lethe.ReceiptComplete {
			f.t.Fatalf("the erasure is %s: %s", receipt.State, receipt.Waiting)
		}
	}
}

// age makes every event so far ready to be pruned, and returns the last of them.
func (f *fixture) age() int64 {
	f.t.Helper()
	testkit.Check(f.t, f.log.SetRetention(f.ctx, lethe.Retention{Keep: lethe.Day}))
	// A prune event at the end would stay.
	f.append(lethe.Event{Action: "clock.stopped"})
	f.advance(2 * day)
	size := f.append(lethe.Event{Action: "clock.moved"}).LastSeq
	testkit.Must(f.log.Checkpoint(f.ctx))(f.t)
	return size - 1
}

func (f *fixture) tryPrune() error { return testkit.ErrOf(f.log.Prune(f.ctx, lethe.PruneOptions{})) }

// pruneAll moves every event so far to the archive, and returns the last of them.
func (f *fixture) pruneAll() int64 {
	f.t.Helper()
	last := f.age()
	testkit.Check(f.t, f.tryPrune())
	testkit.Equal(f.t, "pruned events", f.info().Pruned, last)
	return last
}

func (f *fixture) tryRebuild() error {
	return testkit.ErrOf(f.log.Rebuild(f.ctx, lethe.RebuildOptions{}))
}

func (f *fixture) rebuild(names ...string) lethe.Rebuilt {
	f.t.Helper()
	return testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{Projections: names}))(f.t)
}

func (f *fixture) rebuildFromArchive() lethe.Rebuilt {
	f.t.Helper()
	return testkit.Must(f.log.Rebuild(f.ctx, lethe.RebuildOptions{FromArchive: true}))(f.t)
}

// projected returns every column of every row of the projections' tables.
func (f *fixture) projected() map[string][]string {
	f.t.Helper()
	rows := map[string][]string{}
	for _, table := range testkit.Must(f.store.Tables(f.ctx))(f.t) {
		if table.Projection != "" {
			rows[table.Name] = f.rows(`SELECT * FROM "` + table.Name + `"`)
		}
	}
	return rows
}

// rebuildsTheSame checks both ways of rebuilding against the live tables.
func (f *fixture) rebuildsTheSame() {
	f.t.Helper()
	live := f.projected()
	f.rebuild()
	testkit.Equal(f.t, "the tables after a rebuild", f.projected(), live)
	f.rebuildFromArchive()
	testkit.Equal(f.t, "the tables after a rebuild from the archive", f.projected(), live)
}

func (f *fixture) doctor() lethe.Health {
	f.t.Helper()
	return testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{}))(f.t)
}

func (f *fixture) repair() lethe.Health {
	f.t.Helper()
	return testkit.Must(f.log.Doctor(f.ctx, lethe.DoctorOptions{Repair: true}))(f.t)
}

// diagnoses returns a finding that the doctor must have.
func (f *fixture) diagnoses(severity lethe.Severity, code string) lethe.Finding {
	f.t.Helper()
	health := f.doctor()
	for _, finding := range health.Findings {
		if finding.Code == code && finding.Severity == severity {
			if finding.Fix == "" || severity == lethe.SeverityCritical && health.OK {
				f.t.Errorf("a finding has no fix, or is critical in a log that is OK: %+v", health)
			}
			return finding
		}
	}
	f.t.Fatalf("the doctor has no %s finding %s: %+v", severity, code, health.Findings)
	return lethe.Finding{}
}

// isSound checks that neither the doctor nor a verification raises an alarm.
func (f *fixture) isSound() {
	f.t.Helper()
	if health := f.doctor(); !health.OK {
		f.t.Errorf("the doctor finds %+v", health.Findings)
	}
	if report := testkit.Must(f.log.Verify(f.ctx, lethe.VerifyOptions{}))(f.t); !report.OK {
		f.t.Errorf("verification finds %+v", report.Faults)
	}
}
