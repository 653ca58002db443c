package tree_test

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"github.com/lethe/lethe/internal/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAgainstAnotherImplementation(t *testing.T) {
	reference := testonly.New(rfc6962.DefaultHasher)
	var frontier tree.Frontier
	stored := map[tree.NodeID]tree.Hash{}
	nodes := tree.Nodes(func(ids []tree.NodeID) (hashes []tree.Hash, _ error) {
		for _, id := range ids {
			hashes = append(hashes, stored[id])
		}
		return hashes, nil
	})
	states := []tree.State{frontier.State()}
	if !bytes.Equal(states[0].Root[:], reference.Hash()) {
		t.Error("the empty tree has another root")
	}
	for size := int64(1); size <= 70; size++ {
		line := strings.Repeat(strconv.FormatInt(size, 10), int(size*size))
		reference.AppendData([]byte(line))
		stored[tree.NodeID{Index: uint64(size - 1)}] = tree.LeafHash(line)
		frontier.Append(tree.LeafHash(line), func(id tree.NodeID, hash tree.Hash) {
			if first, last := tree.Leaves(id); last != size || last-first+1 != 1<<id.Level {
				t.Errorf("event %d completes the node over %d to %d", size, first, last)
			}
			stored[id] = hash
		})
		state := frontier.State()
		if !bytes.Equal(state.Root[:], reference.Hash()) {
			t.Fatalf("size %d has another root", size)
		}
		if !frontier.Equal(must(tree.NewFrontier(size, frontier.Bytes()))) || !frontier.Equal(must(nodes.At(size))) {
			t.Fatalf("the frontier of size %d does not come back", size)
		}
		states = append(states, state)
		for seq := int64(1); seq <= size; seq++ {
			leaf, path := stored[tree.NodeID{Index: uint64(seq - 1)}], must(nodes.Inclusion(seq, size))
			if !slices.EqualFunc(path, must(reference.InclusionProof(uint64(seq-1), uint64(size))), bytes.Equal) || !state.Includes(seq, leaf, path) {
				t.Fatalf("event %d of %d has a wrong audit path", seq, size)
			}
			if state.Includes(seq+1, leaf, path) || state.Includes(seq, tree.LeafHash("other"), path) {
				t.Fatalf("the audit path of event %d of %d proves something else", seq, size)
			}
			path = must(nodes.Consistency(seq, size))
			if !slices.EqualFunc(path, must(reference.ConsistencyProof(uint64(seq), uint64(size))), bytes.Equal) || !state.Extends(states[seq], path) {
				t.Fatalf("size %d has a wrong proof from %d", size, seq)
			}
			if state.Extends(tree.State{Size: seq, Root: tree.LeafHash("fork")}, path) {
				t.Fatalf("size %d extends a fork of size %d", size, seq)
			}
		}
	}
}

func TestCloneIsApart(t *testing.T) {
	var frontier tree.Frontier
	for range 3 {
		frontier.Append(tree.LeafHash("a"), nil)
	}
	before, clone := frontier.State(), frontier.Clone()
	clone.Append(tree.LeafHash("b"), nil)
	if frontier.State() != before {
		t.Error("appending to a clone changed the original")
	}
}

func TestFrontierMustFitItsSize(t *testing.T) {
	for size, length := range map[int64]int{-1: 64 * 32, 0: 32, 1: 31, 3: 32, 4: 64} {
		if _, err := tree.NewFrontier(size, make([]byte, length)); err == nil {
			t.Errorf("%d bytes pass as the frontier of size %d", length, size)
		}
	}
}
