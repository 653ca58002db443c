package serving

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
)

// twoProcesses start at once, and each is returned with a client for it.
func (s *site) twoProcesses(flags ...string) (processes [2]*process, clients [2]client) {
	s.t.Helper()
	processes = [2]*process{s.launch(flags...), s.launch(flags...)}
	clients[0] = s.admin(processes[0].listening())
	clients[1] = clients[0].at(processes[1].listening().client)
	return processes, clients
}

// load is writers that each post one event after another, until they are stopped or the
// server has gone.
type load struct {
	acknowledged atomic.Int64
	stopping     atomic.Bool
	writers      sync.WaitGroup
	ids          [8][]string
}

var loadIDs atomic.Int64

func startLoad(c client) *load {
	l := &load{}
	for writer := range l.ids {
		l.writers.Go(func() {
			for !l.stopping.Load() {
				n := loadIDs.Add(1)
				id := fmt.Sprint("load-", n)
				got, err := c.try("POST events", fmt.Sprintf(`{"id":%q,"action":"load","actor":{"id":"user-%d"}}`, id, n%50))
				if err != nil {
					return
				} else if got.status != 200 {
					c.t.Errorf("under load: %s", got.body)
					return
				}
				l.ids[writer] = append(l.ids[writer], id)
				l.acknowledged.Add(1)
			}
		})
	}
	c.t.Cleanup(func() { l.stop() })
	return l
}

func (l *load) await(t *testing.T, more int64) {
	t.Helper()
	goal := l.acknowledged.Load() + more
	eventually(t, "more events are acknowledged", func() bool { return l.acknowledged.Load() >= goal })
}

// stop returns the ids that were acknowledged, by writer.
func (l *load) stop() [][]string {
	l.stopping.Store(true)
	l.writers.Wait()
	return l.ids[:]
}

// wantStored checks that each writer's events are there once and in its order, in a
// history that has no gap and verifies.
func wantStored(c client, writers [][]string) {
	c.t.Helper()
	seqs, count := map[string]int64{}, int64(0)
	for line := range strings.Lines(c.ok("GET export").body) {
		count++
		id := gjson.Get(line, "id").Str
		if gjson.Get(line, "seq").Int() != count || seqs[id] != 0 {
			c.t.Fatalf("line %d is %s", count, line)
		}
		seqs[id] = count
	}
	for _, ids := range writers {
		last := int64(0)
		for _, id := range ids {
			if seqs[id] <= last {
				c.t.Fatalf("%s was acknowledged after event %d, and is event %d", id, last, seqs[id])
			}
			last = seqs[id]
		}
		if len(ids) > 0 {
			found := c.search("id:" + ids[len(ids)-1])
			testkit.Equal(c.t, "a writer's last event is found, and readable", len(found) == 1 && strings.HasPrefix(found[0].Get("actor.id").Str, "user-"), true)
		}
	}
	testkit.Equal(c.t, "faults", c.ok("POST verify").get("faults").Raw, "[]")
}

func TestTwoProcessesServeOneStore(t *testing.T) {
	s := onPostgres(t)
	_, clients := s.twoProcesses()
	a, b := clients[0], clients[1]
	loads := []*load{startLoad(a), startLoad(b)}

	a.ok("POST events", anaEvent)
	testkit.Contains(t, b.search("actor:u_ana17")[0].Raw, personal...)
	a.ok("POST erasures", eraseAna)
	testkit.Lacks(t, b.search("action:member.invited")[0].Raw, personal...)
	testkit.Equal(t, "found by her id", len(b.search("actor:u_ana17")), 0)

	writer := b.newWriter()
	writer.ok("POST events", benEvent)
	a.ok("POST accounts/" + writer.id + "/revoke")
	writer.want(401, "POST events", benEvent)

	loads[0].await(t, 100)
	loads[1].await(t, 100)
	wantStored(a, append(loads[0].stop(), loads[1].stop()...))
	testkit.Equal(t, "the checkpoint", b.ok("GET checkpoint").body, a.ok("GET checkpoint").body)
}

func TestAKillUnderLoadLosesNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		processes, clients := s.twoProcesses()
		var acknowledged [][]string
		for victim := range 2 {
			doomed, survivor := startLoad(clients[victim]), startLoad(clients[1-victim])
			doomed.await(t, 100)
			testkit.Check(t, processes[victim].command.Process.Kill())
			survivor.await(t, 100)
			acknowledged = append(append(acknowledged, doomed.stop()...), survivor.stop()...)
			wantStored(clients[1-victim], acknowledged)
			clients[victim] = clients[victim].at(s.start().client)
			wantStored(clients[victim], acknowledged)
		}
	})
}

func (s *site) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	testkit.Check(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestOneOfTwoProcessesPrunesAFullSegment(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.run("retention", "set", "--keep", "1d")
		off := s.start("--background=false")
		// They are old, and none is a day overdue.
		s.run("import", s.write("old.ndjson", eventsAt(time.Now().Add(-25*time.Hour), segment.MaxEvents+100)))
		off.stop()
		testkit.Equal(t, "logs visited with the work switched off", s.text(`SELECT count(*) FROM lethe_upkeep`), "0")

		processes, clients := s.twoProcesses()
		logged := func() string { return processes[0].logged.String() + processes[1].logged.String() }
		eventually(t, "one has pruned", func() bool { return strings.Contains(logged(), `"msg":"pruned"`) })
		testkit.Equal(t, "verified", clients[0].ok("POST verify").get("[ok,segments,archived]").Raw, fmt.Sprintf("[true,1,%d]", segment.MaxEvents))
		processes[0].stop()
		processes[1].stop()
		testkit.Equal(t, "prunes", strings.Count(logged(), `"msg":"pruned"`), 1)
		testkit.Lacks(t, logged(), "ERROR")
	})
}

// The events are many, so the built command does the work: it has no race detector.
func TestAStartVerifiesAcrossABlock(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		round := func(notes string) *process {
			p := s.start()
			eventually(t, "upkeep notes "+notes, func() bool { return s.text(`SELECT count(*) FROM lethe_upkeep WHERE `+notes) == "1" })
			return p
		}
		s.run("import", s.write("first.ndjson", eventsAt(start, 10)))
		round("verified = 10").stop()
		s.run("import", s.write("more.ndjson", eventsAt(start.Add(day), index.BlockSize)))
		for _, seq := range []int64{11, index.BlockSize + 1} {
			s.tamper(seq, "tick", "tock")
			round(fmt.Sprintf("fault LIKE 'event %d:%%'", seq)).stop()
			s.tamper(seq, "tock", "tick")
		}
		round(fmt.Sprintf("verified = %d AND fault = ''", index.BlockSize+10)).stop()

		// What was verified is not read again.
		s.run("import", s.write("last.ndjson", benEvent))
		s.tamper(1, "tick", "tock")
		round(fmt.Sprintf("verified = %d AND fault = ''", index.BlockSize+11)).stop()
	})
}

func TestAnImportAndABusyServerShareSQLite(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t))
	const imported = 80_000
	path, admin := s.write("large.ndjson", eventsAt(start, imported)), s.admin(s.start())
	busy := startLoad(admin)
	busy.await(t, 50)
	testkit.Equal(t, "imported while the writers go on", gjson.Get(s.run("import", "--json", path), "appended").Int(), imported)
	busy.await(t, 50)
	busy.stop()
	testkit.Equal(t, "verified", admin.ok("POST verify").get("[ok,events]").Raw, fmt.Sprintf("[true,%d]", imported+busy.acknowledged.Load()))

	// A starved server would have its events only before and after the import's.
	turns, last := 0, int64(0)
	for line := range strings.Lines(admin.ok("GET export?q=action:load").body) {
		seq := gjson.Get(line, "seq").Int()
		if seq > last+1 {
			turns++
		}
		last = seq
	}
	if turns < 3 {
		t.Errorf("the server had %d turns during the import", turns)
	}
}
