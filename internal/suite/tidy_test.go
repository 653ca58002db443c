package suite

import (
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

func TestARunningStoreTidiesAfterAnotherProcessesErasure(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{"a log that it has open": logName, "a log that it never opened": "other"} {
		t.Run(kind, func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) {
				_, _, minute := s.ticking()
				other := s.open().in(name)
				other.append(by(ana))
				s.archive.fail(archiveStep{Suffix: erasureNoticeFile})
				testkit.Equal(t, "state", testkit.Must(other.log.Erase(s.ctx, who(ana.ID), ""))(t).State, lethe.ReceiptPending)
				other.close()
				s.archive.mend()

				minute()
				testkit.Equal(t, "complete erasures", s.count("lethe_erasures WHERE complete = 1"), 1)
				testkit.Equal(t, "notices", len(s.files(erasureNoticeFile)), 1)
				testkit.Equal(t, "late hashes within the window", s.count("lethe_late"), 2)
				s.clock.advance(30 * day)
				minute()
				testkit.Equal(t, "late hashes after it", s.count("lethe_late"), 0)
			})
		})
	}
}

// This takes the five seconds for which a scrub waits.
func TestALongReadOfSQLiteKeepsAnErasurePendingUntilItEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t))
	_, _, minute := s.ticking()
	f := s.open()
	f.append(by(ana))
	subject := f.subject(ana.ID)
	reader := testkit.Must(s.sql().BeginTx(s.ctx, nil))(t)
	var wrapped []byte
	testkit.Check(t, reader.QueryRowContext(s.ctx, "SELECT wrapped FROM lethe_keys WHERE subject = $1", subject).Scan(&wrapped))

	receipt := testkit.Must(f.log.Erase(s.ctx, who(ana.ID), ""))(t)
	testkit.Equal(t, "state", receipt.State, lethe.ReceiptPending)
	testkit.Contains(t, receipt.Waiting, "a long read")
	s.hides("a search", f.readable(), valuesOf(ana)...)

	testkit.Check(t, reader.Rollback())
	minute()
	testkit.Equal(t, "complete erasures", s.count("lethe_erasures WHERE complete = 1"), 1)
	s.hides("the store's files", s.storedBytes(), string(wrapped))
}
