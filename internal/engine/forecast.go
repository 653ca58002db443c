package engine

import (
	"bytes"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/sqlstore"
)

// steadyAfter is how many guesses in a row must have been right before the next is
// relied on. A wrong one costs a transaction, so logs with several writers make none.
const steadyAfter = 32

// busyFor is how long after one commit the next may go without waiting. A connection that
// was lost while idle would leave its outcome unknown.
const busyFor = 100 * time.Millisecond

// forecast is a log as its committer left it. While nobody else writes, that is what the
// next lock will find. Only the committer uses it.
type forecast struct {
	at      time.Time
	head    sqlstore.Head
	cursors []sqlstore.Cursor
	recent  recentEvents
	// streak counts the commits in a row that found the head so, and plain those that
	// also found the cursors so and nothing else that they looked for.
	streak, plain int
}

func (f *forecast) isOf(h *sqlstore.Head) bool {
	return bytes.Equal(f.head.MAC, h.MAC) && f.head.KeyChanges == h.KeyChanges
}

// steady returns the log's forecast, or nil if it is not likely to be right.
func (l *Log) steady() *forecast {
	if latest := l.latest.Load(); latest != nil && l.forecast.streak >= steadyAfter && l.forecast.isOf(&latest.head.Head) {
		return &l.forecast
	}
	return nil
}

// follow takes in a transaction that has committed.
func (f *forecast) follow(t *logTx) {
	found := t.locked
	if f.streak, f.plain = f.streak+1, f.plain+1; !f.isOf(&t.head.Head) {
		*f = forecast{recent: recentEvents{after: t.head.LatestTime}}
	} else if found.ProbeHit() || len(found.OwnAliases)+len(found.Streams) > 0 || !slices.Equal(f.cursors, found.Cursors) {
		f.plain = 0
	}
	f.at, f.head, f.cursors = t.now, t.next.Head, slices.Clone(found.Cursors)
	for _, c := range t.cursors {
		if at := slices.Index(f.cursors, c.stored); c.Cursor != c.stored {
			f.cursors[at] = c.Cursor
			f.cursors[at].Stored = true
		}
	}
	for i := range t.rows {
		f.recent.add(t.rows[i].Identity)
	}
}

const recentRun = 256

// recentEvents has a hash of the id of every event of a log that is later than some
// time. Concurrent writers' events arrive a little out of order, and this spares them
// the look for duplicates.
type recentEvents struct {
	after        int64
	older, newer struct {
		ids    []uint32
		latest int64
	}
}

func (r *recentEvents) add(identity index.Identity) {
	if identity.Time <= r.after {
		return
	}
	if len(r.newer.ids) == recentRun {
		if len(r.older.ids) > 0 {
			r.after = max(r.after, r.older.latest)
		}
		r.older, r.newer.ids = r.newer, r.older.ids[:0]
	}
	if len(r.newer.ids) == 0 || identity.Time > r.newer.latest {
		r.newer.latest = identity.Time
	}
	r.newer.ids = append(r.newer.ids, uint32(identity.ID))
}

// lacks reports a probe that surely finds nothing.
func (r *recentEvents) lacks(probe sqlstore.Probe) bool {
	return probe.Time > r.after && !slices.Contains(r.newer.ids, uint32(probe.ID)) && !slices.Contains(r.older.ids, uint32(probe.ID))
}
