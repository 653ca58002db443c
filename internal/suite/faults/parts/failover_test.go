//go:build linux

package parts

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

// eventually waits for what another program does in its own time.
func eventually(t *testing.T, done func() error) {
	t.Helper()
	deadline := time.Now().Add(patience / 4)
	for err := done(); err != nil; err = done() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func openLog(t *testing.T, options lethe.Options) *lethe.Log {
	t.Helper()
	store := testkit.Must(lethe.Open(t.Context(), options))(t)
	t.Cleanup(func() { _ = store.Close() }) // its server may be gone
	return testkit.Must(store.CreateLog(t.Context(), "default"))(t)
}

func by(address string) lethe.Event {
	return lethe.Event{Action: "visit", Actor: &lethe.Party{Email: address}}
}

// actors returns the address, or what stands for it, of each visit's actor, the newest first.
func actors(ctx context.Context, log *lethe.Log) (string, error) {
	var found []string
	for event, err := range log.Search(ctx, lethe.Query{Text: "action:visit"}) {
		if err != nil {
			return "", err
		}
		found = append(found, event.Actor.Email)
	}
	return strings.Join(found, " "), nil
}

// cluster is a primary with a streaming standby. front leads to whichever takes writes.
type cluster struct {
	primary, standby *testserver.Postgres
	front, stream    *testserver.Relay
}

func newCluster(t *testing.T) cluster {
	primary := testserver.StartPostgres(t)
	stream := testserver.StartRelay(t, primary.Address())
	return cluster{primary, primary.Standby(t, stream.Address), testserver.StartRelay(t, primary.Address()), stream}
}

// fallBehind lets the standby catch up for the last time.
func (c cluster) fallBehind(t *testing.T) {
	t.Helper()
	primary, standby := testdb.Open(t, c.primary.Database(c.primary.Address())), testdb.Open(t, c.standby.Database(c.standby.Address()))
	var position string
	testkit.Check(t, primary.QueryRow("SELECT pg_current_wal_lsn()::text").Scan(&position))
	eventually(t, func() error {
		return standby.QueryRow("SELECT 1 WHERE pg_last_wal_replay_lsn() >= $1::text::pg_lsn", position).Scan(new(int))
	})
	c.stream.Move("")
}

func (c cluster) failOver(t *testing.T) {
	t.Helper()
	c.primary.Crash()
	c.standby.Promote(t)
	c.front.Move(c.standby.Address())
}

// awaitRefusal wants work to fail until it is refused as behind the archive.
func awaitRefusal(t *testing.T, name string, work func() error) {
	t.Helper()
	eventually(t, func() error {
		err := work()
		if err == nil {
			t.Fatalf("%s: the promoted standby serves", name)
		} else if errors.Is(err, lethe.ErrBehindArchive) {
			return nil
		}
		return err
	})
}

// An idle process has seen nothing of what the standby missed, so no head goes backwards for
// it. Behind a pooler it does not even lose a connection.
func TestPromotingAStandbyThatMissedAnErasure(t *testing.T) {
	t.Parallel()
	ctx, c, dir := t.Context(), newCluster(t), t.TempDir()
	primary, standby, front := c.primary, c.standby, c.front
	at := func(address string) lethe.Options {
		return lethe.Options{Dir: dir, Database: primary.Database(address)}
	}
	pooler := primary.PgBouncer(t, front.Address, "transaction")
	eraser := openLog(t, at(front.Address))
	idle := map[string]*lethe.Log{"direct": openLog(t, at(front.Address)), "pooled reader": openLog(t, at(pooler)), "pooled writer": openLog(t, at(pooler))}
	testkit.Must(eraser.Append(ctx, by("ana@example.org"), by("ben@example.org")))(t)
	for _, log := range idle {
		testkit.Must(actors(ctx, log))(t)
	}
	c.fallBehind(t)

	says(t, testkit.ErrOf(lethe.Open(ctx, at(standby.Address()))), "standby")
	newShell(t, "LETHE_DATA="+dir, "LETHE_DATABASE="+at(standby.Address()).Database).holds("action:visit", 2)
	either := openLog(t, at(standby.Address()+","+primary.Address()))
	testkit.Must(either.Append(ctx, by("cai@example.org")))(t)
	testkit.Must(eraser.Erase(ctx, lethe.Who{Names: []string{"ana@example.org"}}, ""))(t)
	c.failOver(t)

	for name, log := range idle {
		awaitRefusal(t, name, func() error {
			if name == "pooled writer" {
				return testkit.ErrOf(log.Append(ctx, by("ben@example.org")))
			}
			return testkit.ErrOf(actors(ctx, log))
		})
	}
	s := newShell(t, "LETHE_DATA="+dir, "LETHE_DATABASE="+at(pooler).Database)
	s.run("lethe recover --yes")
	for name, log := range idle {
		if found := testkit.Must(actors(ctx, log))(t); found != "ben@example.org "+lethe.Redacted {
			t.Errorf("%s: after the recovery the actors are %s", name, found)
		}
	}
	testkit.Must(idle["pooled writer"].Append(ctx, by("dee@example.org")))(t)
	s.isSound("")
}

func TestCommandsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server, dir := testserver.StartPostgres(t), t.TempDir()
	through := func(mode string) string { return server.Database(server.PgBouncer(t, server.Address(), mode)) }
	says(t, testkit.ErrOf(lethe.Open(t.Context(), lethe.Options{Dir: dir, Database: through("statement")})), "statement pooling")

	database := through("transaction")
	// More processes start at once than the pooler has connections, which is 20.
	var opening errgroup.Group
	limited, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	for range 24 {
		opening.Go(func() error {
			store, err := lethe.Open(limited, lethe.Options{Dir: dir, Database: database})
			if err != nil {
				return err
			}
			return store.Close()
		})
	}
	testkit.Check(t, opening.Wait())

	s := newShell(t, "LETHE_DATA="+dir, "LETHE_DATABASE="+database)
	for _, line := range []string{
		"import " + oldEventsFile(t, "first"), "import " + oldEventsFile(t, "second"), "user create --email p1@example.org", "account create reader --role reader",
		"owner provision --mutation install --dir " + dir + "/private", "erase --yes p0@example.org", "retention set --keep 1d", "prune", "rebuild",
		"backup -o " + dir + "/backup", "restore --yes " + dir + "/backup",
	} {
		s.run("lethe " + line)
	}
	s.holds("p0@example.org", 0)
	s.holds("action:first,second p1@example.org", 2*oldEvents/4)
	s.isSound("")

	var left int
	testkit.Check(t, testdb.Open(t, server.Database(server.Address())).QueryRow(
		`SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') + (SELECT count(*) FROM pg_class WHERE relpersistence = 't')`).Scan(&left))
	if left > 0 {
		t.Errorf("%d locks and temporary tables are left for the pooler's next client", left)
	}

	// A machine that vanishes must not keep its locks for the system's two hours.
	testkit.Check(t, openLog(t, lethe.Options{Dir: dir, Database: server.Database(server.Address())}).Update(t.Context(), func(ctx context.Context, tx *lethe.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT 1 WHERE current_setting('tcp_keepalives_idle')::int BETWEEN 1 AND 60 AND current_setting('jit') = 'off'`).Scan(new(int))
	}))
}
