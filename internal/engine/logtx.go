package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// logTx is one log's part of a write transaction, under its head lock. Every
// event goes through it. Its view is of the log as it was when it was locked.
type logTx struct {
	view
	// next is the head to be committed.
	next head
	now  time.Time
	// tagger and recordedAt, which is now as text, are set by the first append.
	tagger     *tagger
	recordedAt string

	unwritten unwritten
	// rows and nodes are what the transaction appends; those before flushed have
	// been sent to the database.
	rows    []sqlstore.Event
	flushed int
	nodes   []sqlstore.Node
	people  newPeople
	streams streamVersions
	// cursors are those of this process's projections of the log.
	cursors []*cursor
	// locked is what was found along with the lock.
	locked *sqlstore.Locked
	// postponed is set when they cannot catch up now: an event cannot be read, or the
	// database is busy.
	postponed bool
	// heard are appended events for listeners, apart from those of callers' batches.
	heard []*model.StoredEvent
	// noticed are the appended events that need a notice.
	noticed []int64
	// ids are those of the events that an Update has appended.
	ids []string
}

// change runs work under the head lock, in a transaction of its own.
func (l *Log) change(ctx context.Context, work func(t *logTx) error, batches ...*batch) error {
	return l.changeOn(ctx, l.store.db, work, batches)
}

// changeOn is change, through connections that may be another role's.
func (l *Log) changeOn(ctx context.Context, db *sqlstore.DB, work func(t *logTx) error, batches []*batch) error {
	t, err := l.commitChange(ctx, db, work, batches)
	if errors.Is(err, sqlstore.ErrUnknownCommit) {
		l.noteWrite()
		return &model.UnknownCommitError{IDs: t.ids, Err: err}
	} else if err != nil {
		return err
	}
	for _, b := range batches {
		l.promote(b)
	}
	if len(t.noticed) > 0 {
		steady, cancel := afterCommit(ctx)
		defer cancel()
		_ = l.sendNotices(steady) // or else the next tidying does
	}
	l.store.notify(ctx, t.heard)
	return nil
}

func (l *Log) commitChange(ctx context.Context, db *sqlstore.DB, work func(t *logTx) error, batches []*batch) (t *logTx, err error) {
	// Waiting here, and not for the head's row, takes no connection.
	leave, err := l.store.enter(ctx, l.turn, l.store.transactions)
	if err != nil {
		return nil, err
	}
	defer leave()
	err = db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
		if t, err = l.lock(ctx, tx, batches...); err != nil {
			return err
		}
		if err := work(t); err != nil {
			return err
		}
		return t.finish(ctx)
	})
	if err == nil {
		t.committed()
	}
	return t, err
}

// check makes sure that a batch is prepared for the log as it is now, and marks
// its duplicates. It adds nothing, so its failure is that batch's alone.
func (t *logTx) check(ctx context.Context, b *batch) error {
	valid, err := t.stillValid(ctx, b)
	if err != nil {
		return err
	}
	if !valid {
		// Preparing again here, and not outside the lock, cannot be overtaken again.
		if err = t.flushPeople(ctx); err == nil {
			err = t.prepare(ctx, b)
		}
		if errors.Is(err, errStale) {
			return model.EventFault(0, "%v", err)
		} else if err != nil {
			return err
		}
	}
	if err := t.markArchivedDuplicates(ctx, b); err != nil {
		return err
	}
	if err := t.markLiveDuplicates(ctx, b); err != nil {
		return err
	}
	return t.checkStreams(ctx, b)
}

// append sequences a checked batch.
func (t *logTx) append(b *batch) (result model.Appended, err error) {
	if t.next.tree.Size()+int64(len(b.events)) > segment.MaxLogSize {
		return result, errors.New("the log is at its limit of 2^40 events")
	}
	if t.unwritten.first == nil {
		t.unwritten = unwritten{make(map[index.Identity]*pendingEvent, len(b.events)), contentsByIdentity{}}
	}
	t.rows = slices.Grow(t.rows, len(b.events))
	if t.tagger == nil {
		t.tagger, t.recordedAt = t.newTagger(), record.FormatTime(t.now)
	}
	stamp := record.Stamp{LogID: t.id, RecordedAt: t.recordedAt}
	for i := range b.events {
		event := &b.events[i]
		if event.duplicate || !t.unwritten.add(event) {
			result.Duplicates++
			continue
		}
		if err := t.propose(event.proposals, t.tagger); err != nil {
			return result, err
		}
		stamp.Seq = t.next.tree.Size() + 1
		stamp.StreamVersion = t.streams.advance(event.sealed.Facts.Stream, stamp.Seq)
		line := event.sealed.Line(stamp)
		if event.read != nil {
			record.Restamp(event.read, stamp.Seq, stamp.StreamVersion, t.now)
			event.read.Log, event.read.Cursor = t.name, t.cursorAt(stamp.Seq)
		}
		leaf := tree.LeafHash(line)
		t.next.tree.Append(leaf, t.keepNode)
		t.next.LatestTime = max(t.next.LatestTime, event.identity.Time)
		event.entry.SetTime(event.sealed.Facts.When(t.now))
		t.rows = append(t.rows, sqlstore.Event{
			Seq: stamp.Seq, Identity: event.identity, PrunesThrough: event.prunesThrough,
			Tag: t.tagger.tag(leaf), Entry: event.entry, Record: line,
		})
		if result.Appended++; model.IsNoticed(event.sealed.Facts.Action) {
			t.noticed = append(t.noticed, stamp.Seq)
		}
	}
	if result.LastSeq = t.next.tree.Size(); len(b.events) > 0 {
		result.StreamVersion = t.streams.version(b.events[len(b.events)-1].sealed.Facts.Stream)
	}
	return result, nil
}

func (t *logTx) keepNode(id tree.NodeID, hash tree.Hash) {
	if id.Level >= tree.StoredLevel {
		t.nodes = append(t.nodes, sqlstore.Node{ID: id, Hash: slices.Clone(hash[:])})
	}
}

// flush sends what has been appended to the database.
func (t *logTx) flush(ctx context.Context) error {
	if err := t.flushPeople(ctx); err != nil {
		return err
	}
	if err := t.tx.InsertEvents(ctx, t.number, t.rows[t.flushed:]); err != nil {
		return err
	}
	err := t.tx.InsertNodes(ctx, t.number, t.nodes)
	t.flushed, t.nodes = len(t.rows), nil
	return err
}

// finish writes the rest, the index blocks that are now whole, and the head.
func (t *logTx) finish(ctx context.Context) error {
	if err := t.saveCursors(ctx); err != nil {
		return err
	}
	if len(t.rows) == 0 && t.next.SameNumbers(&t.head.Head) {
		return nil
	}
	if err := t.tx.SaveStreams(ctx, t.number, t.streams.changed); err != nil {
		return err
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	if err := t.tx.InsertUnsent(ctx, t.number, t.noticed); err != nil {
		return err
	}
	if err := t.writeBlocks(ctx); err != nil {
		return err
	}
	return t.tx.UpdateHead(ctx, t.number, t.sealHead(&t.next))
}

// committed fills the caches, now that the transaction is durable.
func (t *logTx) committed() {
	for _, b := range t.people.bindings {
		b.stored.Store(true)
	}
	if t.unwritten.first != nil { // something was appended, if only duplicates
		t.noteWrite()
	}
	if t.next.Token == t.head.Token {
		t.extendTail()
		t.publish(state{t.next, t.scope})
	} else {
		t.latest.Store(nil) // this process's searches stop at once
		t.store.caches.forget(t.Log)
	}
	if grown := t.grown.Swap(nil); grown != nil {
		close(*grown)
	}
	if t.isLagging() && !t.postponed {
		t.lagging.Store(true)
		t.store.wakeUp()
	}
}
