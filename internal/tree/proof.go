package tree

import (
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// Nodes returns the hashes of nodes, in the order asked.
type Nodes func(ids []NodeID) ([]Hash, error)

// At returns the tree as it was at a size.
func (n Nodes) At(size int64) (Frontier, error) {
	hashes, err := n(compact.RangeNodes(0, uint64(size), nil))
	return Frontier{size, hashes}, err
}

// Inclusion returns the audit path of an event in the tree of a size.
func (n Nodes) Inclusion(seq, size int64) ([][]byte, error) {
	return n.path(proof.Inclusion(uint64(seq-1), uint64(size)))
}

// Consistency returns the proof that the tree of one size extends a smaller one.
func (n Nodes) Consistency(oldSize, size int64) ([][]byte, error) {
	return n.path(proof.Consistency(uint64(oldSize), uint64(size)))
}

func (n Nodes) path(needed proof.Nodes, err error) ([][]byte, error) {
	if err != nil {
		return nil, err
	}
	hashes, err := n(needed.IDs)
	if err != nil {
		return nil, err
	}
	path := make([][]byte, len(hashes))
	for i := range hashes {
		path[i] = hashes[i][:]
	}
	return needed.Rehash(path, rfc6962.DefaultHasher.HashChildren)
}

// State is a tree's size and root hash.
type State struct {
	Size int64
	Root Hash
}

// State returns the tree's size and root hash.
func (f *Frontier) State() State { return State{f.size, f.Root()} }

// NextPath returns the audit path that the next leaf has in the tree that ends with it.
func (f *Frontier) NextPath() [][]byte {
	path := make([][]byte, len(f.hashes))
	for i, hash := range f.hashes {
		path[len(path)-1-i] = hash[:]
	}
	return path
}

// Includes checks an audit path.
func (s State) Includes(seq int64, leaf Hash, path [][]byte) bool {
	return proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(seq-1), uint64(s.Size), leaf[:], path, s.Root[:]) == nil
}

// Extends checks a consistency proof.
func (s State) Extends(old State, path [][]byte) bool {
	return proof.VerifyConsistency(rfc6962.DefaultHasher, uint64(old.Size), uint64(s.Size), path, old.Root[:], s.Root[:]) == nil
}

// Known holds the hashes of some nodes and leaves.
type Known map[NodeID]Hash

// Known returns the frontier's nodes.
func (f *Frontier) Known() Known {
	known := Known{}
	for i, id := range compact.RangeNodes(0, uint64(f.size), nil) {
		known[id] = f.hashes[i]
	}
	return known
}

func children(id NodeID) (left, right NodeID) {
	return NodeID{Level: id.Level - 1, Index: 2 * id.Index}, NodeID{Level: id.Level - 1, Index: 2*id.Index + 1}
}

// AppendMissingLeaves appends the sequence numbers of the leaves that Hash needs.
func (k Known) AppendMissingLeaves(seqs []int64, id NodeID) []int64 {
	if _, known := k[id]; known {
		return seqs
	}
	if id.Level == 0 {
		return append(seqs, int64(id.Index)+1)
	}
	left, right := children(id)
	return k.AppendMissingLeaves(k.AppendMissingLeaves(seqs, left), right)
}

// Hash works out a node's hash.
func (k Known) Hash(id NodeID) Hash {
	if hash, known := k[id]; known || id.Level == 0 {
		return hash
	}
	left, right := children(id)
	return nodeHash(k.Hash(left), k.Hash(right))
}
