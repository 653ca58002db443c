package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// Wanted is what a transaction asks along with a head lock, to save round trips.
type Wanted struct {
	Cursors bool
	Probes  []Probe
	// OwnAliases are lookup hashes, and Streams names.
	OwnAliases, Streams []string
	AliasLog            LogNumber
}

// Locked is a log's head, and the answers as of its lock.
type Locked struct {
	heads      []Head
	places     []int64
	Cursors    []Cursor
	OwnAliases []Alias
	Streams    []Stream
}

// Head is nil if the row is missing.
func (l *Locked) Head() *Head {
	if len(l.heads) == 0 {
		return nil
	}
	return &l.heads[0]
}

// ProbeHit reports that some probe matches an event.
func (l *Locked) ProbeHit() bool { return len(l.places) > 0 }

// LockHead locks a log's head until the transaction ends. A transaction that locks
// several takes them in order of their numbers. The answers are there once tx has
// been flushed.
func (tx *Tx) LockHead(ctx context.Context, log LogNumber, wanted Wanted) (*Locked, error) {
	locked := &Locked{}
	err := selection[Head]{headTargets, tx.selectHead() + tx.dialect.forUpdate(), []any{int64(log)}}.into(ctx, tx.Queries, &locked.heads)
	if err == nil && wanted.Cursors {
		err = cursors(log).into(ctx, tx.Queries, &locked.Cursors)
	}
	if err == nil && len(wanted.Probes) > 0 {
		err = tx.places(log, wanted.Probes).into(ctx, tx.Queries, &locked.places)
	}
	if err == nil && len(wanted.OwnAliases) > 0 {
		err = tx.ownAliases(wanted.AliasLog, wanted.OwnAliases).into(ctx, tx.Queries, &locked.OwnAliases)
	}
	if err == nil && len(wanted.Streams) > 0 {
		err = tx.streams(log, wanted.Streams).into(ctx, tx.Queries, &locked.Streams)
	}
	return locked, err
}

// overtaken fails the transaction if the condition that follows it holds.
const overtaken = `SELECT lethe_overtaken() WHERE `

// CanExpect reports whether [Tx.ExpectHead] may be used. Behind a pooler, only an answer
// shows that the server is still the same.
func (db *DB) CanExpect() bool {
	server, ok := db.dialect.(*postgresDialect)
	return ok && !server.pooled
}

// ExpectHead is LockHead without its round trip. It answers at once with
// the head and cursors given and with nothing else found. The server checks that under
// the lock, before any later statement, and fails the transaction if it is wrong.
func (tx *Tx) ExpectHead(ctx context.Context, log LogNumber, wanted Wanted, head Head, stored []Cursor) (*Locked, error) {
	err := tx.exec(ctx, overtaken+`NOT EXISTS (SELECT FROM lethe_heads
		WHERE log = $1 AND (`+headColumns+`, `+postgresKeyChanges+`) = (`+headValues+`, $21) FOR UPDATE)`,
		append(headArgs(log, &head), int64(head.KeyChanges))...)
	if err == nil && wanted.Cursors {
		rows := make([]string, len(stored))
		for i, c := range stored {
			rows[i] = fmt.Sprintf("(%s,%d,%d,%d,%d,%d,%d)", c.Projection, c.Version, c.Seq, flag(c.Stalled), c.Distrusted, flag(c.Stored), c.Since)
		}
		err = tx.exec(ctx, overtaken+`ARRAY(SELECT c::text FROM (`+selectCursors+`) c) <> $2`, int64(log), rows)
	}
	if err == nil && len(wanted.Probes) > 0 {
		err = tx.places(log, wanted.Probes).expectNone(ctx, tx)
	}
	if err == nil && len(wanted.OwnAliases) > 0 {
		err = tx.ownAliases(wanted.AliasLog, wanted.OwnAliases).expectNone(ctx, tx)
	}
	if err == nil && len(wanted.Streams) > 0 {
		err = tx.streams(log, wanted.Streams).expectNone(ctx, tx)
	}
	return &Locked{heads: []Head{head}, Cursors: stored}, err
}

// IsOvertaken reports the failure of what [Tx.ExpectHead] expected. No statement after
// it has run.
func IsOvertaken(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == "LE001"
}

func (s selection[T]) expectNone(ctx context.Context, tx *Tx) error {
	return tx.exec(ctx, overtaken+`EXISTS (`+s.query+`)`, s.args...)
}
