package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
)

const (
	seqBits = 40
	maxSeq  = 1<<seqBits - 1
	// A read of events stops once it has maxPageBytes of them.
	maxPageBytes = 8 << 20
)

// place is an event's primary key, which sorts by log and then by sequence.
func (log LogNumber) place(seq int64) int64 { return int64(log)<<seqBits | min(seq, maxSeq) }

// Event is an event's row. All but Record is derived from Record.
type Event struct {
	// Seq is the sequence number by which the row is found.
	Seq      int64
	Identity index.Identity
	// PrunesThrough is the last event that a prune event accounts for, or 0.
	PrunesThrough int64
	// Tag is a keyed hash of the record.
	Tag    int64
	Entry  index.Entry
	Record string
	// Misplaced reports columns for log and seq that disagree with the row's key.
	Misplaced bool
}

var eventsTable = table{name: "lethe_events", columns: []string{
	"place", "log", "seq", "event_time", "id_hash", "party_hash", "prunes_through", "tag", "terms", "record",
}}

// InsertEvents appends rows to a log whose head is locked.
func (tx *Tx) InsertEvents(ctx context.Context, log LogNumber, events []Event) error {
	return tx.insert(ctx, eventsTable, len(events), func(i int, row []driver.Value) {
		event := &events[i]
		row[0], row[1], row[2] = log.place(event.Seq), int64(log), event.Seq
		row[3], row[4], row[5] = event.Identity.Time, event.Identity.ID, event.Identity.Party
		row[6], row[7], row[8], row[9] = nil, event.Tag, []byte(event.Entry), event.Record
		if event.PrunesThrough != 0 {
			row[6] = event.PrunesThrough
		}
	})
}

// Records returns the Seq, Tag and Record of events, in the order of seqs, which
// ascend or descend. It leaves out missing events, and sets more when it stopped
// early to bound its memory.
func (q Queries) Records(ctx context.Context, log LogNumber, seqs []int64) (events []Event, more bool, err error) {
	low, high, order := seqs[0], seqs[len(seqs)-1], ` ORDER BY place`
	if low > high {
		low, high, order = high, low, ` ORDER BY place DESC`
	}
	condition, args := `place BETWEEN $1 AND $2`, []any{log.place(low), log.place(high)}
	if high-low >= int64(len(seqs)) {
		places := make([]int64, len(seqs))
		for i, seq := range seqs {
			places[i] = log.place(seq)
		}
		condition, args = q.dialect.in("place", "$1"), []any{q.dialect.ints(places)}
	}
	var event Event
	page := eventPage{events: make([]Event, 0, len(seqs))}
	err = q.scan(ctx, `SELECT place, tag, record FROM lethe_events WHERE `+condition+order, args,
		[]any{&event.Seq, &event.Tag, &event.Record}, func() error { return page.add(event) })
	return page.events, page.full(), err
}

type eventPage struct {
	events []Event
	bytes  int
}

func (p *eventPage) full() bool { return p.bytes >= maxPageBytes }

// add takes an event whose Seq is still its place.
func (p *eventPage) add(event Event) error {
	event.Seq &= maxSeq
	p.events, p.bytes = append(p.events, event), p.bytes+len(event.Record)
	if p.full() {
		return errEnough
	}
	return nil
}

func (q Queries) wholeEvents(ctx context.Context, log LogNumber, rest string, args ...any) ([]Event, error) {
	var event Event
	var logColumn, seqColumn int64
	var prunesThrough sql.NullInt64
	var page eventPage
	err := q.scan(ctx, `SELECT place, log, seq, event_time, id_hash, party_hash, prunes_through, tag, terms, record FROM lethe_events `+rest, args,
		[]any{&event.Seq, &logColumn, &seqColumn, &event.Identity.Time, &event.Identity.ID, &event.Identity.Party,
			&prunesThrough, &event.Tag, (*[]byte)(&event.Entry), &event.Record},
		func() error {
			event.PrunesThrough = prunesThrough.Int64
			event.Misplaced = logColumn != int64(log) || seqColumn != event.Seq&maxSeq || prunesThrough.Valid && prunesThrough.Int64 == 0
			return page.add(event)
		})
	return page.events, err
}

// EventsAfter returns whole rows in order: up to limit, and at least one if there is any.
func (q Queries) EventsAfter(ctx context.Context, log LogNumber, seq int64, limit int) ([]Event, error) {
	return q.wholeEvents(ctx, log, `WHERE place > $1 AND place <= $2 ORDER BY place LIMIT $3`,
		int64(log)<<seqBits+seq, log.place(maxSeq), int64(limit))
}

// PruneEventsAfter is EventsAfter for the rows of prune events.
func (q Queries) PruneEventsAfter(ctx context.Context, log LogNumber, seq int64) ([]Event, error) {
	return q.wholeEvents(ctx, log, `WHERE place > $1 AND place <= $2 AND prunes_through IS NOT NULL ORDER BY place LIMIT 4096`,
		log.place(seq), log.place(maxSeq))
}

// Entries returns the index entries of the events from first to last, with nil
// for an event that is missing.
func (q Queries) Entries(ctx context.Context, log LogNumber, first, last int64) ([]index.Entry, error) {
	entries := make([]index.Entry, last-first+1)
	var place int64
	var entry []byte
	return entries, q.scan(ctx, `SELECT place, terms FROM lethe_events WHERE place BETWEEN $1 AND $2`,
		[]any{log.place(first), log.place(last)}, []any{&place, &entry}, func() error {
			entries[place&maxSeq-first] = entry
			return nil
		})
}

// Probe looks for events of one time and id, whose party is within a range.
type Probe struct{ Time, ID, PartyFrom, PartyTo int64 }

// FindEvents returns the sorted sequence numbers of the events that match a probe.
func (q Queries) FindEvents(ctx context.Context, log LogNumber, probes []Probe) ([]int64, error) {
	seqs, err := q.places(log, probes).all(ctx, q)
	for i := range seqs {
		seqs[i] &= maxSeq
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), err
}

func (q Queries) places(log LogNumber, probes []Probe) selection[int64] {
	query, args := q.dialect.probe(probes)
	return selection[int64]{column[int64], query, append([]any{int64(log)}, args...)}
}

// CountEarlier counts the events after seq whose own time is before a moment,
// apart from prune events. It reads the index of times, which on PostgreSQL still lists
// the rows just deleted, or with byPlace every event after seq.
func (q Queries) CountEarlier(ctx context.Context, log LogNumber, seq, moment int64, byPlace bool) (int64, error) {
	// Adding 0 keeps a column's index out of the plan.
	byTime, bySeq := "", " + 0"
	if byPlace {
		byTime, bySeq = bySeq, byTime
	}
	return q.number(ctx, `SELECT count(*) FROM lethe_events WHERE log`+byTime+` = $1 AND event_time > $2 AND event_time < $3
		AND place`+bySeq+` BETWEEN $4 AND $5 AND prunes_through IS NULL`,
		int64(log), int64(index.NoTime), moment, log.place(seq+1), log.place(maxSeq))
}

// EarliestTime returns the earliest own time of the events in the database, apart
// from prune events.
func (q Queries) EarliestTime(ctx context.Context, log LogNumber) (at time.Time, found bool, err error) {
	micros, err := q.first(ctx, column[int64], `SELECT event_time FROM lethe_events
		WHERE log = $1 AND event_time > $2 AND prunes_through IS NULL ORDER BY event_time LIMIT 1`, int64(log), int64(index.NoTime))
	if micros == nil {
		return at, false, err
	}
	return time.UnixMicro(*micros).UTC(), true, nil
}

// SetPruneGuard announces the prune event that this transaction is about to append.
func (tx *Tx) SetPruneGuard(ctx context.Context, log LogNumber, pruneSeq int64) error {
	return tx.exec(ctx, `INSERT INTO lethe_prune_guard (prune_place) VALUES ($1)`, log.place(pruneSeq))
}

// DeletePruned deletes the rows that the announced prune event accounts for,
// apart from earlier prune events, and lifts the guard.
func (tx *Tx) DeletePruned(ctx context.Context, log LogNumber, first, last int64) error {
	// SQLite keeps every page that one statement changes in memory.
	const step = 1024
	for ; first <= last; first += step {
		err := tx.exec(ctx, `DELETE FROM lethe_events WHERE place BETWEEN $1 AND $2 AND prunes_through IS NULL`,
			log.place(first), log.place(min(first+step-1, last)))
		if err != nil {
			return err
		}
	}
	return tx.exec(ctx, `DELETE FROM lethe_prune_guard`)
}
