package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/tree"
)

// nodes reads high nodes from the database, and works out low ones from records.
func (v *view) nodes(ctx context.Context) tree.Nodes {
	return func(ids []tree.NodeID) ([]tree.Hash, error) {
		known, err := v.storedNodes(ctx, ids)
		if err != nil {
			return nil, err
		}
		var seqs []int64
		for _, id := range ids {
			seqs = known.AppendMissingLeaves(seqs, id)
		}
		slices.Sort(seqs)
		if seqs, err = v.addExpiredLeaves(ctx, known, slices.Compact(seqs)); err != nil {
			return nil, err
		}
		err = v.eachLine(ctx, seqs, func(seq int64, line string) error {
			known[tree.NodeID{Index: uint64(seq - 1)}] = tree.LeafHash(line)
			return nil
		})
		if errors.Is(err, model.ErrExpired) {
			return v.nodes(ctx)(ids) // the view now knows which leaves to read
		} else if err != nil {
			return nil, err
		}
		hashes := make([]tree.Hash, len(ids))
		for i, id := range ids {
			hashes[i] = known.Hash(id)
		}
		return hashes, nil
	}
}

// addExpiredLeaves adds the leaves of those of some events that have expired, and returns
// the others.
func (v *view) addExpiredLeaves(ctx context.Context, known tree.Known, seqs []int64) ([]int64, error) {
	for len(seqs) > 0 && seqs[0] <= v.head.Expired {
		manifest, err := v.manifestFor(ctx, seqs[0])
		if err != nil {
			return nil, err
		}
		leaves, err := manifest.Leaves(ctx)
		if err != nil {
			return nil, err
		}
		for ; len(seqs) > 0 && seqs[0] <= manifest.Last; seqs = seqs[1:] {
			known[tree.NodeID{Index: uint64(seqs[0] - 1)}] = leaves[seqs[0]-manifest.First]
		}
	}
	return seqs, nil
}

// storedNodes returns the high nodes among ids. If low ones reach into the archive it
// adds the last manifest's frontier, so that proofs about live events need no segment.
func (v *view) storedNodes(ctx context.Context, ids []tree.NodeID) (tree.Known, error) {
	known := tree.Known{}
	high := slices.DeleteFunc(slices.Clone(ids), func(id tree.NodeID) bool { return id.Level < tree.StoredLevel })
	if slices.ContainsFunc(ids, func(id tree.NodeID) bool {
		first, _ := tree.Leaves(id)
		return id.Level < tree.StoredLevel && first <= v.head.Pruned
	}) {
		archived, err := v.treeBefore(ctx, v.head.Pruned+1)
		if err != nil {
			return nil, err
		}
		known = archived.Known()
	}
	if len(high) == 0 {
		return known, nil
	}
	stored, err := v.q.Nodes(ctx, v.number, high)
	if err != nil {
		return nil, err
	}
	for _, id := range high {
		if len(stored[id]) != len(tree.Hash{}) {
			return nil, damagedNode(id)
		}
		known[id] = tree.Hash(stored[id])
	}
	return known, nil
}

func damagedNode(id tree.NodeID) *model.Fault {
	first, last := tree.Leaves(id)
	return model.EventFault(first, "the tree's stored node over events %d to %d is missing or does not match them", first, last)
}

func badProof() error {
	return model.EventFault(0, "the stored history does not lead to the log's root hash; verify names the damage")
}

// ProveInclusion proves that an event is in the log as it is now.
func (l *Log) ProveInclusion(ctx context.Context, seq int64) (model.InclusionProof, error) {
	proof := model.InclusionProof{Seq: seq}
	v, err := l.read(ctx)
	if err != nil {
		return proof, err
	}
	if seq < 1 || seq > v.head.Size {
		return proof, model.Invalidf("there is no event %d: the log has %d", seq, v.head.Size)
	}
	err = v.eachLine(ctx, []int64{seq}, func(_ int64, line string) error {
		proof.Record = strings.Clone(line)
		return nil
	})
	if err != nil {
		return proof, err
	}
	if proof.Hashes, err = v.nodes(ctx).Inclusion(seq, v.head.Size); err != nil {
		return proof, err
	}
	state := v.head.tree.State()
	if !state.Includes(seq, tree.LeafHash(proof.Record), proof.Hashes) {
		return proof, badProof()
	}
	signed, err := v.signer.Checkpoint(state)
	proof.Checkpoint = string(signed)
	return proof, err
}

// ProveConsistency proves that the log as it is now extends an earlier size.
func (l *Log) ProveConsistency(ctx context.Context, oldSize int64) (model.ConsistencyProof, error) {
	proof := model.ConsistencyProof{OldSize: oldSize}
	v, err := l.read(ctx)
	if err != nil {
		return proof, err
	}
	if oldSize < 0 || oldSize > v.head.Size {
		return proof, model.Invalidf("the log never had %d events: it has %d", oldSize, v.head.Size)
	}
	state := v.head.tree.State()
	if _, proof.Hashes, err = v.proveExtends(ctx, oldSize, state); err != nil {
		return proof, err
	}
	signed, err := v.signer.Checkpoint(state)
	proof.Checkpoint = string(signed)
	return proof, err
}

// proveExtends returns the tree at an earlier size, and the checked proof that a
// state extends it.
func (v *view) proveExtends(ctx context.Context, oldSize int64, state tree.State) (old tree.Frontier, path [][]byte, err error) {
	if old, err = v.nodes(ctx).At(oldSize); err != nil {
		return old, nil, err
	}
	if path, err = v.nodes(ctx).Consistency(oldSize, state.Size); err == nil && !state.Extends(old.State(), path) {
		err = badProof()
	}
	return old, path, err
}
