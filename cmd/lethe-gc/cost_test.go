package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/delivery/gc"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/tree"
)

func TestItRunsNoTimer(t *testing.T) {
	hasTimer := func() bool {
		var stacks strings.Builder
		testkit.Check(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		return strings.Contains(stacks.String(), "engine.(*Store).tick") || strings.Contains(stacks.String(), "engine.Open.func")
	}
	eachInstall(t, func(t *testing.T, i *install) {
		dead := i.receive(i.provision("install", day))
		i.wait(31 * day)
		var seen atomic.Bool
		watch := func() time.Time {
			seen.CompareAndSwap(false, hasTimer())
			return i.now
		}
		if code := run(t.Context(), i.args(dead), io.Discard, t.Output(), watch); code != 0 || seen.Load() {
			t.Fatalf("exit %d; background work: %v", code, seen.Load())
		}
		usual, err := lethe.Open(t.Context(), lethe.Options{Dir: i.data, Database: i.database, Now: watch})
		testkit.Check(t, err)
		log, err := usual.OwnLog(t.Context())
		testkit.Check(t, err)
		// A goroutine shows its function only once it has started.
		for tries := 0; !seen.Load() && tries < 1000; tries++ {
			testkit.Check(t, log.RecordActivity(t.Context(), lethe.Activity{Name: "test.watched"}))
		}
		if testkit.Check(t, usual.Close()); !seen.Load() {
			t.Fatal("this test does not see a store's background work")
		}
	})
}

// addHistory adds about 3 MB of events, deliveries and versions of the credential.
func (i *install) addHistory() {
	// A checkpoint reads the events since the tree's last stored node, at most 255. A
	// young log has few, so the history ends on such a node.
	info, err := i.log.Info(i.t.Context())
	testkit.Check(i.t, err)
	testkit.Check(i.t, i.log.Update(i.t.Context(), func(ctx context.Context, tx *lethe.Tx) (err error) {
		for n := info.Events; err == nil && n < 1<<tree.StoredLevel; n++ {
			err = tx.RecordActivity(ctx, lethe.Activity{Name: "test.filled", Data: fmt.Appendf(nil, `{"n":%d,"text":%q}`, n, strings.Repeat("x", 3000))})
		}
		return err
	}))
	_, err = i.log.Checkpoint(i.t.Context())
	testkit.Check(i.t, err)
	fill := func(table, columns string) {
		i.exec(`INSERT INTO ` + table + ` WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
			SELECT ` + columns + ` FROM (SELECT n, 'old-' || n AS id, '` + strings.Repeat("x", 200) + `' AS long FROM numbers) old`)
	}
	fill("lethe_delivery_sources", "id, 'challenge', '', long, long, long, n, n")
	fill("lethe_delivery_acknowledgements", "id, long, long, long, n")
	fill("lethe_delivery_tombstones", "id, long, long, long, n, 1, id, '', '', 0, 0")
	fill("lethe_owner_versions", "-n, id, id, id || long, n")
	if testdb.IsPostgres(i.database) {
		i.exec(`ANALYZE`)
	}
}

func bytesRead(t *testing.T) (count int64) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not say how much a process has read")
	}
	_, err = fmt.Sscanf(string(text), "rchar: %d", &count)
	testkit.Check(t, err)
	return count
}

// rowsRead is how many rows PostgreSQL reads for the transactions of a command.
func (i *install) rowsRead(command gc.Command) (count int64) {
	options := gc.Options[*lethe.Tx]{Deliveries: i.Options, Policy: gc.Policy{Replay: 30 * day, Audit: 30 * day}, End: i.End, Record: record}
	options.Deliveries.Update = func(ctx context.Context, work func(context.Context, *lethe.Tx) error) error {
		return i.log.Update(ctx, func(ctx context.Context, tx *lethe.Tx) error {
			soFar := func() (rows int64) {
				testkit.Check(i.t, tx.QueryRowContext(ctx, `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'lethe%'`).Scan(&rows))
				return rows
			}
			count -= soFar()
			err := work(ctx, tx)
			count += soFar()
			return err
		})
	}
	report, err := gc.Run(i.t.Context(), options, command, i.dir)
	if testkit.Check(i.t, err); report.Results[0].Outcome != gc.Collected {
		i.t.Fatalf("got %+v", report)
	}
	return count
}

func TestItsCostDoesNotGrowWithHistory(t *testing.T) {
	eachInstall(t, func(t *testing.T, i *install) {
		i.receive(i.provision("credential", day))
		codes := []received{i.receive(i.challenge("a")), i.receive(i.challenge("b"))}
		i.wait(31 * day)
		// cost collects a code by name, and whatever is then first by a page.
		cost := func(code received) int64 {
			page := gc.Command{Version: 1, Mutation: "page-" + code.Mutation, Page: &gc.Page{After: "b", Limit: 1}}
			if testdb.IsPostgres(i.database) {
				return i.rowsRead(gc.Command{Version: 1, Mutation: "one-" + code.Mutation, One: &gc.One{Mutation: code.Mutation, Kind: code.Kind, Digest: code.Digest}}) + i.rowsRead(page)
			}
			byPage := i.args(code)
			testkit.Check(t, os.WriteFile(byPage[len(byPage)-1], fmt.Appendf(nil, `{"version":1,"mutation":%q,"page":{"after":"b","limit":1}}`, page.Mutation), 0o600))
			var report strings.Builder
			i.exec(`PRAGMA wal_checkpoint(TRUNCATE)`) // or the run would copy this test's writes
			before := bytesRead(t)
			i.expect(code, gc.Collected)
			if run(t.Context(), byPage, &report, t.Output(), i.clock) != 0 || !strings.Contains(report.String(), `"collected"`) {
				t.Fatalf("the page gave %s", &report)
			}
			return bytesRead(t) - before
		}
		young := cost(codes[0])
		i.receive(i.Claim(t.Context(), i.accounts, i.request("credential-2", day), i.receive(i.challenge("z")).secret))
		i.wait(31 * day)
		i.addHistory()
		// B-trees get deeper.
		old := cost(codes[1])
		if t.Logf("the cost went from %d to %d", young, old); young == 0 || old > 2*young {
			t.Fail()
		}
	})
}
