package sqlstore

import "context"

// Upkeep is what background work has noted about a log. Times are in microseconds.
type Upkeep struct {
	// Verified is the last event found sound, and Fault what the check at VerifiedAt
	// found after it, if anything.
	Verified, VerifiedAt int64
	Fault                string
	// OldFrom is when the next event to prune is or was first old, or 0 if there is none.
	OldFrom int64
}

// Upkeep returns the log's notes, which are zero at first.
func (q Queries) Upkeep(ctx context.Context, log LogNumber) (u Upkeep, err error) {
	err = q.scan(ctx, `SELECT verified, verified_at, fault, old_from FROM lethe_upkeep WHERE log = $1`, []any{int64(log)},
		[]any{&u.Verified, &u.VerifiedAt, &u.Fault, &u.OldFrom}, func() error { return nil })
	return u, err
}

// SaveUpkeep stores the log's notes.
func (tx *Tx) SaveUpkeep(ctx context.Context, log LogNumber, u Upkeep) error {
	return tx.exec(ctx, `INSERT INTO lethe_upkeep (log, verified, verified_at, fault, old_from) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (log) DO UPDATE SET verified = excluded.verified, verified_at = excluded.verified_at,
		fault = excluded.fault, old_from = excluded.old_from`, int64(log), u.Verified, u.VerifiedAt, u.Fault, u.OldFrom)
}

// LogsDueForUpkeep returns the names of the logs that have grown, have old events or
// have something unfinished. Those that have waited longest come first.
func (q Queries) LogsDueForUpkeep(ctx context.Context, now int64) ([]string, error) {
	return q.collect(ctx, column[string], `SELECT l.name FROM lethe_logs l JOIN lethe_heads h ON h.log = l.number
		LEFT JOIN lethe_upkeep u ON u.log = l.number
		WHERE h.size <> coalesce(u.verified, 0) OR u.fault <> '' OR u.old_from <> 0 AND u.old_from <= $1
			OR l.number IN (`+unfinished+`)
		ORDER BY coalesce(u.verified_at, 0), l.number`, now)
}

// Backlog sums up what is unfinished in all logs.
type Backlog struct {
	PendingErasures, Faults int64
	// OldFrom is the earliest [Upkeep.OldFrom], or 0.
	OldFrom int64
}

// Backlog sums up what is unfinished.
func (q Queries) Backlog(ctx context.Context) (*Backlog, error) {
	return q.first(ctx, func(b *Backlog) []any { return []any{&b.PendingErasures, &b.Faults, &b.OldFrom} },
		`SELECT (SELECT count(*) FROM lethe_erasures WHERE complete = 0) + (SELECT count(*) FROM (SELECT DISTINCT log, seq FROM lethe_waiting WHERE held = 0) w),
		(SELECT count(*) FROM lethe_upkeep WHERE fault <> ''),
		(SELECT coalesce(min(old_from), 0) FROM lethe_upkeep WHERE old_from <> 0)`)
}
