package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/codenotary/immudb/embedded/logger"
	"github.com/codenotary/immudb/embedded/sql"
	"github.com/codenotary/immudb/embedded/store"
)

// The key is the line number. That is cheaper for immudb than the event's random
// id, although it would not catch a duplicate as Lethe does.
const immudbSchema = `
	CREATE TABLE events (id INTEGER, actor VARCHAR[8], action VARCHAR[20], at INTEGER, body BLOB, PRIMARY KEY id);
	CREATE INDEX ON events (actor, at);
	CREATE INDEX ON events (action, at);
	CREATE INDEX ON events (at);`

var (
	immudbColumns = []string{"id", "actor", "action", "at", "body"}
	immudbIndexes = []string{"id", "actor, at", "action, at", "at"}
)

// immudbSQL is immudb's embedded SQL engine, with so many rows a transaction.
func immudbSQL(batch int) side {
	return side{name: fmt.Sprintf("immudb SQL, batches of %d", batch), run: func(ctx context.Context, t *trial) error {
		return t.withImmudbSQL(batch, func(data *store.ImmuStore, engine *sql.Engine) error {
			if _, _, err := engine.Exec(ctx, nil, immudbSchema, nil); err != nil {
				return err
			}
			err := t.measure(t.Events, func() error {
				if err := immudbLoad(ctx, engine, t.Input, batch); err != nil {
					return err
				}
				return data.WaitForIndexingUpto(ctx, data.LastCommittedTxID())
			})
			if err != nil {
				return err
			}
			return immudbCheck(ctx, engine, t.Events)
		})
	}}
}

func (t *trial) withImmudbSQL(batch int, use func(*store.ImmuStore, *sql.Engine) error) error {
	data, err := store.Open(t.Dir, immudbOptions(batch).WithMultiIndexing(true))
	if err != nil {
		return err
	}
	engine, err := sql.NewEngine(data, sql.DefaultOptions().WithPrefix([]byte{2}))
	if err == nil {
		err = use(data, engine)
	}
	return errors.Join(err, data.Close())
}

// immudbOptions sync every commit at once, and flush the indexes rarely: they can
// be rebuilt from the log. PreallocFiles serves only small writes.
func immudbOptions(batch int) *store.Options {
	indexes := store.DefaultIndexOptions().
		WithMaxBufferedDataSize(64 << 20).
		WithFlushThld(1_000_000).
		WithFlushBufferSize(1 << 20)
	return store.DefaultOptions().
		WithSynced(true).
		WithSyncFrequency(0).
		WithEmbeddedValues(true).
		WithPreallocFiles(batch == 1).
		WithFileSize(64 << 20).
		WithMaxTxEntries(max(store.DefaultMaxTxEntries, batch)).
		WithIndexOptions(indexes).
		WithLogger(logger.NewSimpleLoggerWithLevel("immudb", os.Stderr, logger.LogError))
}

func immudbLoad(ctx context.Context, engine *sql.Engine, path string, batch int) error {
	var id int64
	rows := make([]*sql.RowSpec, 0, batch)
	bodies := make([]byte, 0, batch*eventBytes)
	err := eachEvent(path, func(event []byte) error {
		at, err := timeOf(event)
		if err != nil {
			return err
		}
		id++
		bodies = append(bodies, event...)
		rows = append(rows, sql.NewRowSpec([]sql.ValueExp{
			sql.NewInteger(id), sql.NewVarchar(actorOf(event)), sql.NewVarchar(actionOf(event)),
			sql.NewInteger(at.UnixNano()), sql.NewBlob(bodies[len(bodies)-len(event):]),
		}))
		if len(rows) == batch {
			err = immudbInsert(ctx, engine, rows)
			rows, bodies = rows[:0], bodies[:0]
		}
		return err
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return immudbInsert(ctx, engine, rows)
}

// immudbInsert builds its statement directly, so that no SQL is parsed.
func immudbInsert(ctx context.Context, engine *sql.Engine, rows []*sql.RowSpec) error {
	// A stale snapshot lets the indexes lag behind the writer, which doubles the rate.
	anySnapshot := func(uint64) uint64 { return 0 }
	tx, err := engine.NewTx(ctx, sql.DefaultTxOptions().WithUnsafeMVCC(true).WithSnapshotMustIncludeTxID(anySnapshot))
	if err != nil {
		return err
	}
	insert := sql.NewUpsertIntoStmt("events", immudbColumns, sql.NewValuesDataSource(rows), true, nil)
	_, committed, err := engine.ExecPreparedStmts(ctx, tx, []sql.SQLStmt{insert}, nil)
	if err != nil {
		return err
	}
	return checkCount("commits of one batch", int64(len(committed)), 1)
}

func immudbCheck(ctx context.Context, engine *sql.Engine, events int) error {
	for _, index := range immudbIndexes {
		rows, err := engine.Query(ctx, nil, "SELECT COUNT(*) FROM events USE INDEX ON ("+index+")", nil)
		if err != nil {
			return err
		}
		row, err := rows.Read(ctx)
		if err := errors.Join(err, rows.Close()); err != nil {
			return err
		}
		count, _ := row.ValuesByPosition[0].RawValue().(int64)
		if err := checkCount("rows in the index on "+index, count, events); err != nil {
			return err
		}
	}
	return nil
}
