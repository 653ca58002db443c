// Package tree is a log's RFC 6962 Merkle tree, and the signed notes about it.
package tree

import (
	"crypto/sha256"
	"errors"
	"math/bits"
	"slices"

	"github.com/transparency-dev/merkle/compact"
)

// Hash is a leaf's or a node's hash.
type Hash = [sha256.Size]byte

// NodeID is a perfect subtree: 2^Level leaves, from leaf Index*2^Level.
type NodeID = compact.NodeID

// StoredLevel is the lowest level of nodes that the database keeps. Those below
// it are worked out from at most 256 records when a proof needs them.
const StoredLevel = 8

// LeafHash hashes a record.
func LeafHash(line string) Hash {
	// The buffer is on the stack for records of the usual size.
	return sha256.Sum256(append(append(make([]byte, 0, 2048), 0), line...))
}

func nodeHash(left, right Hash) Hash {
	var joined [1 + 2*sha256.Size]byte
	joined[0] = 1
	copy(joined[1:], left[:])
	copy(joined[1+sha256.Size:], right[:])
	return sha256.Sum256(joined[:])
}

// Frontier is the state of a tree: the roots of its perfect subtrees, largest
// first. It is all that appending and the root hash need. The zero Frontier is
// the empty tree.
type Frontier struct {
	size   int64
	hashes []Hash
}

// NewFrontier reads what [Frontier.Bytes] wrote.
func NewFrontier(size int64, encoded []byte) (Frontier, error) {
	if size < 0 || len(encoded) != bits.OnesCount64(uint64(size))*sha256.Size {
		return Frontier{}, errors.New("the tree's state does not fit its size")
	}
	frontier := Frontier{size: size}
	for hash := range slices.Chunk(encoded, sha256.Size) {
		frontier.hashes = append(frontier.hashes, Hash(hash))
	}
	return frontier, nil
}

// Size is the number of leaves.
func (f *Frontier) Size() int64 { return f.size }

// Bytes returns the hashes, joined.
func (f *Frontier) Bytes() []byte {
	encoded := make([]byte, 0, len(f.hashes)*sha256.Size)
	for _, hash := range f.hashes {
		encoded = append(encoded, hash[:]...)
	}
	return encoded
}

// Clone returns a frontier that can be appended to without changing f.
func (f *Frontier) Clone() Frontier { return Frontier{f.size, slices.Clone(f.hashes)} }

// Equal reports whether both are the same tree.
func (f *Frontier) Equal(other Frontier) bool {
	return f.size == other.size && slices.Equal(f.hashes, other.hashes)
}

// Append adds a leaf, and tells visit, if there is one, of each node above the
// leaf that it completes.
func (f *Frontier) Append(hash Hash, visit func(NodeID, Hash)) { f.add(0, hash, visit) }

// AppendSubtree adds 2^height leaves by their root, and reports whether they fit here.
func (f *Frontier) AppendSubtree(height uint, root Hash) bool {
	fits := height < 62 && f.size%(1<<height) == 0
	if fits {
		f.add(height, root, nil)
	}
	return fits
}

// Subtrees returns the fewest perfect subtrees that take a tree from one size to another.
func Subtrees(from, to int64) []NodeID { return compact.RangeNodes(uint64(from), uint64(to), nil) }

func (f *Frontier) add(height uint, hash Hash, visit func(NodeID, Hash)) {
	for level := height + 1; f.size>>(level-1)&1 == 1; level++ {
		last := len(f.hashes) - 1
		hash, f.hashes = nodeHash(f.hashes[last], hash), f.hashes[:last]
		if visit != nil {
			visit(NodeID{Level: level, Index: uint64(f.size) >> level}, hash)
		}
	}
	f.hashes = append(f.hashes, hash)
	f.size += 1 << height
}

// Root returns the tree's root hash.
func (f *Frontier) Root() Hash {
	if f.size == 0 {
		return sha256.Sum256(nil)
	}
	root := f.hashes[len(f.hashes)-1]
	for _, hash := range slices.Backward(f.hashes[:len(f.hashes)-1]) {
		root = nodeHash(hash, root)
	}
	return root
}

// Leaves returns the sequence numbers of the first and last leaf below a node.
func Leaves(node NodeID) (first, last int64) {
	begin, end := node.Coverage()
	return int64(begin) + 1, int64(end)
}

// Unknown returns a tree of some size whose hashes are not known, so that a check
// can go on counting events after ones that it could not read.
func Unknown(size int64) Frontier {
	return Frontier{size, make([]Hash, bits.OnesCount64(uint64(size)))}
}
