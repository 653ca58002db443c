package evidence

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// These tests are of evidence that is well signed and untrue, as only a key's holder can make.

const id = "01KJMC00000000000000000002"

var at = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func signerOf(t *testing.T, epoch int64, seed byte) *tree.Signer {
	signer, err := tree.NewSigner(tree.Origin{StoreID: id, LogID: id, Epoch: epoch}, &[32]byte{seed})
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func recordOf(seq int, action, envelopes string) string {
	return fmt.Sprintf(`{"v":1,"log":%q,"seq":%d,"recorded_at":"2026-03-01T00:00:00Z","event":{"action":%q,"time":"2026-03-01T00:00:00Z",`+
		`"targets":[{"subject":"A"}]},"salt":"","sealed":[%s]}`, id, seq, action, envelopes)
}

func expect(t *testing.T, report model.Report, err error, problem string) {
	t.Helper()
	if err != nil || report.OK != (problem == "") || !strings.Contains(fmt.Sprint(report.Faults), problem) {
		t.Errorf("want the fault %q, got %v and %v", problem, report.Faults, err)
	}
}

func TestABundleIsNotTakenAtItsWord(t *testing.T) {
	first, second := signerOf(t, 1, 1), signerOf(t, 2, 2)
	records := []string{recordOf(1, "a", ""), recordOf(2, "b", `{"owners":["A"],"box":"`+strings.Repeat("A", 108)+`"}`), recordOf(3, "c", "")}
	var whole, start tree.Frontier
	for _, line := range records {
		whole.Append(tree.LeafHash(line), nil)
	}
	start.Append(tree.LeafHash(records[0]), nil)
	epoch := func(root tree.Hash, cosigners ...*tree.Signer) segment.Lineage {
		note, err := second.Sign(segment.EpochNote{Size: 1, Root: root[:], PublicKey: second.PublicKey, PreviousKey: first.PublicKey}, cosigners...)
		if err != nil {
			t.Fatal(err)
		}
		return segment.Lineage{PublicKey: second.PublicKey, Epochs: []string{string(note)}}
	}
	honest := epoch(start.Root(), first)
	for _, test := range []struct {
		lineage  segment.Lineage
		leaveOut bool
		keys     []record.Disclosure
		problem  string
	}{
		{lineage: honest},
		{lineage: honest, leaveOut: true, problem: "lacks some"},
		{lineage: honest, keys: []record.Disclosure{record.Disclosure(base64.StdEncoding.EncodeToString(make([]byte, 32)))}, problem: "does not open"},
		{lineage: epoch(start.Root()), problem: "does not lead to the key"},
		{lineage: epoch(tree.Hash{1}, first), problem: "another history"},
		{lineage: segment.Lineage{PublicKey: second.PublicKey}, problem: "notes of its epochs"},
	} {
		var bundle bytes.Buffer
		scope := model.BundleScope{Selection: model.SelectionRange, First: 1, Last: 3, Disclosed: test.keys != nil}
		w := NewWriter(&bundle, second, whole.State(), Header{BundleScope: scope, Lineage: test.lineage})
		if _ = w.Record(records[0], nil); test.leaveOut {
			_ = w.Subtree(tree.NodeID{Index: 1}, tree.LeafHash(records[1]))
		} else {
			_ = w.Record(records[1], test.keys)
		}
		_ = w.Record(records[2], nil)
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		report, err := VerifyBundle(t.Context(), &bundle, model.VerifyOptions{PublicKey: first.PublicKey})
		expect(t, report, err, test.problem)
	}
}

func TestAReceiptIsNotTakenAtItsWord(t *testing.T) {
	signer := signerOf(t, 1, 1)
	for _, test := range []struct{ action, proved, cause, subject, problem string }{
		{model.ActionErased, model.ActionErased, segment.CauseErasure, "A", ""},
		{model.ActionErased, model.ActionErased, segment.CauseErasure, "B", "what its event does not"},
		{model.ActionErasureRequested, model.ActionErasureRequested, segment.CauseErasure, "A", "what its event does not"},
		{model.ActionErasureRequested, model.ActionErasureRequested, CauseRequest, "A", "does not fit"},
		{"login", "login", segment.CauseErasure, "A", "what its event does not"},
		{model.ActionErased, "login", segment.CauseErasure, "A", "not the one that its proof is about"},
	} {
		signed, err := SignReceipt(signer, segment.Files{Verifier: signer.Verifier},
			model.Receipt{State: model.ReceiptComplete, Seq: 1, Subjects: []string{test.subject}, ErasedAt: at},
			ReceiptProof{Cause: test.cause, Record: recordOf(1, test.action, ""), Leaf: tree.LeafHash(recordOf(1, test.proved, ""))})
		if err != nil {
			t.Fatal(err)
		}
		report, err := VerifyReceipt(signed, model.VerifyOptions{PublicKey: signer.PublicKey})
		expect(t, report, err, test.problem)
	}
}
