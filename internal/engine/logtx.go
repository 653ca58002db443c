package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/lethe/lethe/internal/draft"
	"github.com/lethe/lethe/internal/index"
	"github.com/lethe/lethe/internal/model"
	"github.com/lethe/lethe/internal/record"
	"github.com/lethe/lethe/internal/seal"
	"github.com/lethe/lethe/internal/segment"
	"github.com/lethe/lethe/internal/sqlstore"
	"github.com/lethe/lethe/internal/tree"
)

// logTx is one log's part of a write transaction, under its head lock. Every
// event goes through it. Its view is of the log as it was when it was locked.
type logTx struct {
	view
	tx *sqlstore.Tx
	// next is the head to be committed.
	next head
	now  time.Time

	unwritten unwritten
	// rows and nodes are what the transaction appends; those before flushed have
	// been sent to the database.
	rows    []sqlstore.Event
	flushed int
	nodes   []sqlstore.Node
	// proposed holds the bindings that the transaction stores, and subjectOf its
	// new own aliases. newKeys and newAliases have not been sent yet.
	proposed   map[*binding]bool
	subjectOf  map[aliasName]string
	newKeys    []sqlstore.Key
	newAliases []sqlstore.Alias
}

// lock takes the head lock.
func (l *Log) lock(ctx context.Context, tx *sqlstore.Tx) (*logTx, error) {
	t := &logTx{view: view{Log: l, q: tx.Queries, private: true}, tx: tx}
	err := t.admit(ctx, func() (head, error) {
		row, err := tx.LockHead(ctx, l.number)
		if err != nil {
			return head{}, err
		}
		return l.openHead(row)
	})
	t.next, t.now = head{t.head.Head, t.head.tree.Clone()}, l.store.now().UTC()
	return t, err
}

// change runs work under the head lock, in a transaction of its own.
func (l *Log) change(ctx context.Context, work func(t *logTx) error) error {
	var t *logTx
	err := l.store.db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
		if t, err = l.lock(ctx, tx); err != nil {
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
	return err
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
	return t.markLiveDuplicates(ctx, b)
}

// stillValid reports false if there has been an erasure since a batch was
// prepared, or if someone else has given one of its people a subject first.
func (t *logTx) stillValid(ctx context.Context, b *batch) (bool, error) {
	if b.scope != t.scope {
		return false, nil
	}
	var proposed []*binding
	for i := range b.events {
		for _, p := range b.events[i].proposals {
			if p.row.Own && !p.stored.Load() && !t.proposed[p.binding] {
				proposed = append(proposed, p.binding)
			}
		}
	}
	if len(proposed) == 0 {
		return true, nil
	}
	stored, err := t.ownAliases(ctx, proposed)
	if err != nil {
		return false, err
	}
	valid := true
	for _, b := range proposed {
		subject, taken := t.subjectOf[nameOf(b.row)]
		if row, found := stored[nameOf(b.row)]; found {
			subject, taken = row.Subject, true
		}
		switch {
		case taken && subject == b.owner.ID:
			// A commit that has only just ended, or whose outcome was unknown.
			b.stored.Store(true)
		case taken:
			t.store.caches.bindings.Remove(b.key)
			valid = false
		}
	}
	return valid, nil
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
	stamp, tagger := record.Stamp{LogID: t.id, RecordedAt: record.FormatTime(t.now)}, t.newTagger()
	keepNode := func(id tree.NodeID, hash tree.Hash) {
		if id.Level >= tree.StoredLevel {
			t.nodes = append(t.nodes, sqlstore.Node{ID: id, Hash: slices.Clone(hash[:])})
		}
	}
	for i := range b.events {
		event := &b.events[i]
		if event.duplicate || !t.unwritten.add(event) {
			result.Duplicates++
			continue
		}
		if err := t.propose(event.proposals); err != nil {
			return result, err
		}
		stamp.Seq = t.next.tree.Size() + 1
		line := event.sealed.Line(stamp)
		leaf := tree.LeafHash(line)
		t.next.tree.Append(leaf, keepNode)
		t.next.LatestTime = max(t.next.LatestTime, event.identity.Time)
		event.entry.SetTime(event.sealed.Facts.When(t.now))
		t.rows = append(t.rows, sqlstore.Event{
			Seq: stamp.Seq, Identity: event.identity, PrunesThrough: event.prunesThrough,
			Tag: tagger.tag(leaf), Entry: event.entry, Record: line,
		})
		result.Appended++
	}
	result.LastSeq = t.next.tree.Size()
	return result, nil
}

func (t *logTx) propose(proposals []proposal) error {
	for _, p := range proposals {
		if p.stored.Load() || t.proposed[p.binding] {
			continue
		}
		if t.proposed == nil {
			t.proposed, t.subjectOf = map[*binding]bool{}, map[aliasName]string{}
		}
		row, err := t.aliasRow(p)
		if err != nil {
			return err
		}
		t.proposed[p.binding], t.newAliases = true, append(t.newAliases, row)
		if row.Own {
			t.subjectOf[nameOf(row)] = row.Subject
			t.newKeys = append(t.newKeys, sqlstore.Key{Purpose: seal.PurposeSubject, Subject: row.Subject, Wrapped: p.wrapped})
		}
	}
	return nil
}

// ownEvent is one of Lethe's own events.
type ownEvent[Data any] struct {
	Action  string     `json:"action"`
	Time    time.Time  `json:"time"`
	Targets []ownParty `json:"targets,omitempty"`
	Data    Data       `json:"data"`

	discardReason bool
	prunesThrough int64
}

type ownParty struct {
	Type    string `json:"type"`
	Subject string `json:"subject"`
}

// appendOwn appends one of Lethe's own events, and returns its sequence number.
func appendOwn[Data any](ctx context.Context, t *logTx, event ownEvent[Data]) (int64, error) {
	event.Time = t.now
	text, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	d, err := draft.Own(text, event.discardReason)
	if err != nil {
		return 0, err
	}
	b := t.store.newBatch([]*draft.Draft{d})
	b.events[0].prunesThrough = event.prunesThrough
	if err := t.check(ctx, b); err != nil {
		return 0, err
	}
	result, err := t.append(b)
	return result.LastSeq, err
}

func (t *logTx) flushPeople(ctx context.Context) error {
	if err := t.tx.InsertKeys(ctx, t.number, t.newKeys); err != nil {
		return err
	}
	err := t.tx.InsertAliases(ctx, t.number, t.newAliases)
	t.newKeys, t.newAliases = nil, nil
	return err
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
	if len(t.rows) == 0 && t.next.PruneIntent == t.head.PruneIntent {
		return nil
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	if err := t.writeBlocks(ctx); err != nil {
		return err
	}
	return t.tx.UpdateHead(ctx, t.number, t.sealHead(&t.next))
}

// committed fills the caches, now that the transaction is durable.
func (t *logTx) committed() {
	for b := range t.proposed {
		b.stored.Store(true)
	}
	t.checkpointDue.Store(true)
	if t.next.Token == t.head.Token {
		t.extendTail()
		t.publish(state{t.next, t.scope})
	}
}
