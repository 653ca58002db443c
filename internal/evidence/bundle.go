package evidence

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/tree"
)

// How each kind of line starts.
const (
	headerStart  = `{"lethe_bundle":`
	recordStart  = `{"v":`
	keysStart    = `{"keys":`
	subtreeStart = `{"height":`
	endStart     = `{"end":`
)

// Header is a bundle's first line.
type Header struct {
	Version int `json:"lethe_bundle"`
	model.BundleScope
	// Expired is the last event that had expired.
	Expired    int64  `json:"expired,omitempty"`
	Checkpoint string `json:"checkpoint"`
	// Cosigned are checkpoints of the same history, each with a witness's signature.
	Cosigned []string `json:"cosigned,omitempty"`
	segment.Lineage
}

// keysLine comes before a record whose envelopes are disclosed.
type keysLine struct {
	Keys []record.Disclosure `json:"keys"`
}

// subtreeLine stands for 2^Height events that are left out.
type subtreeLine struct {
	Height uint   `json:"height"`
	Hash   []byte `json:"hash"`
}

type endLine struct {
	End string `json:"end"`
}

// endNote signs every byte before the last line.
type endNote struct {
	SHA256 []byte `json:"sha256"`
}

// Kind implements [tree.Statement].
func (endNote) Kind() string { return "lethe bundle v1" }

// Writer writes a bundle. Its records and subtrees must cover the log, in order.
// After an error it writes nothing more, and returns that error from each call.
type Writer struct {
	out    *bufio.Writer
	digest hash.Hash
	signer *tree.Signer
	want   tree.State
	tree   tree.Frontier
	err    error
}

// NewWriter begins a bundle of a log in a state that is committed.
func NewWriter(out io.Writer, signer *tree.Signer, state tree.State, header Header) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), digest: sha256.New(), signer: signer, want: state}
	var checkpoint []byte
	checkpoint, w.err = signer.Checkpoint(state)
	header.Version, header.Checkpoint = 1, string(checkpoint)
	w.writeJSON(header)
	return w
}

func (w *Writer) writeJSON[Line any](line Line) {
	if w.err == nil {
		w.err = json.NewEncoder(io.MultiWriter(w.digest, w.out)).Encode(line)
	}
}

// Size is the number of events that are accounted for.
func (w *Writer) Size() int64 { return w.tree.Size() }

// Subtree leaves out the next events.
func (w *Writer) Subtree(id tree.NodeID, root tree.Hash) error {
	w.tree.AppendSubtree(id.Level, root) // one that does not fit shows in the root
	w.writeJSON(subtreeLine{id.Level, root[:]})
	return w.err
}

// Record adds the next event.
func (w *Writer) Record(line string, keys []record.Disclosure) error {
	if w.tree.Append(tree.LeafHash(line), nil); len(keys) > 0 {
		w.writeJSON(keysLine{keys})
	}
	if w.err == nil {
		_, w.err = fmt.Fprintln(io.MultiWriter(w.digest, w.out), line)
	}
	return w.err
}

// Close signs the bundle, unless it would not verify.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	if w.tree.State() != w.want {
		return faultf("the stored history does not lead to the log's root hash; verify names the damage")
	}
	signed, err := w.signer.Sign(endNote{w.digest.Sum(nil)})
	if err != nil {
		return err
	}
	if w.writeJSON(endLine{string(signed)}); w.err != nil {
		return w.err
	}
	return w.out.Flush()
}
