package evidence

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// CauseRequest is the cause of a receipt for an erasure that waits.
const CauseRequest = "request"

// ReceiptProof is a receipt's event, and the tree before it.
type ReceiptProof struct {
	Cause string
	// Record is empty if the event has expired.
	Record string
	Leaf   tree.Hash
	Before tree.Frontier
}

// State returns the tree that ends with the event.
func (p ReceiptProof) State() tree.State {
	after := p.Before.Clone()
	after.Append(p.Leaf, nil)
	return after.State()
}

type receiptNote struct {
	State      model.ReceiptState `json:"state"`
	Cause      string             `json:"cause"`
	Log        string             `json:"log"`
	Seq        int64              `json:"seq"`
	Subjects   []string           `json:"subjects"`
	ErasedAt   time.Time          `json:"erased_at,omitzero"`
	LateUntil  time.Time          `json:"late_until,omitzero"`
	Waiting    string             `json:"waiting,omitempty"`
	OutOfReach []string           `json:"out_of_reach"`
	Record     string             `json:"record,omitempty"`
	Leaf       []byte             `json:"leaf"`
	Hashes     [][]byte           `json:"hashes"`
	Checkpoint string             `json:"checkpoint"`
	segment.Lineage
}

// Kind implements [tree.Statement].
func (receiptNote) Kind() string { return "lethe receipt v1" }

// SignReceipt makes the signed note of a receipt.
func SignReceipt(signer *tree.Signer, files segment.Files, r model.Receipt, proof ReceiptProof) ([]byte, error) {
	checkpoint, err := signer.Checkpoint(proof.State())
	if err != nil {
		return nil, err
	}
	note := receiptNote{
		State: r.State, Cause: proof.Cause, Log: r.Log, Seq: r.Seq, Subjects: r.Subjects, ErasedAt: r.ErasedAt.UTC(), LateUntil: r.LateUntil.UTC(),
		OutOfReach: r.OutOfReach, Record: proof.Record, Leaf: proof.Leaf[:], Hashes: proof.Before.NextPath(),
		Checkpoint: string(checkpoint), Lineage: files.Lineage(),
	}
	// Otherwise it is an error's text, which may name the operator's hosts and paths.
	if proof.Cause == CauseRequest {
		note.Waiting = r.Waiting
	}
	return signer.Sign(note)
}

// VerifyReceipt checks a signed receipt.
func VerifyReceipt(signed []byte, options model.VerifyOptions) (model.Report, error) {
	trusted, err := trustedKey(options)
	if err != nil {
		return model.Report{}, err
	}
	if options.Checkpoint != nil || len(options.Witnesses) > 0 {
		return model.Report{}, model.Invalidf("a receipt is checked with a public key alone; to tie it to the log, verify the log with the receipt as the checkpoint")
	}
	var note receiptNote
	if err := tree.Peek(signed, &note); err != nil {
		return conclude(model.Report{}, faultf("it is not a signed receipt"))
	}
	log, err := note.Open(trusted)
	if err == nil && log.Open(signed, &note) != nil {
		err = faultf("the receipt was changed: its signature does not match")
	}
	if err == nil {
		err = note.check(log)
	}
	report := model.Report{Events: 1, Checkpoints: 1, Receipt: &model.ProvedReceipt{
		State: note.State, Log: note.Log, Seq: note.Seq, Subjects: note.Subjects, ErasedAt: note.ErasedAt, LateUntil: note.LateUntil,
		Waiting: note.Waiting, OutOfReach: note.OutOfReach,
		Cause: note.Cause, Checkpoint: note.Checkpoint, RecordExpired: note.Record == "",
	}}
	if trusted == nil {
		report.OwnKey = note.PublicKey
	}
	return conclude(report, err)
}

// CheckpointOf returns the checkpoint in a receipt, unchecked, and any other note as it is.
func CheckpointOf(signed []byte) []byte {
	var note receiptNote
	if tree.Peek(signed, &note) != nil {
		return signed
	}
	return []byte(note.Checkpoint)
}

// check does not take the note's word for what the event says.
func (n *receiptNote) check(log segment.Files) error {
	state, err := log.OpenCheckpoint([]byte(n.Checkpoint))
	if err != nil || len(n.Leaf) != len(tree.Hash{}) || !state.Includes(n.Seq, tree.Hash(n.Leaf), n.Hashes) {
		return faultf("the receipt's proof does not lead to its checkpoint")
	}
	isRequest := n.Cause == CauseRequest
	states := []model.ReceiptState{model.ReceiptPending, model.ReceiptComplete}
	if isRequest {
		states[1] = model.ReceiptHeld
	}
	isKnown := isRequest || slices.Contains(slices.Collect(maps.Values(segment.Causes)), n.Cause)
	if !isKnown || !slices.Contains(states, n.State) || isRequest != n.ErasedAt.IsZero() {
		return faultf("the receipt's state does not fit its cause")
	}
	if n.Record == "" {
		return nil
	}
	event, err := segment.Derive(n.Record, log.Origin.LogID, n.Seq)
	if err != nil || event.Leaf != tree.Hash(n.Leaf) {
		return faultf("the receipt's record is not the one that its proof is about")
	}
	named := map[string]bool{}
	for _, target := range event.Facts.Targets {
		named[target.Subject] = true
	}
	stated := cmp.Or(event.Erasure(), &segment.ErasureNotice{})
	if event.Facts.Action == model.ActionErasureRequested {
		stated.Cause = CauseRequest
	}
	if stated.Cause != n.Cause || !stated.ErasedAt.Equal(n.ErasedAt) || !stated.LateUntil.Equal(n.LateUntil) ||
		slices.ContainsFunc(n.Subjects, func(subject string) bool { return !named[subject] }) {
		return faultf("the receipt says what its event does not")
	}
	return nil
}
