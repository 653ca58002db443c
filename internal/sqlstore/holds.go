package sqlstore

import (
	"context"
	"database/sql/driver"
)

// Hold is one subject's row of a hold. Subject is empty for a hold on the log.
type Hold struct {
	ID, Subject string
	Seq         int64
}

// Holds returns the rows of the log's holds, in order.
func (q Queries) Holds(ctx context.Context, log LogNumber) ([]Hold, error) {
	return q.collect(ctx, func(h *Hold) []any { return []any{&h.ID, &h.Subject, &h.Seq} },
		`SELECT id, subject, seq FROM lethe_holds WHERE log = $1 ORDER BY seq, subject`, int64(log))
}

var holdsTable = table{name: "lethe_holds", columns: []string{"log", "id", "subject", "seq"}}

// InsertHolds stores rows.
func (tx *Tx) InsertHolds(ctx context.Context, log LogNumber, rows []Hold) error {
	return tx.insert(ctx, holdsTable, len(rows), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3] = int64(log), rows[i].ID, rows[i].Subject, rows[i].Seq
	})
}

// DeleteHold removes a hold, and has every erasure that waits tried again.
func (tx *Tx) DeleteHold(ctx context.Context, log LogNumber, id string) error {
	if err := tx.exec(ctx, `DELETE FROM lethe_holds WHERE log = $1 AND id = $2`, int64(log), id); err != nil {
		return err
	}
	return tx.RetryWaiting(ctx, log)
}

// RetryWaiting has every erasure that waits tried again.
func (tx *Tx) RetryWaiting(ctx context.Context, log LogNumber) error {
	return tx.exec(ctx, `UPDATE lethe_waiting SET held = 0 WHERE log = $1`, int64(log))
}

// Waiting is a subject whose erasure the event Seq requested.
type Waiting struct {
	Subject string
	Seq     int64
	// Held is set while it is no use to try.
	Held bool
}

// Waiting returns the log's subjects that wait, by request.
func (q Queries) Waiting(ctx context.Context, log LogNumber) ([]Waiting, error) {
	return q.collect(ctx, func(w *Waiting) []any { return []any{&w.Subject, &w.Seq, flagTarget{&w.Held}} },
		`SELECT subject, seq, held FROM lethe_waiting WHERE log = $1 ORDER BY seq, subject`, int64(log))
}

var waitingTable = table{name: "lethe_waiting", columns: []string{"log", "subject", "seq", "held"},
	onConflict: "(log, subject) DO UPDATE SET seq = excluded.seq, held = excluded.held"}

// SaveWaiting notes that some subjects wait.
func (tx *Tx) SaveWaiting(ctx context.Context, log LogNumber, subjects []string, seq int64, held bool) error {
	return tx.insert(ctx, waitingTable, len(subjects), func(i int, row []driver.Value) {
		row[0], row[1], row[2], row[3] = int64(log), subjects[i], seq, flag(held)
	})
}

// Doubt is a subject that the erasure Seq left.
type Doubt struct {
	Subject string
	Seq     int64
}

// Doubts returns the log's doubts, by subject.
func (q Queries) Doubts(ctx context.Context, log LogNumber) ([]Doubt, error) {
	return q.collect(ctx, func(d *Doubt) []any { return []any{&d.Subject, &d.Seq} },
		`SELECT subject, seq FROM lethe_doubts WHERE log = $1 ORDER BY subject`, int64(log))
}

// InsertDoubts notes the subjects that an erasure, or the request for one, left.
func (tx *Tx) InsertDoubts(ctx context.Context, log LogNumber, subjects []string, seq, now int64) error {
	return tx.execEach(ctx, `INSERT INTO lethe_doubts (log, subject, seq, noted_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (log, subject) DO UPDATE SET seq = excluded.seq, noted_at = excluded.noted_at`, log, subjects, seq, now)
}

// Unsent returns the events whose notice is not in the archive yet, in order.
func (q Queries) Unsent(ctx context.Context, log LogNumber) ([]int64, error) {
	return q.collect(ctx, column[int64], `SELECT seq FROM lethe_unsent WHERE log = $1 ORDER BY seq`, int64(log))
}

// InsertUnsent notes events that need a notice.
func (tx *Tx) InsertUnsent(ctx context.Context, log LogNumber, seqs []int64) error {
	return tx.execEach(ctx, `INSERT INTO lethe_unsent (log, seq) VALUES ($1, $2)`, log, seqs)
}

// DeleteUnsent notes that events have their notices.
func (tx *Tx) DeleteUnsent(ctx context.Context, log LogNumber, seqs []int64) error {
	return tx.execEach(ctx, `DELETE FROM lethe_unsent WHERE log = $1 AND seq = $2`, log, seqs)
}
