package independent

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/proof"
	_ "modernc.org/sqlite"

	"github.com/lethe/lethe"
)

// store is what Lethe wrote through its public API, and what it says about it.
type store struct {
	dir, publicKey string
	events         []string
	// inclusion and consistency are proofs, as JSON.
	inclusion, consistency []byte
}

func makeStore(t *testing.T) store {
	t.Helper()
	ctx, made := t.Context(), store{dir: t.TempDir()}
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	s := must(lethe.Open(ctx, lethe.Options{Dir: made.dir, Now: func() time.Time { return now }}))
	defer s.Close()
	log := must(s.CreateLog(ctx, "default"))
	appendEvents := func(count int, at time.Time) {
		events := make([]lethe.Event, count)
		for i := range events {
			events[i] = lethe.Event{
				Source: "app", Action: fmt.Sprintf("doc.action%d", i%3), Time: at.Add(time.Duration(i)), Outcome: "success",
				Actor:   &lethe.Party{ID: fmt.Sprintf("u_%d", i%4), Email: fmt.Sprintf("user%d@example.org", i%4)},
				Targets: []lethe.Party{{Type: "doc", ID: fmt.Sprintf("d_%d", i)}},
				Context: json.RawMessage(`{"ip":"203.0.113.7","for":"user1@example.org"}`),
				Data:    json.RawMessage(`{"guest@example.org":1.0}`),
			}
		}
		must(log.Append(ctx, events...))
		must(log.Checkpoint(ctx))
	}
	if err := log.SetRetention(ctx, lethe.Retention{Keep: 30 * lethe.Day}); err != nil {
		t.Fatal(err)
	}
	appendEvents(140, now.AddDate(-1, 0, 0))
	must(log.Erase(ctx, lethe.Who{Names: []string{"u_1"}}, "request 12"))
	must(log.Prune(ctx, lethe.PruneOptions{}))
	appendEvents(5, now.AddDate(0, -6, 0))
	must(log.Prune(ctx, lethe.PruneOptions{}))
	appendEvents(1, now)

	for event, err := range log.Search(ctx, lethe.Query{OldestFirst: true}) {
		made.events = append(made.events, string(must(event, err).JSON))
	}
	made.publicKey = log.PublicKey()
	made.inclusion = must(json.Marshal(must(log.ProveInclusion(ctx, 7))))
	made.consistency = must(json.Marshal(must(log.ProveConsistency(ctx, 7))))
	return made
}

// eachRow scans each row into targets, and visits it.
func eachRow(t *testing.T, db *sql.DB, query string, visit func(), targets ...any) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	count := 0
	for ; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			t.Fatal(err)
		}
		visit()
	}
	if err := rows.Err(); err != nil || count == 0 {
		t.Fatalf("%s: %d rows, %v", query, count, err)
	}
}

func TestRealStore(t *testing.T) {
	made := makeStore(t)
	archive := os.DirFS(filepath.Join(made.dir, "archive"))
	v := verifyArchive(archive, made.publicKey)
	db := must(sql.Open("sqlite", filepath.Join(made.dir, "lethe.db")))
	defer db.Close()

	master := must(base64.StdEncoding.DecodeString(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(made.dir, "master.key")))))))
	keys := keyring{}
	var purpose, subject, line string
	var stored []byte
	eachRow(t, db, `SELECT purpose, subject, wrapped FROM lethe_keys`, func() {
		if len(bytes.Trim(stored, "\x00")) > 0 {
			keys.add(purpose, subject, unwrap(master, stored, v.logID, purpose, subject))
		}
	}, &purpose, &subject, &stored)

	var seq uint64
	var tag int64
	eachRow(t, db, `SELECT seq, record, tag FROM lethe_events ORDER BY seq`, func() {
		if seq > v.tree.End() {
			v.append(line)
		}
		if int64(binary.BigEndian.Uint64(mac(keys["head"], []byte{1}, hasher.HashLeaf([]byte(line))))) != tag {
			t.Errorf("event %d has another tag", seq)
		}
	}, &seq, &line, &tag)

	t.Run("events", func(t *testing.T) {
		if len(v.lines) != len(made.events) || v.roots[v.tree.End()] == nil {
			t.Fatalf("%d records verify, want %d and a checkpoint of them", len(v.lines), len(made.events))
		}
		for i, want := range made.events {
			if got := keys.read(v.lines[i]); got != want {
				t.Fatalf("\n got %s\nwant %s", got, want)
			}
		}
	})
	t.Run("head", func(t *testing.T) {
		var n [17]int64
		eachRow(t, db, `SELECT epoch, size, token, latest_time, pruned, prune_intent, keep_seconds, late_seconds, alias_sum,
			next_sum, alias_era, archive_keep, context_keep, expired, phase, restored, hold_sum, mac FROM lethe_heads`, func() {
			if !bytes.Equal(stored, mac(keys["head"], field("lethe head v1", v.logID, "default"), int64s(n[:]...), v.frontier())) {
				t.Error("the head has another HMAC")
			}
		}, &n[0], &n[1], &n[2], &n[3], &n[4], &n[5], &n[6], &n[7], &n[8], &n[9], &n[10], &n[11], &n[12], &n[13], &n[14], &n[15], &n[16], &stored)
	})
	t.Run("aliases", func(t *testing.T) {
		var a alias
		var hash string
		eachRow(t, db, `SELECT subject, kind, source, own, hash, sealed FROM lethe_aliases`, func() {
			if value := a.open(keys, v.logID, stored); a.lookupHash(keys["alias"], value) != hash {
				t.Errorf("%s has another lookup hash", value)
			}
		}, &a.Subject, &a.Kind, &a.Source, &a.Own, &hash, &stored)
		late := map[string]bool{}
		eachRow(t, db, `SELECT hash FROM lethe_late`, func() { late[hash] = true }, &hash)
		if !late[keyedHash(keys["late"], "id", "app", "u_1")] || !late[keyedHash(keys["late"], "address", "", "user1@example.org")] {
			t.Error("an erased alias has no late hash")
		}
	})
	t.Run("proofs", func(t *testing.T) {
		type anyProof struct {
			Seq                uint64
			OldSize            uint64 `json:"old_size"`
			Record, Checkpoint string
			Hashes             [][]byte
		}
		p := decode[anyProof](made.inclusion)
		size, root := v.checkpoint([]byte(p.Checkpoint))
		if err := proof.VerifyInclusion(hasher, p.Seq-1, size, hasher.HashLeaf([]byte(p.Record)), p.Hashes, root); err != nil {
			t.Error(err)
		}
		p = decode[anyProof](made.consistency)
		size, root = v.checkpoint([]byte(p.Checkpoint))
		if err := proof.VerifyConsistency(hasher, p.OldSize, size, p.Hashes, rootOf(v.lines[:7]), root); err != nil {
			t.Error(err)
		}
	})
	t.Run("changed", func(t *testing.T) { failsWhenChanged(t, archive, made.publicKey) })
}
