package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/codenotary/immudb/embedded/sql"
	"github.com/codenotary/immudb/embedded/store"
)

// immudbReader works on a store that the SQL engine has filled, with its indexes caught up.
func immudbReader(name string, read func(context.Context, *trial, *store.ImmuStore, *sql.Engine) error) side {
	const batch = 1000
	return side{name: name, reads: "immudb SQL", prepare: immudbSQL(batch).run, run: func(ctx context.Context, t *trial) error {
		return t.withImmudbSQL(batch, func(data *store.ImmuStore, engine *sql.Engine) error {
			if err := immudbCheck(ctx, engine, t.Events); err != nil {
				return err
			}
			return read(ctx, t, data, engine)
		})
	}}
}

// immudbVerify reads every transaction in order with immudb's own reader, which uses one
// core. That builds the tree of each transaction's keys and value hashes again, and checks
// the transaction's hash and its link to the one before. Every value is then read and
// compared with its SHA-256, and the last hash with the store's. No row is decoded. The
// indexes and the tree over the transactions are not read, and there is no signature.
func immudbVerify() side {
	return immudbReader("immudb SQL, every transaction and value", func(_ context.Context, t *trial, data *store.ImmuStore, _ *sql.Engine) error {
		transactions, err := data.NewTxReader(1, false, store.NewTx(data.MaxTxEntries(), data.MaxKeyLen()))
		if err != nil {
			return err
		}
		return t.measure(t.Events, func() error {
			var rows int64
			tx, err := transactions.Read()
			for ; err == nil; tx, err = transactions.Read() {
				for _, entry := range tx.Entries() {
					if value, err := data.ReadValue(entry); err != nil {
						return err
					} else if len(value) > eventBytes { // the others describe the table
						rows++
					}
				}
			}
			if !errors.Is(err, store.ErrNoMoreEntries) {
				return err
			} else if _, last := data.CommittedAlh(); last != transactions.CurrAlh {
				return errors.New("the transactions do not end in the store's hash")
			}
			return checkCount("verified rows", rows, t.Events)
		})
	})
}

// immudbSearch parses its query once and keeps one transaction for all the searches. It
// reads each body, and does not parse it.
func immudbSearch() side {
	return immudbReader("immudb SQL, by its index", func(ctx context.Context, t *trial, _ *store.ImmuStore, engine *sql.Engine) error {
		parsed, err := sql.ParseSQLString(fmt.Sprint(
			"SELECT body FROM events USE INDEX ON (actor, at) WHERE actor = @actor ORDER BY actor DESC, at DESC LIMIT ", searchLimit))
		if err != nil {
			return err
		}
		tx, err := engine.NewTx(ctx, sql.DefaultTxOptions().WithReadOnly(true))
		if err != nil {
			return err
		}
		err = t.measureSearches(func(actor string) (found int64, err error) {
			rows, err := engine.QueryPreparedStmt(ctx, tx, parsed[0].(sql.DataSource), map[string]any{"actor": actor})
			if err != nil {
				return 0, err
			}
			defer rows.Close()
			row, err := rows.Read(ctx)
			for ; err == nil; row, err = rows.Read(ctx) {
				if body, _ := row.ValuesByPosition[0].RawValue().([]byte); actorOf(body) == actor {
					found++
				}
			}
			if errors.Is(err, sql.ErrNoMoreRows) {
				err = nil
			}
			return found, err
		})
		return errors.Join(err, tx.Cancel())
	})
}
