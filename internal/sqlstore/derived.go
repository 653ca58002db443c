package sqlstore

import (
	"context"
	"database/sql/driver"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/tree"
)

// Node is a stored node of a log's tree.
type Node struct {
	ID   tree.NodeID
	Hash []byte
}

// nodeKey is a node's last event times 64, plus its level. Keys then sort in the
// order in which nodes are completed.
func nodeKey(id tree.NodeID) int64 {
	_, last := tree.Leaves(id)
	return last<<6 | int64(id.Level)
}

var nodesTable = table{name: "lethe_nodes", columns: []string{"log", "node", "hash"}}

// InsertNodes stores nodes.
func (tx *Tx) InsertNodes(ctx context.Context, log LogNumber, nodes []Node) error {
	return tx.insert(ctx, nodesTable, len(nodes), func(i int, row []driver.Value) {
		row[0], row[1], row[2] = int64(log), nodeKey(nodes[i].ID), nodes[i].Hash
	})
}

// Nodes returns the hashes of those of some nodes that are stored.
func (q Queries) Nodes(ctx context.Context, log LogNumber, ids []tree.NodeID) (map[tree.NodeID][]byte, error) {
	keys, byKey := make([]int64, len(ids)), make(map[int64]tree.NodeID, len(ids))
	for i, id := range ids {
		keys[i] = nodeKey(id)
		byKey[keys[i]] = id
	}
	hashes := make(map[tree.NodeID][]byte, len(ids))
	var key int64
	var hash []byte
	return hashes, q.scan(ctx, q.dialect.among(`SELECT node, hash FROM lethe_nodes WHERE log = $1 AND `, "node", "bigint"),
		[]any{int64(log), q.dialect.ints(keys)}, []any{&key, &hash}, func() error {
			hashes[byKey[key]] = hash
			return nil
		})
}

var (
	blocksTable = table{name: "lethe_blocks", columns: []string{"log", "part", "block", "content"}}

	// AllParts numbers every part of a block.
	AllParts = func() (parts []int) {
		for part := range index.Parts {
			parts = append(parts, part)
		}
		return parts
	}()
)

// InsertBlock stores a block of the search index. Empty parts are stored too, so
// that a missing row cannot pass for one.
func (tx *Tx) InsertBlock(ctx context.Context, log LogNumber, number int64, block *index.Block) error {
	err := tx.insert(ctx, blocksTable, index.Parts, func(part int, row []driver.Value) {
		row[0], row[1], row[2], row[3] = int64(log), int64(part), number, blob(block[part])
	})
	if err != nil {
		return err
	}
	return tx.shelve(ctx, log, number)
}

// shelfBlocks is how many blocks are brought together at a time.
const shelfBlocks = 32

// shelve moves the rows of a run of blocks so that those of one part are neighbours. A
// search reads one part of every block, and SQLite would read a page for each.
func (tx *Tx) shelve(ctx context.Context, log LogNumber, last int64) error {
	if _, isSQLite := tx.dialect.(*sqliteDialect); !isSQLite || (last+1)%shelfBlocks != 0 {
		return nil
	}
	return tx.execEach(ctx, `UPDATE lethe_blocks SET rowid = (SELECT max(rowid) FROM lethe_blocks) + 1 + block - $3
		WHERE log = $1 AND part = $2 AND block BETWEEN $3 AND $4`, log, AllParts[:index.SpanPart+1], last+1-shelfBlocks, last)
}

// DeleteBlocks deletes the blocks from one number to another.
func (tx *Tx) DeleteBlocks(ctx context.Context, log LogNumber, from, to int64) error {
	return tx.execEach(ctx, `DELETE FROM lethe_blocks WHERE log = $1 AND part = $2 AND block BETWEEN $3 AND $4`, log, AllParts, from, to)
}

// BlockPart is one part of a block.
type BlockPart struct {
	Part    int
	Content []byte
}

// Blocks returns some parts of the blocks from one number to another, by number.
func (q Queries) Blocks(ctx context.Context, log LogNumber, parts []int, from, to int64) (map[int64][]BlockPart, error) {
	list := make([]int64, len(parts))
	for i, part := range parts {
		list[i] = int64(part)
	}
	query := q.dialect.among(`SELECT block, part, content FROM lethe_blocks WHERE log = $1 AND block BETWEEN $3 AND $4 AND `, "part", "integer")
	blocks := map[int64][]BlockPart{}
	var number int64
	var part BlockPart
	return blocks, q.scan(ctx, query, []any{int64(log), q.dialect.ints(list), from, to},
		[]any{&number, &part.Part, &part.Content}, func() error {
			blocks[number] = append(blocks[number], part)
			return nil
		})
}
