package vectors

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/archive"
	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/tree"
)

const (
	storeID = "01KJMC00000000000000000001"
	logID   = "01KJMC00000000000000000002"
	logName = "Billing"
	ana     = "01KJMC0000000000000000000A"
	ben     = "01KJMC0000000000000000000B"
	// erased is someone who was erased before their event arrived.
	erased = ""
)

var start = time.Date(2026, 3, 1, 10, 0, 0, 5e8, time.UTC)

func fixedKey(name string) *seal.Key { return new(seal.Key(sha256.Sum256([]byte("vector " + name)))) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func native(event string) *draft.Draft { return must(draft.Parse([]byte(event))) }

func own(event string) *draft.Draft { return must(draft.Own([]byte(event), draft.ReasonOfLog)) }

// history writes the vectors' log with the packages that the engine uses.
type history struct {
	t       *testing.T
	files   segment.Files
	signer  *tree.Signer
	names   []string
	drafts  []*draft.Draft
	events  []segment.Event
	roots   []tree.Hash
	tree    tree.Frontier
	nodes   map[tree.NodeID]tree.Hash
	archive string
}

func newHistory(t *testing.T) *history {
	h := &history{t: t, archive: t.TempDir(), nodes: map[tree.NodeID]tree.Hash{}}
	h.signer = must(tree.NewSigner(tree.Origin{StoreID: storeID, LogID: logID, Epoch: 1}, (*[seal.KeySize]byte)(fixedKey("signing"))))
	h.files = segment.Files{Archive: archive.Dir(h.archive), Verifier: h.signer.Verifier}
	testkit.Check(t, segment.MarkStore(t.Context(), h.files.Archive, storeID))
	testkit.Check(t, h.files.MarkName(t.Context(), logName))

	h.add("nothing sealed", native(`{"id":12345678901234567890,"source":"cron","action":"backup.ran","time":"1969-12-31T23:59:59.123456789+01:00",`+
		`"actor":{"type":"service","id":"backup"},"outcome":"success","data":{"z":1.50,"a":[1e400,null],"text":"<é\u0001\"\n>"}}`))
	h.add("a shared value", native(`{"id":"e2","action":"member.invited","actor":{"id":"u_17","email":"ana@example.org"},`+
		`"data":{"role":"admin","note":"ana@example.org invited ben@example.org"}}`), ana, ben)
	h.add("a value inside another", native(`{"id":"e3","action":"member.role_changed","time":"2026-03-01T09:30:00Z",`+
		`"targets":[{"id":"u_42","email":"ben@example.org","personal":{"phone":"+1 555 0100","manager":"Ana Müller"}},{"type":"project","id":"p_9"}],`+
		`"actor":{"type":"user","id":"u_17","name":"Ana Müller"},"context":{"ip":"203.0.113.7"}}`), ana, ben)
	h.checkpoint()
	h.add("sealed keys and a sealed id", native(`{"id":"for ana@example.org","action":"mail.sent",`+
		`"data":{"[redacted]":0,"ana@example.org":1,"ben@example.org":2,"cc ana@example.org":3}}`), ana, ben)
	h.add("the log as owner", native(`{"id":"e5","action":"job.ran","context":{"host":"a","hint":"[sealed:0.0]"},"data":{"salt":"[sealed:0.1]"}}`))
	h.add("compressed", native(`{"id":"e6","action":"profile.saved","actor":{"id":"u_42","personal":"`+strings.Repeat("la ", 400)+`"}}`), ben)
	h.add("a late event", native(`{"id":"e7","action":"member.removed","actor":{"id":"u_17"},"targets":[{"id":"u_99"}]}`), ana, erased)
	h.add("imported", must(draft.NewFormat("example", []string{"verb"}).Draft(&model.Event{
		ID: "e8", Source: "example", Action: "pods.get", Actor: &model.Party{Login: "bruno"},
		Data: json.RawMessage(`{"verb":"get","user":{"groups":["dev"]},"size":12}`),
	}, []draft.OwnedValue{{Path: []string{"user"}}})), ben)
	h.add("an erasure", own(`{"id":"e9","action":"lethe.erased","time":"2026-03-01T10:00:09.5Z","targets":[{"type":"user","subject":"`+ana+`"}],`+
		`"data":{"late_until":"2026-03-31T10:00:09.5Z","reason":"request 12"}}`))
	h.checkpoint()
	testkit.Check(t, h.files.PutErasureNotice(t.Context(), h.signer, *h.events[8].Erasure()))
	h.prune(1, 5)
	h.prune(6, 9)
	return h
}

// add takes a subject for each of the draft's people.
func (h *history) add(name string, d *draft.Draft, subjects ...string) {
	if len(subjects) != len(d.People) {
		h.t.Fatalf("%s: the event has %d people, want %d", name, len(d.People), len(subjects))
	}
	owners := make([]seal.Owner, len(subjects))
	for i, subject := range subjects {
		if subject != erased {
			owners[i] = seal.Owner{ID: subject, Key: fixedKey(subject)}
		}
	}
	seq := h.tree.Size() + 1
	sealer := record.Sealer{LogID: logID, LogKey: fixedKey("values"), NewSalt: func() seal.Salt {
		return seal.Salt(bytes.Repeat([]byte{byte(seq)}, seal.SaltSize))
	}}
	sealed := must(sealer.Seal(d, owners))
	line := sealed.Line(record.Stamp{LogID: logID, Seq: seq, RecordedAt: record.FormatTime(start.Add(time.Duration(seq) * time.Second))})
	event := must(segment.Derive(line, logID, seq))
	h.nodes[tree.NodeID{Index: uint64(seq - 1)}] = event.Leaf
	h.tree.Append(event.Leaf, func(id tree.NodeID, hash tree.Hash) { h.nodes[id] = hash })
	h.names, h.drafts, h.events, h.roots = append(h.names, name), append(h.drafts, d), append(h.events, event), append(h.roots, h.tree.Root())
}

func (h *history) checkpoint() {
	testkit.Check(h.t, h.files.PutCheckpoint(h.t.Context(), h.tree.Size(), must(h.signer.Checkpoint(h.tree.State()))))
}

func (h *history) prune(first, last int64) {
	nodes := tree.Nodes(func(ids []tree.NodeID) (hashes []tree.Hash, _ error) {
		for _, id := range ids {
			hashes = append(hashes, h.nodes[id])
		}
		return hashes, nil
	})
	before, after := must(nodes.At(first-1)), must(nodes.At(last))
	testkit.Check(h.t, h.files.Write(h.t.Context(), h.signer, segment.Manifest{
		Keep: 90 * model.Day, PrunedAt: start.AddDate(1, 0, 0), Start: before.Bytes(), End: after.Bytes(),
		Checkpoint: h.tree.Size(), Consistency: must(nodes.Consistency(last, h.tree.Size())),
	}, h.events[first-1:last]))
	anchor := must(h.files.Manifest(h.t.Context(), first)).Anchor()
	h.add(fmt.Sprintf("the prune of events %d to %d", first, last),
		own(fmt.Sprintf(`{"id":"prune-%d","action":"lethe.pruned","data":%s}`, first, must(json.Marshal(anchor)))))
	h.checkpoint()
	testkit.Check(h.t, h.files.PutPruneNotice(h.t.Context(), h.signer, segment.PruneNotice{Seq: h.tree.Size(), Anchor: anchor}))
}
