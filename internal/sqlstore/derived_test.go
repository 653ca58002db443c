package sqlstore

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/testkit"
)

func smallPart(log LogNumber, number int64, part int) []byte {
	return fmt.Appendf(nil, "%d/%d/%d", log, number, part)
}

func insertSmallBlocks(t *testing.T, tx *Tx, log LogNumber, from, to int64) {
	for number := from; number <= to; number++ {
		var block index.Block
		for part := range block {
			block[part] = smallPart(log, number, part)
		}
		testkit.Check(t, tx.InsertBlock(t.Context(), log, number, &block))
	}
}

// wantBlocks expects a log to have exactly some blocks, as they were written.
func wantBlocks(t *testing.T, db *DB, log LogNumber, from, to int64) {
	t.Helper()
	blocks := testkit.Must(db.Blocks(t.Context(), log, AllParts, 0, 1000))(t)
	testkit.Equal(t, "the blocks", int64(len(blocks)), to-from+1)
	for number := from; number <= to; number++ {
		testkit.Equal(t, "the parts of a block", len(blocks[number]), index.Parts)
		for _, part := range blocks[number] {
			if string(part.Content) != string(smallPart(log, number, part.Part)) {
				t.Fatalf("part %d of block %d is %q", part.Part, number, part.Content)
			}
		}
	}
}

// wantShelf expects the rows of each part that a search reads to be neighbours, in order.
func wantShelf(t *testing.T, db *DB, log LogNumber, from, to int64) {
	t.Helper()
	together := testkit.Must(db.number(t.Context(), `SELECT count(*) FROM (SELECT 1 FROM lethe_blocks
		WHERE log = $1 AND part <= $2 AND block BETWEEN $3 AND $4 GROUP BY part HAVING count(DISTINCT rowid - block) = 1)`, int64(log), index.SpanPart, from, to))(t)
	testkit.Equal(t, "the parts whose rows are together", together, index.SpanPart+1)
}

func TestSQLiteRegroupsARunOfBlocks(t *testing.T) {
	ctx := t.Context()
	db := testkit.Must(Open(ctx, filepath.Join(t.TempDir(), "lethe.db"), Options{}))(t)
	defer db.Close()
	testkit.Check(t, db.SetUp(ctx, func() error { return nil }))
	write := func(work func(tx *Tx)) {
		testkit.Check(t, db.Write(ctx, func(tx *Tx) error { work(tx); return nil }))
	}
	prune := func(tx *Tx, from, to int64) { // it writes the block in which it ends again
		testkit.Check(t, tx.DeleteBlocks(ctx, 1, from, to))
		insertSmallBlocks(t, tx, 1, to, to)
	}
	write(func(tx *Tx) {
		insertSmallBlocks(t, tx, 1, 0, 29)
		insertSmallBlocks(t, tx, 2, 30, 30)
		insertSmallBlocks(t, tx, 1, 30, 32)
	})
	wantBlocks(t, db, 1, 0, 32)
	wantShelf(t, db, 1, 0, 31)

	write(func(tx *Tx) { prune(tx, 0, 31) }) // the last of a run, which is then regrouped alone
	wantBlocks(t, db, 1, 31, 32)

	write(func(tx *Tx) { // a run whose start a prune has taken
		insertSmallBlocks(t, tx, 1, 60, 62)
		prune(tx, 31, 61)
		insertSmallBlocks(t, tx, 1, 63, 63)
	})
	wantBlocks(t, db, 1, 61, 63)
	wantShelf(t, db, 1, 61, 63)
	wantBlocks(t, db, 2, 30, 30)
}
