package suite

import (
	"context"
	"testing"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestACommitWhoseAnswerWasLostNamesItsEventsAndGetsACheckpoint(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*fixture) error{
		"Append": func(f *fixture) error { return testkit.ErrOf(f.log.Append(f.ctx, by(ana))) },
		"Update": func(f *fixture) error {
			return f.log.Update(f.ctx, func(ctx context.Context, tx *lethe.Tx) error { return testkit.ErrOf(tx.Append(ctx, by(ana))) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testdb.Postgres(t))
			p := testserver.StartPostgresRelay(t, s.database)
			f := s.open(func(o *lethe.Options) { o.Database = p.Database })
			p.CutNext(testserver.CutAfter)
			unknown := errorAs[*lethe.UnknownCommitError](t, write(f))
			f.close()
			testkit.Equal(t, "checkpoints of the event", len(s.files("-1"+checkpointFile)), 1)
			testkit.Equal(t, "ids", unknown.IDs, []string{s.open().event(1).ID})
		})
	}
}
