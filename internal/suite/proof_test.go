package suite

import (
	"crypto/sha256"
	"testing"

	formats "github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/testkit"
)

var hasher = rfc6962.DefaultHasher

// parseCheckpoint reads a checkpoint as a stranger's verifier does.
func (f *fixture) parseCheckpoint(signed []byte) *formats.Checkpoint {
	f.t.Helper()
	verifier := testkit.Must(note.NewVerifier(f.log.PublicKey()))(f.t)
	checkpoint, _, _, err := formats.ParseCheckpoint(signed, verifier.Name(), verifier)
	testkit.Check(f.t, err)
	return checkpoint
}

// provesInclusion returns the leaf hash of the record that was proved.
func (f *fixture) provesInclusion(seq int64) []byte {
	f.t.Helper()
	p := testkit.Must(f.log.ProveInclusion(f.ctx, seq))(f.t)
	head, leaf := f.parseCheckpoint([]byte(p.Checkpoint)), hasher.HashLeaf([]byte(p.Record))
	testkit.Check(f.t, proof.VerifyInclusion(hasher, uint64(seq-1), head.Size, leaf, p.Hashes, head.Hash))
	return leaf
}

func (f *fixture) provesConsistency(oldSize uint64, oldRoot []byte) {
	f.t.Helper()
	p := testkit.Must(f.log.ProveConsistency(f.ctx, int64(oldSize)))(f.t)
	head := f.parseCheckpoint([]byte(p.Checkpoint))
	testkit.Check(f.t, proof.VerifyConsistency(hasher, oldSize, head.Size, p.Hashes, oldRoot, head.Hash))
}

func TestProofsOfLiveArchivedAndErasedEventsPassUnderAnotherVerifier(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.twoSegments()
		f.erase(ana.ID)
		f.append(by(ben), by(ben))
		history := (&compact.RangeFactory{Hash: hasher.HashChildren}).NewEmptyRange(0)
		for _, seq := range span(1, f.info().Events) {
			testkit.Check(t, history.Append(f.provesInclusion(seq), nil))
			f.provesConsistency(history.End(), testkit.Must(history.GetRootHash(nil))(t))
		}
		testkit.Equal(t, "the root", f.parseCheckpoint(f.checkpoint()).Hash, testkit.Must(history.GetRootHash(nil))(t))
		for _, name := range f.files(checkpointFile) {
			old := f.parseCheckpoint(f.readFile(name))
			f.provesConsistency(old.Size, old.Hash)
		}
	})
}

func TestTheCheckpointOfAnEmptyLogStatesTheEmptyTree(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		checkpoint, empty := f.parseCheckpoint(f.checkpoint()), sha256.Sum256(nil)
		testkit.Equal(t, "size", checkpoint.Size, 0)
		testkit.Equal(t, "root", checkpoint.Hash, empty[:])
		testkit.Contains(t, checkpoint.Origin, f.info().ID+"/1")
		f.verifies()
	})
}

func TestNothingIsProvedThatTheLogDoesNotHold(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.fill(3)
		for _, seq := range []int64{-1, 0, 4} {
			failsWith(t, testkit.ErrOf(f.log.ProveInclusion(f.ctx, seq)), lethe.ErrInvalid)
		}
		for _, size := range []int64{-1, 4} {
			failsWith(t, testkit.ErrOf(f.log.ProveConsistency(f.ctx, size)), lethe.ErrInvalid)
		}
		f.tamper("UPDATE lethe_events SET record = replace(record, 'opened', 'closed') WHERE seq = 2")
		failsWith(t, testkit.ErrOf(f.log.ProveInclusion(f.ctx, 2)), lethe.ErrDamaged)
	})
}
