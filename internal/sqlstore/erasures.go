package sqlstore

import (
	"context"
	"database/sql/driver"
)

// LedgerEntry says that a subject's key was destroyed on purpose, by the event Seq.
type LedgerEntry struct {
	Subject, Cause string
	Seq            int64
}

const selectLedger = `SELECT subject, cause, seq FROM lethe_ledger WHERE log = $1`

func ledgerTargets(e *LedgerEntry) []any { return []any{&e.Subject, &e.Cause, &e.Seq} }

// LedgerOf returns the entries that some subjects have.
func (q Queries) LedgerOf(ctx context.Context, log LogNumber, subjects []string) ([]LedgerEntry, error) {
	return q.collect(ctx, ledgerTargets, q.dialect.among(selectLedger+` AND `, "subject", "text"), int64(log), q.dialect.texts(subjects))
}

// Ledger returns the log's whole ledger, by event and subject.
func (q Queries) Ledger(ctx context.Context, log LogNumber) ([]LedgerEntry, error) {
	return q.collect(ctx, ledgerTargets, selectLedger+` ORDER BY seq, subject`, int64(log))
}

// Erasure is an erasure's row. Its times are in microseconds.
type Erasure struct {
	Seq                 int64
	ErasedAt, LateUntil int64
	Complete            bool
}

const selectErasures = `SELECT seq, erased_at, late_until, complete FROM lethe_erasures WHERE log = $1`

func erasureTargets(e *Erasure) []any {
	return []any{&e.Seq, &e.ErasedAt, &e.LateUntil, flagTarget{&e.Complete}}
}

// Erasure returns the erasure whose event is seq, or nil.
func (q Queries) Erasure(ctx context.Context, log LogNumber, seq int64) (*Erasure, error) {
	return q.first(ctx, erasureTargets, selectErasures+` AND seq = $2`, int64(log), seq)
}

// Erasures returns the log's erasures, in order.
func (q Queries) Erasures(ctx context.Context, log LogNumber) ([]Erasure, error) {
	return q.collect(ctx, erasureTargets, selectErasures+` ORDER BY seq`, int64(log))
}

// PendingErasures returns the erasures that are not complete, in order.
func (q Queries) PendingErasures(ctx context.Context, log LogNumber) ([]Erasure, error) {
	return q.collect(ctx, erasureTargets, selectErasures+` AND complete = 0 ORDER BY seq`, int64(log))
}

// ErasureTimes sums up a log's erasures. With none, Count is all that is set.
type ErasureTimes struct {
	Count int64
	// FirstAt is the earliest erasure. The first late window ends at FirstUntil.
	FirstAt, FirstUntil int64
}

// ErasureTimes sums up the log's erasures, with those of which a recovery found only the late
// hashes. An expiry has no late window, and does not count.
func (q Queries) ErasureTimes(ctx context.Context, log LogNumber) (*ErasureTimes, error) {
	return q.first(ctx, func(t *ErasureTimes) []any { return []any{&t.Count, &t.FirstAt, &t.FirstUntil} },
		`SELECT count(*), coalesce(min(erased_at), 0), coalesce(min(late_until), 0)
		FROM (SELECT erased_at, late_until FROM lethe_erasures WHERE log = $1 AND late_until >= erased_at
		UNION SELECT erased_at, late_until FROM lethe_late WHERE log = $1) windows`, int64(log))
}

var ledgerTable = table{name: "lethe_ledger", columns: []string{"log", "subject", "cause", "seq"},
	onConflict: "(log, subject) DO UPDATE SET cause = excluded.cause, seq = excluded.seq"}

// InsertErasure records an erasure as pending, also one that is being done again,
// and puts its subjects in the ledger.
func (tx *Tx) InsertErasure(ctx context.Context, log LogNumber, erasure Erasure, cause string, subjects []string) error {
	err := tx.exec(ctx, `INSERT INTO lethe_erasures (log, seq, erased_at, late_until, complete) VALUES ($1, $2, $3, $4, 0)
		ON CONFLICT (log, seq) DO UPDATE SET complete = 0`, int64(log), erasure.Seq, erasure.ErasedAt, erasure.LateUntil)
	if err != nil {
		return err
	}
	return tx.insert(ctx, ledgerTable, len(subjects), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3] = int64(log), subjects[i], cause, erasure.Seq
	})
}

// CompleteErasure records that an erasure's last steps are done.
func (tx *Tx) CompleteErasure(ctx context.Context, log LogNumber, seq int64) error {
	return tx.exec(ctx, `UPDATE lethe_erasures SET complete = 1 WHERE log = $1 AND seq = $2`, int64(log), seq)
}

// Late recognises an erased alias for a while. It names no subject.
type Late struct {
	// Hash is from seal.LateHash.
	Hash                string
	ErasedAt, LateUntil int64
	// Generation is that of the key which made the hash.
	Generation int64
}

// Late returns the rows with some hashes, also those whose time is up.
func (q Queries) Late(ctx context.Context, log LogNumber, hashes []string) ([]Late, error) {
	return q.collect(ctx, func(l *Late) []any { return []any{&l.Hash, &l.ErasedAt, &l.LateUntil} },
		q.dialect.among(`SELECT hash, erased_at, late_until FROM lethe_late WHERE log = $1 AND `, "hash", "text"),
		int64(log), q.dialect.texts(hashes))
}

// LateWindows returns the distinct times and generations of the log's hashes, without the hashes.
func (q Queries) LateWindows(ctx context.Context, log LogNumber) ([]Late, error) {
	return q.collect(ctx, func(l *Late) []any { return []any{&l.ErasedAt, &l.LateUntil, &l.Generation} },
		`SELECT DISTINCT erased_at, late_until, generation FROM lethe_late WHERE log = $1`, int64(log))
}

// LateHashes returns the hashes of one window, in order.
func (q Queries) LateHashes(ctx context.Context, log LogNumber, window Late) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT hash FROM lethe_late WHERE log = $1 AND erased_at = $2 AND late_until = $3 AND generation = $4 ORDER BY hash`,
		int64(log), window.ErasedAt, window.LateUntil, window.Generation)
}

var lateTable = table{name: "lethe_late", columns: []string{"log", "hash", "erased_at", "late_until", "generation"},
	onConflict: "(log, hash) DO UPDATE SET erased_at = excluded.erased_at, late_until = excluded.late_until WHERE lethe_late.erased_at <= excluded.erased_at"}

// InsertLate stores a window's distinct hashes, in place of an earlier erasure's.
func (tx *Tx) InsertLate(ctx context.Context, log LogNumber, window Late, hashes []string) error {
	return tx.insert(ctx, lateTable, len(hashes), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3], row[4] = int64(log), hashes[i], window.ErasedAt, window.LateUntil, window.Generation
	})
}

// HasExpiredLate reports hashes whose time is up.
func (q Queries) HasExpiredLate(ctx context.Context, log LogNumber, now int64) (bool, error) {
	found, err := q.number(ctx, `SELECT 1 FROM lethe_late WHERE log = $1 AND late_until <= $2 LIMIT 1`, int64(log), now)
	return found != 0, err
}

// CountExpiredLate counts the hashes of all logs whose time is up.
func (q Queries) CountExpiredLate(ctx context.Context, now int64) (int64, error) {
	return q.number(ctx, `SELECT count(*) FROM lethe_late WHERE late_until <= $1`, now)
}

// unfinished selects the logs that have an erasure or a notice to get on with.
const unfinished = `SELECT log FROM lethe_erasures WHERE complete = 0 UNION SELECT log FROM lethe_waiting WHERE held = 0
	UNION SELECT log FROM lethe_unsent`

// LogsToTidy returns the names of the logs that have something unfinished, or hashes
// whose time is up.
func (q Queries) LogsToTidy(ctx context.Context, now int64) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT name FROM lethe_logs WHERE number IN
		(`+unfinished+` UNION SELECT log FROM lethe_late WHERE late_until <= $1)`, now)
}

// DeleteExpiredLate deletes the hashes whose time is up.
func (tx *Tx) DeleteExpiredLate(ctx context.Context, log LogNumber, now int64) error {
	return tx.exec(ctx, `DELETE FROM lethe_late WHERE log = $1 AND late_until <= $2`, int64(log), now)
}
